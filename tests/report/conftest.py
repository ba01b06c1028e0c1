"""Made-up studies, as real logs and blobs, and a real browser to read their reports in."""

import os
import random
import shutil
import sys
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from statistics import fmean, stdev

import pytest
from made_events import REVISION, event, run_request
from msgspec.structs import replace

from knockout.eventstore.folder import StudyFolder
from knockout.eventstore.log import Log, seal
from knockout.ops.report.formats import render
from knockout.schemas import events as e
from knockout.schemas.components import Component, Edge, Patch, Site
from knockout.schemas.findings import Baseline, Finding, OperatorResult
from knockout.schemas.followups import Dose, DoseCurve, Interaction, SlimModel
from knockout.schemas.recipe import Experiment, Recipe, Repair
from knockout.schemas.request import Settings, Source
from knockout.schemas.runs import Failure

PARTS = (
    "attention,residual connection,layer normalisation,gate,feed-forward branch,dropout,position embedding"
)
NAMES = [
    f"{stage} {part}"
    for stage in ("encoder", "graph", "fusion", "decoder", "readout")
    for part in PARTS.split(",")
]
NAMES += [
    "weight decay",
    "label smoothing",
    "warm-up",
    "clipping of gradients by their global norm",
    "spare head",
]
EFFECTS = [-40.0, -9.0, -4.2, 2.6, -2.1, -1.0]


