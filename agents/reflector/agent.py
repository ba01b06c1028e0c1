"""The reflector: follow-ups, then a study's conclusion and the doubts that go with it."""

from collections import Counter

from knockout.agents.reflector.doubts import DOUBTS, names
from knockout.agents.reflector.follow_ups import propose
from knockout.agents.workspace import Workspace
from knockout.eventstore.projections.study import Study
from knockout.schemas.events import Body, Concluded, HypothesesProposed, Ranked, StudyEnded


def decide(study: Study, workspace: Workspace) -> list[Body]:
    ranking = study.ranking
    if study.status != "running" or not ranking or not ranking.final:
        return []
    if not study.graph.written or not study.bandit.stopped:  # a plug-in has proposed more since
        return []
    if study.settings.goal == "run" and (hypotheses := propose(study, ranking)):
        return [HypothesesProposed(hypotheses=tuple(hypotheses))]
    doubts = tuple(filter(None, (doubt(study, ranking) for doubt in DOUBTS)))
    conclusion = [] if study.conclusion else [Concluded(summary=_summary(study, ranking), doubts=doubts)]
    return [*conclusion, StudyEnded(status="finished")]


def _summary(study: Study, ranking: Ranked) -> str:
    baseline, findings = ranking.baseline, ranking.findings
    opening = f"The baseline's {baseline.metric} is {baseline.mean:.4g}"
    if study.settings.goal == "plan":
        return f"{opening}. Patches ready to run: {len(study.graph.patches)}."
    if not findings:
        return f"{opening}. No component was found that could be removed."
    needed = [finding for finding in findings if finding.verdict == "needed"]
    harmful = [finding for finding in findings if finding.verdict == "harmful"]
    sentences = [
        f"{opening}, and it depends on {names(needed)}."
        if needed
        else f"{opening}, and no component was shown to be needed."
    ]
    if harmful:
        sentences.append(f"It is better without {names(harmful)}.")
    sentences += [
        "It needs {} or {}, which stand in for each other.".format(*pair.components)
        for pair in ranking.interactions
        if pair.verdict == "redundant"
    ]
    counts = Counter("broken by the patch" if each.verdict == "breaks" else each.verdict for each in findings)
    sentences.append(
        f"Components by verdict: {', '.join(f'{n} {verdict}' for verdict, n in counts.items())}."
    )
    return " ".join(sentences)
