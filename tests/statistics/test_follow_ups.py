"""The real coder, sampler, ranker and reflector, on a model that is a few settings and a formula."""

import random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from memory_workspace import MemoryWorkspace
from msgspec.structs import replace
from simulation import FILE, METRIC, World, begin

from knockout.agents.coder import agent as coder
from knockout.agents.ranker import agent as ranker
from knockout.agents.reflector import agent as reflector
from knockout.agents.sampler import agent as sampler
from knockout.schemas import events as e
from knockout.schemas.components import Component, Hypothesis, Site, Target
from knockout.schemas.request import Budget, Settings
from knockout.schemas.runs import FOLLOW_UPS, Failure, Reading

NAMES = "abcdef"


def setting(name, value, suffix="", **fields):
    line = NAMES.index(name) + 1
    sites = (Target(FILE, line, 4, line, 5, value=str(value)),)
    fields |= {"operator": "set-value", "change": f"{name} = {value}", "prior": 0.5}
    return Hypothesis(id=name + suffix, component=name, sites=sites, **fields)


class Lab:
    """Each of `a` to `f` is 1, and its patch sets it to 0. `gain` gives the score's rise from them."""

    def __init__(self, gain, validation=None, kinds=None, spares=(), names=NAMES, **options):
        self.gains = {METRIC: gain} | ({"val acc": validation} if validation else {})
        self.workspace = MemoryWorkspace({FILE: "".join(f"{name} = 1\n" for name in NAMES)})
        self.workspace.trees["root"] = self.workspace.files(self.workspace.root)
        self.study = begin(World([]), Settings(**options), self.run)
        components = tuple(
            Component(id=n, name=n, kind=(kinds or {}).get(n, "flag"), site=Site(FILE, 1, 0, 1, 1))
            for n in NAMES
        )
        hypotheses = tuple(setting(name, 0) for name in names)
        self.study.absorb(
            e.ComponentsFound(components=components, edges=(), hypotheses=hypotheses, spares=spares)
        )

    def run(self, request):
        source, values = self.workspace.files(request.recipe.revision)[FILE], {}
        exec(source, {}, values)
        noise = random.Random(f"{source} {request.seed}")
        try:
            readings = tuple(
                Reading(name=name, value=80 + gain(**values) + noise.gauss(0, 0.1))
                for name, gain in self.gains.items()
            )
        except ZeroDivisionError:
            return e.RunFinished(run=request.run, failure=Failure("crash", "ZeroDivisionError"))
        return e.RunFinished(
            run=request.run, readings=readings, seconds=10, loaded=(FILE,), parameters=100 + values["b"] * 7
        )

    def say(self, agent):
        for body in agent.decide(self.study, self.workspace):
            self.study.absorb(body)

    def finish(self, source=None, agents=(coder, sampler, ranker, reflector), until=lambda study: False):
        study = self.study
        for _ in range(2000):
            for agent in source.sample(agents, 2) if source else agents:
                self.say(agent)
            if study.status != "running" or until(study):
                return study.ranking
            waiting = [each.request for each in study.runs.values() if not each.result]
            for request in source.sample(waiting, source.randint(0, len(waiting))) if source else waiting:
                study.absorb(self.run(request))
            if source and source.random() < 0.05:
                study.absorb(e.StudyResumed(settings=study.settings))
        raise AssertionError("the study never ended")

    def finding(self, name):
        return next(each for each in self.study.ranking.findings if each.id == name)


def everything(**options):
    spares = (
        setting("a", 0.9, ".second", role="operator"),
        setting("a", 0.5, ".x0.5", role="dose", factor=0.5),
        setting("a", 2, ".x2", role="dose", factor=2),
        setting("a", 0.7, ".inner-1", role="inner"),
    )
    kinds = {"b": "dropout", "c": "weight decay"}
    return Lab(lambda a, b, c, **_: 10 * (a - 1) - 6 * (not b and not c), None, kinds, spares, **options)