class MadeStudy:
    """`word` ends every piece of text that a repository or a run could have chosen."""

    def __init__(self, path, word="", goal="run", revision=REVISION):
        self.folder, self.word, self.events = StudyFolder(path), word, []
        self.random = random.Random(0)
        self.recipe = Recipe(revision=revision, command=f"python train.py{word}")
        source = Source(name=f"fusion-net{word}", revision=revision)
        self.say("user", e.StudyRequested(settings=Settings(goal=goal), source=source, format_version=1))

    def say(self, service, body):
        count = len(self.events)
        time = datetime(2027, 1, 2, 9, tzinfo=UTC) + timedelta(seconds=3 * count)
        made = replace(event(body, count, service=service), time=time)
        self.events.append(seal(made, count + 1, self.events[-1].hash if count else ""))
        return self

    def run(self, purpose, **result):
        run = f"run-{len(self.events)}"
        self.say("sampler", replace(run_request(run), purpose=purpose, recipe=self.recipe))
        return self.say("executor", e.RunFinished(run=run, **result))

    def diff(self):
        lines = ["--- a/model.py", "+++ b/model.py", "@@ -8,3 +8,3 @@", "     def forward(self, x):"]
        lines += [
            f"-        x = x + self.block(x){self.word}",
            "+        x = self.block(x)",
            "         return x",
        ]
        return self.folder.store("\n".join(lines).encode())

    def values(self, mean, seeds):
        return {seed: self.random.gauss(mean, 0.35) for seed in range(seeds)}

    def planned(self):
        other = Experiment(command=f"python other.py{self.word}")
        reason = f"it is given in README.md{self.word}"
        return self.say(
            "planner", e.ExperimentPlanned(recipe=self.recipe, reason=reason, alternatives=(other,))
        )

    def crashed(self):
        output = self.folder.store(f"Traceback\nFileNotFoundError: cells.h5{self.word}\n".encode() + b"\xff")
        return self.run("smoke", failure=Failure("crash", f"No cells.h5{self.word}"), output=output)

    def reproduced(self, seeds=8):
        word, values = self.word, self.values(81.2, seeds)
        repairs = (
            Repair(rule="device", kind="behaviour-kept", reason=f"Use the CPU in place of cuda:0.{word}"),
            Repair(rule="endless", kind="experiment-changed", reason=f"Training stops at step 2,000.{word}"),
        )
        self.baseline = Baseline(
            metric=f"test accuracy{word}",
            higher_is_better=True,
            mean=fmean(values.values()),
            sd=stdev(values.values()),
            values=values,
            claim=81.5,
            claim_source=f'README.md:12: "Ours | 81.5"{word}',
            verdict="reproduced",
            reason=f"It is within the tolerance.{word}",
        )
        self.planned().crashed().say(
            "coder", e.Repaired(recipe=self.recipe, repairs=repairs, diff=self.diff())
        )
        self.say("executor", e.EnvironmentBuilt(python="3.11.7", pins=(f"torch==2.1{word}",))).run("baseline")
        body = e.Reproduced(baseline=self.baseline, runs=(), tolerance=0.81, preload=None, repeats=True)
        return self.say("planner", body)

    def patched(self, count=40):
        self.parts = [
            Component(id=f"c{n}", name=name + self.word, kind="term", site=Site("model.py", 9 + n, 0, 9, 0))
            for n, name in enumerate(NAMES[:count])
        ]
        edges = [Edge("feeds", f"c{n}", f"c{n + 1}") for n in range(34) if n % 7 != 3]
        edges += [Edge("feeds", f"c{n}", f"c{n + step}") for n in range(0, 28, 7) for step in (2, 8)]
        edges += [Edge("contains", f"c{n}", f"c{n + 1}") for n in range(3, 34, 7)]
        self.say(
            "planner", e.ComponentsFound(components=tuple(self.parts), edges=tuple(edges), hypotheses=())
        )
        patch = Patch(
            id="slim",
            component="c0",
            operator="skip",
            change="",
            prior=0,
            revision=REVISION,
            diff=self.diff(),
        )
        self.change = f"skip self.block{self.word}"
        patches = [replace(patch, id=part.id, component=part.id, change=self.change) for part in self.parts]
        self.say("coder", e.PatchesWritten(patches=(*patches, patch)))
        return self.say("sampler", e.CostEstimated(runs=240, seconds=900))

    def finding(self, part, effect, seeds):
        margin, path = self.random.uniform(0.25, 0.7), f"patches/{part.id}.patch"
        if effect is None:
            verdict, values = "breaks", {0: None}
        else:
            values = self.values(self.baseline.mean + effect, seeds)
            verdict = "negligible" if abs(effect) + margin < 0.81 else "unresolved"
            verdict = ("needed" if effect < 0 else "harmful") if abs(effect) - margin > 0.81 else verdict
        return Finding(
            id=part.id,
            component=part.name,
            file=f"model.py{self.word}",
            line=part.site.line,
            change=self.change,
            patch=path,
            effect=effect,
            interval=None if effect is None else (effect - margin, effect + margin),
            verdict=verdict,
            runs=len(values),
            operators=(OperatorResult(operator="skip", change=self.change, patch=path, values=values),),
            note=f"Seed 0 failed: shapes differ.{self.word}" if effect is None else "",
            metrics={f"test loss{self.word}": -(effect or 0) / 50},
            parameters=4160,
            seconds=0.4,
        )

    def ranked(self, seeds=5):
        small = sorted((self.random.gauss(0, 0.35) for _ in self.parts), key=abs, reverse=True)
        effects = [*(EFFECTS + small)[: len(self.parts) - 1], None]
        parts = self.random.sample(self.parts, len(self.parts))
        findings = [self.finding(part, effect, seeds) for part, effect in zip(parts, effects, strict=True)]
        first, second, *_ = names = [finding.component for finding in findings[::-1][1:4]]
        pairs = (
            Interaction(
                components=(first, second), effect=-6.1, interval=(-7, -5.2), verdict="redundant", runs=5
            ),
            Interaction(components=(second, names[-1]), effect=None, interval=None, verdict="breaks", runs=1),
        )
        doses = [
            Dose(factor=factor, effect=effect, interval=effect and (effect - 0.5, effect + 0.5), runs=3)
            for factor, effect in ((0, -4.2), (0.5, -1.1), (2, 0.6), (4, None))
        ]
        slim = SlimModel(
            removed=tuple(names),
            patch="patches/slim.patch",
            effect=0.12,
            interval=(-0.3, 0.54),
            holds=True,
            parameters_saved=12480,
            seconds_saved=1.3,
            runs=5,
        )
        curves = (DoseCurve(component=findings[2].component, doses=tuple(doses)),)
        ranking = e.Ranked(baseline=self.baseline, findings=tuple(findings), final=True)
        return self.say("ranker", replace(ranking, interactions=pairs, curves=curves, slim=slim))

    def ended(self, status="finished", reason=None):
        return self.say("reflector", e.StudyEnded(status=status, reason=reason))

    def whole(self, count=40):
        self.reproduced().patched(count)
        for _ in self.parts:
            self.run("screen")
        doubts = (f"Effects hold for these hyperparameters and this split.{self.word}",)
        return self.ranked().say("reflector", e.Concluded(summary=f"Done.{self.word}", doubts=doubts)).ended()

    def saved(self):
        self.folder.path.mkdir(parents=True, exist_ok=True)
        with closing(Log(self.folder.log)) as log:
            log.append(self.events)
        return self.folder.path

    def render(self, form="html"):
        return render(form, self.events, self.folder)


@pytest.fixture(scope="session")
def made(tmp_path_factory):
    return lambda *arguments, **options: MadeStudy(tmp_path_factory.mktemp("study"), *arguments, **options)


@pytest.fixture(scope="module")
def browser():
    """For one module only: while Playwright runs, its event loop shuts out asynchronous tests."""
    from playwright.sync_api import sync_playwright

    path = os.pathsep.join([str(Path(sys.executable).parent), os.environ["PATH"]])
    program = shutil.which("chromium", path=path)
    assert program, "Chromium is missing: run `make test`"
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=program, args=["--disable-gpu", "--disable-quic"])
