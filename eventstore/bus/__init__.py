"""How events move. The bus only delivers: the recorder's log is the record, and can refill it."""

from collections.abc import AsyncGenerator, Sequence
from typing import Protocol

from knockout.schemas.envelope import Event, Proposal
from knockout.schemas.recipe import BlobId


class BusError(Exception):
    """The bus cannot be reached or used. The message says why."""


class Claim(Protocol):
    """A run request, leased to one executor until it calls one of these, or dies."""

    @property
    def event(self) -> Event: ...

    async def done(self) -> None: ...

    async def release(self) -> None:
        """Hand the request back for another executor."""


class Bus(Protocol):
    async def propose(self, proposal: Proposal) -> None:
        """Offer events to their study's recorder."""

    def proposals(self, study: str) -> AsyncGenerator[list[Proposal]]:
        """For the recorder. A batch comes again, to the next reader, unless the one after it is asked for."""

    async def publish(self, events: Sequence[Event]) -> None:
        """For the recorder: pass committed events on."""

    def feed(self) -> AsyncGenerator[list[Event]]:
        """Every study's committed events in order, from the oldest that the bus holds."""

    async def enqueue(self, event: Event) -> None:
        """For the recorder: offer a committed run request to the executors."""

    async def claim(self) -> Claim:
        """Wait for a run request that no other executor holds."""

    async def forget(self, study: str) -> None:
        """Drop a study's feed and queued runs."""

    async def put_blob(self, blob: BlobId, content: bytes) -> None: ...

    async def get_blob(self, blob: BlobId) -> bytes:
        """Raises KeyError for a blob that was never put."""

    async def close(self) -> None: ...
