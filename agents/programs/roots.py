"""The folders that a run has on its import path."""

import sys
from collections.abc import Collection


def import_roots(paths: Collection[str]) -> list[str]:
    """The top and `src/`, as an install would give, so that no installed copy can hide a patch.

    A folder is left out where it is itself a package, or would hide a module of the standard library.
    """
    roots = []
    for root in ("", "src/"):
        inside = [path.removeprefix(root) for path in paths if path.startswith(root) and path.endswith(".py")]
        modules = {path.removesuffix(".py").removesuffix("/__init__") for path in inside}
        if inside and not modules & sys.stdlib_module_names and not (root and "__init__" in modules):
            roots.append(root.rstrip("/") or ".")
    return roots
