"""Everything that an executor needs to run an experiment, and the ways it is changed."""

from typing import Annotated, Literal

from msgspec import Meta, Struct

BlobId = Annotated[str, Meta(title="BlobId")]  # SHA-256 of stored content, in hex


class Revision(Struct, frozen=True):
    """A git commit, with the stored packs that hold it, oldest first."""

    commit: str
    packs: tuple[BlobId, ...]


class Mount(Struct, frozen=True):
    path: str  # in the worktree
    origin: str  # on the user's machine
    stamp: str  # changes when the content's names, sizes or times do


class Data(Struct, frozen=True):
    """What git does not hold: large files and folders, seen read-only where they lie, and empty folders."""

    mounts: tuple[Mount, ...] = ()
    empty_folders: tuple[str, ...] = ()


class Environment(Struct, frozen=True, kw_only=True):
    """An interpreter to use as it is, or what to build one from."""

    interpreter: str | None = None
    python: str | None = None  # preferred, "3.8", or allowed, ">=3.9"; None leaves it to the executor
    requirements: tuple[str, ...] = ()
    as_of: str | None = None  # ISO date: no release newer than this
    preferences: tuple[str, ...] = ()  # name==version, followed where the package is needed and it fits
    # "dated" takes a newer torch to get a CPU build; "latest" ignores the date and exact pins
    versions: Literal["dated", "strictly-dated", "latest"] = "dated"


class Recipe(Struct, frozen=True, kw_only=True):
    revision: Revision
    command: str  # for bash, which stops at the first failing step
    folder: str = "."  # where the command starts, in the worktree
    environment: Environment = Environment()
    data: Data = Data()
    pattern: str | None = None  # the user's own regular expression for the metric
    fetched: BlobId | None = None  # archive of what a preparation run downloaded
    reseed_generators: bool = False  # also vary generators that the code seeds by hand
    cacheable: bool = True  # False once a cached result has failed to repeat


class Experiment(Struct, frozen=True, kw_only=True):
    """One way to run the repository."""

    command: str
    folder: str = "."
    reason: str = ""
    score: float = 0.0


class Repair(Struct, frozen=True, kw_only=True):
    rule: str
    kind: Literal["environment", "behaviour-kept", "experiment-changed"]
    reason: str
