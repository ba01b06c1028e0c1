"""Whether a study's log and blobs are what its recorder wrote."""

import gc
from collections.abc import Iterable, Iterator

import msgspec
from msgspec import inspect

from knockout.eventstore.codec import unwrap
from knockout.eventstore.folder import StudyFolder
from knockout.eventstore.log import LogDamaged, verified
from knockout.eventstore.projections.study import Study
from knockout.schemas.envelope import Event
from knockout.schemas.recipe import BlobId
from knockout.services.replay.workspace import StoredBlobs

_BLOB = inspect.type_info(BlobId)


def fold_verified(events: Iterable[Event]) -> Study:
    """The state after these events. Raises LogDamaged at the first that is out of place."""
    seq = 0

    def counted() -> Iterator[Event]:
        nonlocal seq
        for event in verified(events):
            seq = event.seq
            yield event
        if not seq:
            raise LogDamaged("The log holds no events.")

    gc.disable()  # a fold makes no cycles, and looking for them would take longer than it does
    try:
        return Study.fold(counted())
    except (msgspec.DecodeError, KeyError, ValueError) as error:
        raise LogDamaged(f"Event {seq} does not follow from those before it: {error!r}") from error
    finally:
        gc.enable()


def check_blobs(folder: StudyFolder, events: Iterable[Event]) -> int:
    """How many blobs there are, once each has its hash and each that an event names is there."""
    blobs, sound = StoredBlobs(folder), set[BlobId]()
    kinds: dict[str, inspect.Type] = {}
    for event in events:
        if (body := unwrap(event)) is None:
            continue
        if event.type not in kinds:
            kinds[event.type] = inspect.type_info(type(body))
        for blob in _named_blobs(body, kinds[event.type]):
            if blob not in sound:
                try:
                    blobs.load_stored(blob)
                except LogDamaged as error:
                    raise LogDamaged(f"{error} Event {event.seq} ({event.type}) names it.") from None
                sound.add(blob)
    for blob in sorted(set(folder.blobs()) - sound):
        blobs.load_stored(blob)
        sound.add(blob)
    return len(sound)


def _named_blobs(value: object, kind: inspect.Type) -> Iterator[BlobId]:
    match kind, value:
        case inspect.Metadata(), str() if kind == _BLOB:
            yield str(value)
        case inspect.StructType(fields=fields, cls=cls), _ if isinstance(value, cls):
            for field in fields:
                yield from _named_blobs(getattr(value, field.name), field.type)
        case inspect.UnionType(types=options), _:
            for option in options:
                yield from _named_blobs(value, option)
        case inspect.CollectionType(item_type=item_kind), [*items]:
            for item in items:
                yield from _named_blobs(item, item_kind)
        case inspect.DictType(value_type=item_kind), {**named}:
            for item in named.values():
                yield from _named_blobs(item, item_kind)
