"""Who hears what. The executor takes RunRequested from the work queue; the recorder hears everything."""

from dataclasses import dataclass

from knockout.schemas import events as e


@dataclass(frozen=True)
class Route:
    module: str  # has `decide(study, workspace)`; imported only by a process that hosts it
    hears: tuple[type[e.Body], ...]  # besides its own events, and a study's request and resumption


AGENTS = {
    "planner": Route(
        "knockout.agents.planner.agent",
        (e.RunFinished, e.Repaired, e.RecipeApproved, e.QuestionAnswered),
    ),
    "coder": Route(
        "knockout.agents.coder.agent",
        (e.RunFinished, e.ComponentsFound, e.QuestionAnswered),
    ),
    "sampler": Route(
        "knockout.agents.sampler.agent",
        (e.Reproduced, e.PatchesWritten, e.RunFinished, e.QuestionAnswered),
    ),
    "ranker": Route(
        "knockout.agents.ranker.agent",
        (e.Reproduced, e.PatchesWritten, e.RunFinished, e.SamplingStopped),
    ),
    "reflector": Route("knockout.agents.reflector.agent", (e.Ranked,)),
}
SERVICES = (*AGENTS, "executor")
