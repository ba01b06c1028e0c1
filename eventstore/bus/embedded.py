"""The bus within one process."""

import asyncio
from collections import defaultdict, deque
from collections.abc import AsyncGenerator, Sequence
from dataclasses import dataclass

from knockout.schemas.envelope import Event, Proposal
from knockout.schemas.recipe import BlobId


class EmbeddedBus:
    def __init__(self) -> None:
        self._changed = asyncio.Condition()
        self._inboxes: dict[str, list[Proposal]] = defaultdict(list)
        self._committed: list[Event] = []
        self._followers: list[list[Event]] = []
        self._work: deque[Event] = deque()
        self._blobs: dict[BlobId, bytes] = {}

    async def propose(self, proposal: Proposal) -> None:
        self._inboxes[proposal.events[0].study].append(proposal)
        await self._notify()

    async def proposals(self, study: str) -> AsyncGenerator[list[Proposal]]:
        inbox = self._inboxes[study]
        while True:
            await self._wait_for(inbox)
            batch = list(inbox)
            yield batch
            del inbox[: len(batch)]

    async def publish(self, events: Sequence[Event]) -> None:
        for unread in (self._committed, *self._followers):
            unread += events
        await self._notify()

    async def feed(self) -> AsyncGenerator[list[Event]]:
        unread = list(self._committed)
        self._followers.append(unread)
        try:
            while True:
                await self._wait_for(unread)
                batch, unread[:] = list(unread), []
                yield batch
        finally:
            self._followers = [other for other in self._followers if other is not unread]

    async def enqueue(self, event: Event) -> None:
        self._work.append(event)
        await self._notify()

    async def claim(self) -> "_Claim":
        await self._wait_for(self._work)
        return _Claim(self._work.popleft(), self)

    async def forget(self, study: str) -> None:
        for held in (self._committed, self._work):
            kept = [event for event in held if event.study != study]
            held.clear()
            held.extend(kept)

    async def put_blob(self, blob: BlobId, content: bytes) -> None:
        self._blobs[blob] = content

    async def get_blob(self, blob: BlobId) -> bytes:
        return self._blobs[blob]

    async def close(self) -> None:
        self._blobs.clear()

    async def _notify(self) -> None:
        async with self._changed:
            self._changed.notify_all()

    async def _wait_for(self, queue: Sequence[object]) -> None:
        async with self._changed:
            await self._changed.wait_for(lambda: queue)


@dataclass
class _Claim:
    event: Event
    bus: EmbeddedBus

    async def done(self) -> None:
        """It left the queue when it was claimed, and cannot outlive its executor's process."""

    async def release(self) -> None:
        await self.bus.enqueue(self.event)
