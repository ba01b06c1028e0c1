"""Studies with planted truth: the real sampler, ranker and reflector, with runs drawn from a known model."""

import random
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from heapq import heappop, heappush
from statistics import fmean, stdev
from typing import cast

from knockout.agents.ranker import agent as ranker
from knockout.agents.reflector import agent as reflector
from knockout.agents.requests import request_run
from knockout.agents.sampler import agent as sampler
from knockout.agents.workspace import Workspace
from knockout.eventstore.projections.study import Study
from knockout.schemas import events as e
from knockout.schemas.components import Component, Patch, Site
from knockout.schemas.findings import Baseline, Finding
from knockout.schemas.recipe import Recipe, Revision
from knockout.schemas.request import Settings, Source
from knockout.schemas.runs import BASELINE, Purpose, Reading

METRIC, FILE = "test acc", "model.py"
SMOKE_SHARE = 0.2  # of a full run's time
NO_WORKSPACE = cast(Workspace, None)  # these three agents read no file


@dataclass
class World:
    """A model's true effects, and the noise on them. Patch `p3` has `effects[3]`."""

    effects: Sequence[float]
    seed: int = 0
    mean: float = 80.0
    sd: float = 1.0  # of the baseline, between seeds
    tolerance: float = 0.8
    scales: Sequence[float] | None = None  # each patch's own noise, against the baseline's
    shared: float = 0.0  # the share of the variance that comes with the seed, whatever the patch
    unpaired: frozenset[int] = frozenset()  # patches that shift the random stream
    heavy: bool = False  # Student's t on 3 degrees of freedom
    step: float = 0.0  # of a coarse metric
    priors: Sequence[float] | None = None
    truth: dict[str, float] = field(init=False)

    def __post_init__(self) -> None:
        self.truth = {f"p{index}": effect for index, effect in enumerate(self.effects)}

    def value(self, patch: str, seed: int) -> float:
        index = None if patch == BASELINE else int(patch[1:])
        own = self._draw(patch, seed)
        if self.shared and index not in self.unpaired:
            own = (1 - self.shared) ** 0.5 * own + self.shared**0.5 * self._draw("all", seed)
        scale = self.scales[index] if self.scales and index is not None else 1.0
        value = self.mean + self.truth.get(patch, 0.0) + self.sd * scale * own
        return round(value / self.step) * self.step if self.step else value

    def run(self, request: e.RunRequested) -> e.RunFinished:
        return e.RunFinished(
            run=request.run,
            readings=(Reading(name=METRIC, value=self.value(request.patch, request.seed)),),
            seconds=10.0,
            fingerprint=f"{request.patch} {request.seed}" if self.sd else request.patch,
            loaded=(FILE,),
        )

    def _draw(self, stream: str, seed: int) -> float:
        source = random.Random(f"{self.seed} {stream} {seed}")
        # A chi-squared on 3 degrees of freedom in the divisor leaves a variance of 1.
        return source.gauss() / source.gammavariate(1.5, 2) ** 0.5 if self.heavy else source.gauss()


Runner = Callable[[e.RunRequested], e.RunFinished]


def begin(world: World, settings: Settings, run: Runner | None = None, seeds: int = 3) -> Study:
    """A study as the planner and the coder leave it."""
    root, run = Revision("root", ()), run or world.run
    study = Study(
        "simulated", settings, Source(name="simulated", revision=root), datetime.fromtimestamp(0, UTC)
    )
    study.absorb(e.ExperimentPlanned(recipe=Recipe(revision=root, command="train"), reason="simulated"))

    def make(purpose: Purpose, seed: int) -> e.RunFinished:
        study.absorb(request := request_run(study, purpose, seed))
        study.absorb(result := run(request))
        return result

    make("smoke", 0)
    results = [make("baseline", seed) for seed in range(seeds)]
    make("repeat", 0)
    values = {seed: cast(float, result.readings[0].value) for seed, result in enumerate(results)}
    sd = stdev(values.values()) if seeds > 1 else None
    baseline = Baseline(
        metric=METRIC,
        higher_is_better=settings.higher_is_better is not False,
        mean=fmean(values.values()),
        sd=sd,
        values=values,
    )
    runs = tuple(result.run for result in results)
    study.absorb(
        e.Reproduced(baseline=baseline, runs=runs, tolerance=world.tolerance, preload=None, repeats=True)
    )
    site = Site(FILE, 1, 0, 1, 1)
    components = tuple(Component(id=name, name=name, kind="term", site=site) for name in world.truth)
    study.absorb(e.ComponentsFound(components=components, edges=(), hypotheses=()))
    patches = tuple(
        Patch(
            id=name,
            component=name,
            operator="drop",
            change="drop",
            prior=prior,
            revision=Revision(name, ()),
            diff="",
        )
        for name, prior in zip(world.truth, world.priors or [0.5] * len(components), strict=True)
    )
    study.absorb(e.PatchesWritten(patches=patches))
    return study


def finish(study: Study, run: Runner) -> tuple[Finding, ...]:
    """Drive a study to its end, with results arriving in the order requested."""
    while not study.bandit.stopped:
        said = sampler.decide(study, NO_WORKSPACE)
        if not said:
            raise RuntimeError("the sampler neither requested a run nor stopped")
        for body in said:
            study.absorb(body)
            if isinstance(body, e.RunRequested):
                study.absorb(run(body))
            elif isinstance(body, e.QuestionAsked):
                study.absorb(e.QuestionAnswered(key=body.key, choice=None))
    for agent in (ranker, reflector):
        for body in agent.decide(study, NO_WORKSPACE):
            study.absorb(body)
    assert study.ranking is not None
    return study.ranking.findings


def busy_share(study: Study, run: Runner, source: random.Random) -> float:
    """Drive the sampler with real workers' timing. Gives the share of their time spent running."""
    queue: list[e.RunRequested] = []
    running: list[tuple[float, str, e.RunRequested]] = []
    now = work = 0.0
    while not study.bandit.stopped:
        for body in sampler.decide(study, NO_WORKSPACE):
            study.absorb(body)
            if isinstance(body, e.RunRequested):
                queue.append(body)
        while queue and len(running) < study.settings.jobs:
            request, seconds = queue.pop(0), source.uniform(0.7, 1.3)
            seconds *= SMOKE_SHARE if request.purpose == "smoke" else 1
            heappush(running, (now + seconds, request.run, request))
            work += seconds
        if running:
            now, _, request = heappop(running)
            study.absorb(run(request))
    return work / (now * study.settings.jobs)


def simulate(world: World, settings: Settings) -> tuple[tuple[Finding, ...], int]:
    """The findings, and the full runs that they took. Smoke tests are left out: they last a few steps."""
    study = begin(world, settings)
    return finish(study, world.run), sum(run.request.purpose != "smoke" for run in study.runs.values())


def skewed_effects(source: random.Random, patches: int) -> list[float]:
    """In units of the noise: most effects are small, a few are large, and one in five is an improvement."""
    return [source.lognormvariate(-0.3, 1.6) * source.choice((-1, -1, -1, -1, 1)) for _ in range(patches)]
