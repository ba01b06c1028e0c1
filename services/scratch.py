"""Temporary folders, which the next process clears away if their owner is killed."""

import os
import shutil
import stat
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

_PREFIX = "knockout-scratch-"


@contextmanager
def scratch_folder(parent: Path | None = None) -> Iterator[Path]:
    parent = parent or Path(tempfile.gettempdir())
    _sweep(parent)
    folder = Path(tempfile.mkdtemp(prefix=_PREFIX, dir=parent)).resolve()
    with FileLock(folder / "lock", thread_local=False):
        (folder / "owned").touch()
        try:
            yield folder
        finally:
            (folder / "owned").unlink(missing_ok=True)
            remove_tree(folder)


def remove_tree(folder: Path) -> None:
    """Remove a folder that a run may have left partly read-only, or replaced by a link."""
    if folder.is_symlink() or folder.is_file():
        folder.unlink()
    shutil.rmtree(folder, ignore_errors=True)
    if folder.exists():
        folder.chmod(stat.S_IRWXU)
        for parent, names, _ in os.walk(folder):
            for child in (Path(parent, name) for name in names):
                if not child.is_symlink():
                    child.chmod(stat.S_IRWXU)
        shutil.rmtree(folder)


def _sweep(parent: Path) -> None:
    for marker in parent.glob(f"{_PREFIX}*/owned"):
        with suppress(Timeout, OSError):
            if marker.parent.lstat().st_uid == os.getuid():
                with FileLock(marker.with_name("lock"), timeout=0):
                    remove_tree(marker.parent)
