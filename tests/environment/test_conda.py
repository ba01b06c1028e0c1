import io
import json
import subprocess
import tarfile

import pytest

from knockout.services import conda


@pytest.fixture
def channel(home, monkeypatch):
    record = {
        "name": "greet",
        "version": "1",
        "build": "0",
        "build_number": 0,
        "subdir": "noarch",
        "depends": [],
    }
    paths = {"paths_version": 1, "paths": [{"_path": "bin/greet", "path_type": "hardlink"}]}
    files = {
        "info/index.json": json.dumps(record),
        "info/paths.json": json.dumps(paths),
        "bin/greet": "#!/bin/sh\necho hello\n",
    }
    folder = home / "channel/noarch"
    folder.mkdir(parents=True)
    with tarfile.open(folder / "greet-1-0.tar.bz2", "w:bz2") as archive:
        for path, text in files.items():
            entry = tarfile.TarInfo(path)
            entry.size, entry.mode = len(text), 0o755
            archive.addfile(entry, io.BytesIO(text.encode()))
    (folder / "repodata.json").write_text(json.dumps({"packages": {"greet-1-0.tar.bz2": record}}))
    monkeypatch.setattr(conda, "CHANNEL", folder.parent.as_uri())
    return folder


async def test_a_program_is_installed_once_even_inside_an_event_loop(channel):
    program = conda.install_program("greet", "greet")
    assert subprocess.check_output([program]) == b"hello\n"
    (channel / "repodata.json").unlink()
    assert conda.install_program("greet", "greet") == program


def test_none_where_it_cannot_be_had(channel):
    assert conda.install_program("absent", "absent") is None
    (channel / "greet-1-0.tar.bz2").unlink()
    assert conda.install_program("greet", "greet") is None
