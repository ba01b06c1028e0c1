"""Bodies into envelopes and out again, and the ids that make redelivery harmless."""

import hashlib
from collections.abc import Hashable
from datetime import UTC, datetime
from functools import lru_cache

import msgspec
from msgspec.structs import force_setattr

from knockout.schemas.envelope import Event
from knockout.schemas.events import Body, RunFinished, RunRequested

_DECODERS = {kind.__name__: msgspec.json.Decoder(kind) for kind in Body.__subclasses__()}


def derive_id(*parts: object) -> str:
    """An id that is the same wherever and whenever these parts meet."""
    return hashlib.sha256(msgspec.json.encode(parts, order="deterministic")).hexdigest()[:20]


def wrap(
    body: Body,
    *,
    study: str,
    service: str,
    cause: str | None,
    position: object,
    as_of: int | None = None,
    traceparent: str = "",
) -> Event:
    return Event(
        id=derive_id(study, cause, service, position),
        study=study,
        type=type(body).__name__,
        version=body.version,
        service=service,
        time=datetime.now(UTC),
        cause=cause,
        as_of=as_of,
        traceparent=traceparent,
        body=msgspec.Raw(msgspec.json.encode(body)),
    )


def unwrap(event: Event) -> Body | None:
    """The event's body, or None for a type that this release does not define."""
    decoder = _DECODERS.get(event.type)
    body: Body | None = decoder.decode(event.body) if decoder else None
    # Runs repeat these, and a long study would hold a copy for each.
    if type(body) is RunRequested:
        force_setattr(body, "recipe", _shared(body.recipe))
    elif type(body) is RunFinished:
        force_setattr(body, "loaded", _shared(body.loaded))
    return body


@lru_cache(maxsize=4096)
def _shared(value: Hashable) -> Hashable:
    return value
