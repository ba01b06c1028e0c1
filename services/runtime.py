"""What every service needs, written once: trace context, logging, blobs, and speaking to the recorder."""

import asyncio
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass

import structlog
from opentelemetry import trace
from opentelemetry.trace.propagation.tracecontext import TraceContextTextMapPropagator

from knockout.eventstore.bus import Bus
from knockout.eventstore.codec import wrap
from knockout.eventstore.folder import blob_id
from knockout.schemas.envelope import Event, Proposal
from knockout.schemas.events import Body, StudyEnded
from knockout.schemas.recipe import BlobId

_log = structlog.get_logger()
_W3C = TraceContextTextMapPropagator()


@dataclass(frozen=True)
class Reaction:
    """One service's handling of one event."""

    service: str
    study: str
    cause: str | None
    traceparent: str

    def events(self, bodies: Sequence[Body], *, key: object, as_of: int | None = None) -> tuple[Event, ...]:
        """The same cause and key give the same ids, so saying a thing twice changes nothing."""
        return tuple(
            wrap(
                body,
                study=self.study,
                service=self.service,
                cause=self.cause,
                position=(key, index),
                as_of=as_of,
                traceparent=self.traceparent,
            )
            for index, body in enumerate(bodies)
        )

    def fault(self, error: Exception) -> StudyEnded:
        """A service's own failure ends the study in the open, and leaves it fit to resume."""
        _log.error("service failed", exc_info=error)
        cause = f"{type(error).__name__}: {error}"
        return StudyEnded(
            status="failed",
            reason=f"Knockout's {self.service} failed ({cause}). `knockout resume` tries again.",
        )


@contextmanager
def reacting(service: str, study: str, cause: Event | None) -> Iterator[Reaction]:
    parent = _W3C.extract({"traceparent": cause.traceparent} if cause else {})
    name = f"{service} {cause.type}" if cause else service
    with trace.get_tracer(service).start_as_current_span(name, parent, attributes={"study": study}) as span:
        carrier: dict[str, str] = {}
        _W3C.inject(carrier)
        trace_id = trace.format_trace_id(span.get_span_context().trace_id)
        with structlog.contextvars.bound_contextvars(service=service, study=study, trace_id=trace_id):
            yield Reaction(service, study, cause.id if cause else None, carrier.get("traceparent", ""))


class BusBlobs:
    """The bus's blobs, for code in a worker thread. What it stores goes out with the next proposal."""

    def __init__(self, bus: Bus) -> None:
        self._bus, self._loop = bus, asyncio.get_running_loop()
        self._unsent: dict[BlobId, bytes] = {}
        self._sending = asyncio.Lock()

    def load(self, blob: BlobId) -> bytes:
        if (content := self._unsent.get(blob)) is not None:
            return content
        return asyncio.run_coroutine_threadsafe(self._bus.get_blob(blob), self._loop).result()

    def store(self, content: bytes) -> BlobId:
        blob = blob_id(content)
        self._unsent[blob] = content
        return blob

    async def propose(self, events: tuple[Event, ...]) -> None:
        async with self._sending:  # so that no proposal overtakes the one that carries its blobs
            blobs = tuple(self._unsent)
            for blob in blobs:
                await self._bus.put_blob(blob, self._unsent[blob])
                del self._unsent[blob]
            await self._bus.propose(Proposal(events, blobs))