def test_each_kind_of_follow_up_is_reported():
    lab = everything(budget=Budget(runs=70))
    ranking = lab.finish()
    leader, (curve,), (pair,) = lab.finding("a"), ranking.curves, ranking.interactions
    assert (leader.verdict, leader.effect) == ("needed", pytest.approx(-10, abs=0.3))
    assert "A second operator (a = 0.9) disagrees" in leader.note and "Inside it: a = 0.7, -" in leader.note
    assert [each.change for each in leader.operators] == ["a = 0", "a = 0.9", "a = 0.7"]
    assert [(dose.factor, round(dose.effect)) for dose in curve.doses] == [(0.5, -5), (2, 10)]
    assert (pair.components, pair.verdict, round(pair.effect)) == (("b", "c"), "redundant", -6)
    assert ranking.slim.holds and len(ranking.slim.removed) == 4 and not {"b", "c"} <= {*ranking.slim.removed}
    assert len(lab.study.runs) <= 70


def test_follow_ups_leave_the_main_ranking_as_it_was():
    with_them, without = everything(), everything(follow_ups=False)
    one, other = with_them.finish(), without.finish()
    assert one.baseline == other.baseline
    assert [replace(f, note="", operators=()) for f in one.findings] == [
        replace(f, note="", operators=()) for f in other.findings
    ]
    assert with_them.study.bandit.confirmations == without.study.bandit.confirmations
    purposes = [run.request.purpose for run in with_them.study.runs.values()]
    assert set(purposes[len(without.study.runs) :]) == set(FOLLOW_UPS)
    assert (other.slim, other.interactions, other.curves) == (None, (), ())


@settings(derandomize=True, deadline=None, max_examples=20)
@given(seed=st.integers(0, 10**6), jobs=st.sampled_from([1, 2, 8]), runs=st.none() | st.integers(5, 70))
def test_arrival_order_and_interruptions_change_no_follow_up(seed, jobs, runs):
    orderly, unruly = (everything(jobs=jobs, budget=Budget(runs=runs)) for _ in range(2))
    assert orderly.finish() == unruly.finish(random.Random(seed))
    assert list(orderly.study.runs) == list(unruly.study.runs)
    full = [run for run in orderly.study.runs.values() if "smoke" not in run.request.purpose]
    assert len(orderly.study.runs) <= runs if runs else len(full) <= 4 + 6 * len(NAMES)
    assert len(orderly.study.runs) <= orderly.study.estimate.runs


def test_a_slim_model_that_is_worse_backs_off_on_seeds_fresh_again():
    lab = Lab(lambda **on: -5 * (sum(on.values()) < 2))
    slim = lab.finish().slim
    first, second = (set(h.seeds) for h in lab.study.graph.hypotheses.values() if h.role == "slim")
    assert (len(slim.removed), slim.holds) == (3, True)
    assert not first & second and not (first | second) & {t.seed for t in lab.study.bandit.trials.values()}


def test_a_slim_model_is_chosen_on_validation_data_and_says_what_it_saves():
    lab = Lab(lambda b, **_: 0.0, validation=lambda a, **_: 5 * a, names="abc", budget=Budget(runs=40))
    slim = lab.finish().slim
    assert lab.finding("a").verdict == "negligible"
    assert lab.finding("a").metrics == {"val acc": pytest.approx(-5, abs=0.4)}
    assert (sorted(slim.removed), slim.parameters_saved, slim.seconds_saved) == (["b", "c"], 7, 0)


def test_a_rejected_patch_falls_back_to_its_next_operator():
    spares = (setting("a", 0.1, ".second", role="operator"),)
    lab = Lab(lambda a, **_: -1 / a, spares=spares, names="ab", follow_ups=False)
    lab.finish()
    finding = lab.finding("a")
    assert (finding.verdict, finding.change, round(finding.effect)) == ("needed", "a = 0.1", -9)
    assert "Rejected at the smoke test" in finding.note


@pytest.mark.parametrize("stale_stop", [False, True])
def test_a_late_hypothesis_is_run_and_ranked(stale_stop):
    lab = Lab(lambda f, **_: 9 * f, names="abcde")
    lab.finish(agents=(reflector, coder, sampler, ranker), until=lambda s: s.ranking and s.ranking.slim)
    known = len(lab.study.graph.patches)
    lab.study.absorb(e.HypothesesProposed(hypotheses=(setting("f", 0),)))
    lab.say(reflector)
    lab.say(coder)
    if stale_stop:
        lab.study.absorb(e.SamplingStopped(reason="decided before the patch was written", patches=known))
    first = lab.finish(agents=(reflector, ranker, coder, sampler)).findings[0]
    assert (first.id, first.verdict) == ("f", "needed")
