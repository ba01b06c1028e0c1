"""A study stored by any release opens, whole, in this one. Each archive is a real study of the example."""

import json
import tarfile
from pathlib import Path

import pytest
from support import knockout

from knockout.ops import api
from knockout.schemas.envelope import FORMAT_VERSION


@pytest.fixture(params=range(1, FORMAT_VERSION + 1))
def stored(request, tmp_path):
    with tarfile.open(Path(__file__).with_name(f"version-{request.param}.tar.xz")) as archive:
        archive.extractall(tmp_path, filter="data")
    return tmp_path


def holds(new, old):
    """Later releases may add fields."""
    if isinstance(old, dict):
        return all(holds(new[key], value) for key, value in old.items())
    if isinstance(old, list):
        return len(new) == len(old) and all(map(holds, new, old))
    return new == old


def test_its_log_gives_the_result_that_it_stored(stored):
    opened = api.open_study(stored)
    assert holds(opened.result, json.loads((stored / "result.json").read_text()))
    assert not opened.state.others  # every event is of a type that is still known
    assert (opened.findings[0].component, opened.findings[0].verdict) == ("feed forward branch", "needed")


def test_it_can_be_explained_and_reported(stored):
    assert "-        return self.project(F.relu(" in knockout("why", stored, "relu-activation").stdout
    assert "ReLU activation" in knockout("report", stored, "--format", "markdown").stdout
