"""The envelope that every event travels and is stored in."""

from datetime import datetime

from msgspec import Raw, Struct

from knockout.schemas.recipe import BlobId

FORMAT_VERSION = 1
SUBJECT = "knockout.{study}.{service}.{type}"


class Event(Struct, frozen=True, kw_only=True):
    id: str
    study: str
    type: str
    version: int
    service: str
    time: datetime
    cause: str | None
    as_of: int | None  # for a decision: the last sequence number that it saw
    traceparent: str
    body: Raw
    seq: int = 0  # this and the hash are the recorder's
    hash: str = ""


class Proposal(Struct, frozen=True):
    """Events that one service offers to the recorder, to be committed together or not at all."""

    events: tuple[Event, ...]
    blobs: tuple[BlobId, ...] = ()  # stored first, so that the log never names what the folder lacks
