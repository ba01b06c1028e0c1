"""A study's blobs and repository, for code that may only read them and cannot trust them."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing, contextmanager

from knockout.eventstore.folder import MemoryBlobs, StudyFolder, blob_id
from knockout.eventstore.log import LogDamaged
from knockout.schemas.recipe import BlobId, Revision
from knockout.services.repository import Repository
from knockout.services.scratch import scratch_folder

_HASH = re.compile(r"[0-9a-f]{40,64}")


class StoredBlobs:
    """Loads only what has the hash that it is asked for by. What it stores stays in memory."""

    def __init__(self, folder: StudyFolder) -> None:
        self._folder, self._added = folder, MemoryBlobs()
        self.store = self._added.store

    def load(self, blob: BlobId) -> bytes:
        return self._added[blob] if blob in self._added else self.load_stored(blob)

    def load_stored(self, blob: BlobId) -> bytes:
        path = self._folder.blob_path(blob)
        if not _HASH.fullmatch(blob) or not path.is_file():
            raise LogDamaged(f"blobs/{blob} is missing.")
        content = path.read_bytes()
        if blob_id(content) != blob:
            raise LogDamaged(f"blobs/{blob} was changed: its content no longer has that hash.")
        return content


class RecordedRepository(Repository):
    """Git versions pack one commit in different bytes, so a commit that the log has keeps the log's packs."""

    recorded: dict[str, Revision]

    def commit(self, parent: Revision, edits: Mapping[str, bytes | None], message: str) -> Revision:
        made = super().commit(parent, edits, message)
        return self.recorded.get(made.commit, made)


@contextmanager
def open_repository(folder: StudyFolder) -> Iterator[RecordedRepository]:
    with (
        scratch_folder() as scratch,
        closing(RecordedRepository(scratch / "git", StoredBlobs(folder))) as repository,
    ):
        repository.recorded = {}
        yield repository
