"""Where two values differ, as the log would store them."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import zip_longest

import msgspec

_SHOWN = 200  # characters of a value


@dataclass(frozen=True)
class Difference:
    path: str  # such as "findings[0].effect"
    first: object
    second: object

    def words(self, first: str, second: str) -> str:
        return f"{self.path} is {_short(self.first)} {first}, and {_short(self.second)} {second}"


def differences(first: object, second: object) -> Iterator[Difference]:
    return _walk("", *(msgspec.json.decode(msgspec.json.encode(each)) for each in (first, second)))


def _walk(path: str, first: object, second: object) -> Iterator[Difference]:
    if isinstance(first, dict) and isinstance(second, dict):
        for key in first | second:
            yield from _walk(f"{path}.{key}" if path else key, first.get(key), second.get(key))
    elif isinstance(first, list) and isinstance(second, list):
        for index, pair in enumerate(zip_longest(first, second)):
            yield from _walk(f"{path}[{index}]", *pair)
    elif isinstance(first, float) and isinstance(second, float):
        # Another processor or NumPy rounds the last digits differently.
        if not math.isclose(first, second, rel_tol=1e-9):
            yield Difference(path, first, second)
    elif first != second:
        yield Difference(path, first, second)


def _short(value: object) -> str:
    text = msgspec.json.encode(value).decode()
    return text if len(text) <= _SHOWN else f"{text[:_SHOWN]}…"
