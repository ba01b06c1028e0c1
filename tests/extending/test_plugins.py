"""The code in docs/extending.md and examples/bias-service, installed as packages of their own."""

import asyncio
import json
import os
import re
import subprocess
import sys
from pathlib import Path

import jsonschema
import pytest
from support import KNOCKOUT, knockout, project, study, wait_until
from uv import find_uv_bin

from knockout.ops import api

ROOT = Path(__file__).parent.parent.parent
*PLUGINS, API_EXAMPLE = re.findall(r"```python\n(.*?)```", (ROOT / "docs/extending.md").read_text(), re.S)

MORE = """
from knockout.agents.api import Component, HypothesesProposed, Hypothesis, Target

def propose(study, workspace):
    if not study.graph.found or "bonus" in study.graph.hypotheses:
        return []
    site = Target("train.py", 6, 0, 6, 11)
    ids = {"bonus": "comment-out", "by-a-broken-operator": "broken", "../escape": "comment-out"}
    hypotheses = [Hypothesis(id=i, component="bonus", operator=ids[i], sites=(site,), prior=1) for i in ids]
    component = Component(id="bonus", name="bonus", kind="term", site=site)
    return [HypothesesProposed(components=(component,), hypotheses=tuple(hypotheses))]

def broken(*arguments):
    raise RuntimeError("out of order")
"""
ENTRY_POINTS = """
    [knockout.services]
    proposer = mine:propose
    broken = mine:broken
    [knockout.samplers]
    fewest = mine:fewest_first
    broken = mine:broken
    [knockout.operators]
    comment-out = mine:comment_out
    broken = mine:broken
    [knockout.repairs]
    a-broken = mine:broken
    terms = mine:accept_terms
"""
TRAIN = """\
    import os, random
    if not os.path.exists("ACCEPTED"):
        raise RuntimeError("accept the terms first")
    score = 50 + random.random()

    score += 30
    print("test accuracy:", score)
"""


@pytest.fixture
def site(tmp_path, monkeypatch):
    monkeypatch.setenv(
        "PYTHONPATH", os.pathsep.join(filter(None, [str(tmp_path / "site"), os.environ.get("PYTHONPATH")]))
    )
    return tmp_path / "site"


def events(folder):
    return [json.loads(line) for line in knockout("log", folder, "--json").stdout.splitlines()]


@pytest.mark.parametrize("sampler", ["fewest", "broken"])
async def test_each_kind_of_plugin_works_and_a_broken_one_is_set_aside(tmp_path, site, nats_url, sampler):
    metadata = {"METADATA": "Name: mine\nVersion: 1\n", "entry_points.txt": ENTRY_POINTS}
    project(
        site,
        {"mine.py": "\n".join([*PLUGINS, MORE])} | {f"mine-1.dist-info/{n}": t for n, t in metadata.items()},
    )
    repo, out = project(tmp_path / "repo", {"train.py": TRAIN}), tmp_path / "out"
    flags = ("--cmd", "python train.py", "--nats", nats_url, "--sampler", sampler)
    # The plan comes first, since a study with nothing to run would not wait for a plug-in.
    await asyncio.to_thread(study, "plan", repo, out, *flags)
    with subprocess.Popen([KNOCKOUT, "serve", "proposer", "broken", "--nats", nats_url]) as plugins:
        with subprocess.Popen([KNOCKOUT, "resume", out, "--nats", nats_url, "--remote"]) as running:
            wait_until(lambda: "HypothesesProposed" in {each["type"] for each in events(out)})
            running.terminate()
        plugins.terminate()
    assert knockout("resume", out).returncode == 0

    opened = api.open_study(out)
    (finding,) = opened.findings
    assert (finding.id, finding.verdict, round(finding.effect)) == ("bonus", "needed", -30)
    assert [repair.rule for repair in opened.state.repairs] == ["terms"]
    assert set(opened.state.graph.declined) == {"by-a-broken-operator", "../escape"}
    failed = {each["body"]["plugin"] for each in events(out) if each["type"] == "PluginFailed"}
    expected = {"knockout.repairs:a-broken", "knockout.services:broken", "knockout.operators:broken"}
    assert failed == expected | ({"knockout.samplers:broken"} if sampler == "broken" else set())
    assert knockout("replay", out).returncode == 0


async def test_the_example_service_joins_a_running_study(tmp_path, site, nats_url, torch_python):
    example, out = ROOT / "examples/bias-service", tmp_path / "out"
    assert len((example / "bias_service.py").read_text().splitlines()) <= 30
    install = [find_uv_bin(), "pip", "install", "-q", "--python", sys.executable, "--target", site, example]
    subprocess.run(install, check=True)
    command = [
        KNOCKOUT,
        "run",
        ROOT / "examples/digits",
        "--out",
        out,
        "--python",
        torch_python,
        "--nats",
        nats_url,
    ]
    with subprocess.Popen([*command, "--cmd", "python train.py --epochs 3", "--budget", "40"]) as running:
        wait_until(lambda: events(out))
        with subprocess.Popen([KNOCKOUT, "serve", "biases", "--nats", nats_url]) as service:
            running.wait()
            service.terminate()
    (finding,) = [each for each in api.open_study(out).findings if each.id == "biases"]
    assert finding.runs >= 1
    assert finding.effect is not None
    assert (out / finding.patch).read_text().count("bias=False") == 5
    assert re.search(r'biases +LinearLayersCounted +{"layers":5}', knockout("log", out).stdout)
    replay = knockout("replay", out)
    assert (replay.returncode, "biases" in replay.stdout) == (0, True)
    schema = jsonschema.Draft202012Validator(json.loads(knockout("schemas").stdout))
    for event in events(out):
        schema.validate(event)
    assert not schema.is_valid(events(out)[0] | {"body": {}})


def test_the_python_api(tmp_path, monkeypatch, capsys):
    project(
        tmp_path / "my-repo", {"train.py": "import random; print('test accuracy:', 90 + random.random())"}
    )
    monkeypatch.chdir(tmp_path)
    exec(API_EXAMPLE, {"PYTHON": sys.executable})
    assert capsys.readouterr().out.startswith("finished 90.")
    assert api.open_study("my-study").result == json.loads(Path("my-study/result.json").read_text())
    with pytest.raises(api.WrongUsage, match="already holds a study"):
        api.run("my-repo", out="my-study")
    with pytest.raises(api.WrongUsage, match="no setting 'buget'"):
        api.run("my-repo", out="other", buget=3)
