"""Calls back when a library is imported, since the probe must not import any itself."""

import importlib.util
import sys
from types import ModuleType
from typing import Any, Callable, Dict, List, Optional, Set

Callback = Callable[[ModuleType], None]

_waiting: Dict[str, List[Callback]] = {}


def after_import(name: str, callback: Callback) -> None:
    if name in sys.modules:
        callback(sys.modules[name])
        return
    if _FINDER not in sys.meta_path:
        sys.meta_path.insert(0, _FINDER)
    _waiting.setdefault(name, []).append(callback)


class _Finder:
    def __init__(self) -> None:
        self._searching: Set[str] = set()

    def find_spec(self, name: str, path: Any = None, target: Optional[ModuleType] = None) -> Any:
        if name not in _waiting or name in self._searching:
            return None
        self._searching.add(name)
        try:
            spec: Any = importlib.util.find_spec(name)
        finally:
            self._searching.discard(name)
        if spec is not None and hasattr(spec.loader, "exec_module"):
            spec.loader = _Loader(name, spec.loader)
        return spec


class _Loader:
    def __init__(self, name: str, loader: Any) -> None:
        self._name, self._loader = name, loader

    def __getattr__(self, attribute: str) -> Any:
        return getattr(self._loader, attribute)

    def exec_module(self, module: Any) -> None:
        module.__loader__ = module.__spec__.loader = self._loader
        self._loader.exec_module(module)
        for callback in _waiting.pop(self._name, []):
            callback(sys.modules[self._name])


_FINDER = _Finder()
