"""All that an agent may touch besides the study's state. It is addressed by content, so it replays."""

from collections.abc import Mapping
from typing import Protocol

from knockout.schemas.recipe import BlobId, Revision


class Workspace(Protocol):
    def files(self, revision: Revision) -> Mapping[str, bytes]:
        """A revision's files by POSIX path, read on demand. Mounted data is not among them."""

    def commit(self, parent: Revision, edits: Mapping[str, bytes | None], message: str) -> Revision:
        """A child revision with these files written, or deleted where None."""

    def diff(self, old: Revision, new: Revision) -> bytes:
        """A unified diff of the text files, for `git apply`."""

    def edits_of(self, diff: bytes, revision: Revision) -> Mapping[str, bytes | None]:
        """What applying a diff would change. Raises ValueError where it does not apply."""

    def load(self, blob: BlobId) -> bytes: ...

    def store(self, content: bytes) -> BlobId: ...
