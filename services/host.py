"""Hosts an agent: folds the committed feed, asks the agent to decide, and proposes what it says."""

import asyncio
from contextlib import aclosing, closing
from dataclasses import dataclass

from knockout.agents.workspace import Workspace
from knockout.eventstore.bus import Bus
from knockout.eventstore.projections.study import Study
from knockout.schemas.envelope import Event
from knockout.schemas.events import RunRequested, StudyEnded
from knockout.services.repository import Repository
from knockout.services.routing import Decide, agent, hears
from knockout.services.runtime import BusBlobs, reacting
from knockout.services.scratch import scratch_folder


@dataclass
class _Followed:
    study: Study
    heard: Event | None  # the latest that the agent has not yet answered
    proposed_as_of: int | None = None


async def host_agent(name: str, bus: Bus) -> None:
    """Serve every study on the bus. Any number of copies can run: the recorder keeps one's decision."""
    decide = agent(name)
    followed: dict[str, _Followed] = {}
    blobs = BusBlobs(bus)
    with scratch_folder() as scratch, closing(Repository(scratch / "git", blobs)) as workspace:
        async with aclosing(bus.feed()) as feed:
            async for batch in feed:
                for event in batch:
                    _follow(followed, event, heard=hears(name, event.type) or event.service == name)
                for each in followed.values():
                    await _consult(name, decide, each, workspace, blobs)


def _follow(followed: dict[str, _Followed], event: Event, *, heard: bool) -> None:
    known = followed.get(event.study)
    if event.seq == 1:  # also when a recorder refills the bus
        followed[event.study] = _Followed(Study.fold([event]), event)
    elif known and event.seq == known.study.seq + 1:
        known.study.apply(event)
        known.heard = event if heard else known.heard
    elif known and event.seq > known.study.seq and event.type == StudyEnded.__name__:
        del followed[event.study]


async def _consult(name: str, decide: Decide, each: _Followed, workspace: Workspace, blobs: BusBlobs) -> None:
    study = each.study
    # An agent decides only on a log that holds its own last decision, or it would decide it twice.
    unsettled = each.proposed_as_of is not None and not study.has_moved_on(name, each.proposed_as_of)
    if each.heard is None or unsettled or study.status != "running":
        return
    with reacting(name, study.id, each.heard) as reaction:
        each.heard = None
        try:
            bodies = await asyncio.to_thread(decide, study, workspace)
            if any(isinstance(body, RunRequested) and body.run in study.runs for body in bodies):
                raise ValueError("it asked again for a run that the log already has")
        except Exception as error:
            bodies = [reaction.fault(error)]
        if bodies:
            each.proposed_as_of = study.seq
            await blobs.propose(reaction.events(bodies, key=study.seq, as_of=study.seq))
