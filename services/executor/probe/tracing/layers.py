"""Where each PyTorch module was constructed, and whether it was ever used."""

import weakref
from typing import Any, Dict, List, Set, Tuple

from .values import is_a


class Layers:
    def __init__(self) -> None:
        self._made: Dict[int, Tuple[Any, str]] = {}
        self._sites: Set[str] = set()
        self._used: Set[str] = set()

    def made(self, module: Any, key: str) -> None:
        self._made[id(module)] = weakref.ref(module), key
        self._sites.add(key)

    def used(self, module: Any, whole: bool) -> None:
        """`whole` where a library will call its children, out of our sight."""
        self._used.update(map(self._site, module.modules() if whole else [module]))

    def check_gradients(self) -> None:
        """Weights can take part without their module being called."""
        for reference, key in list(self._made.values()):
            module = reference()
            if module is None or key in self._used:
                continue
            called = any(self._site(each) in self._used for each in module.modules())
            if called or any(each.grad is not None for each in module.parameters()):
                self._used.add(key)

    def sequence(self, module: Any) -> List[str]:
        """The sites that constructed a Sequential's layers, in the order that they run."""
        if not is_a(module, "torch.Sequential"):
            return []
        return [site for layer in module for site in self.sequence(layer) or [self._site(layer)]]

    def unused(self) -> List[str]:
        self.check_gradients()
        return sorted(self._sites - self._used)

    def _site(self, module: Any) -> str:
        reference, key = self._made.get(id(module), (None, ""))
        return key if reference and reference() is module else ""
