"""What is known about packages, from facts.toml."""

import tomllib
from functools import cache
from importlib.resources import files

from msgspec import Struct, convert
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name


class Use(Struct, frozen=True):
    package: str
    pattern: str
    requirement: str
    unless: str | None = None


class Facts(Struct, frozen=True):
    same: str
    modules: dict[str, list[str]]
    corrections: dict[str, str]
    programs: dict[str, str]
    uses: list[Use]


@cache
def facts() -> Facts:
    return convert(tomllib.loads(files(__package__).joinpath("facts.toml").read_text("utf-8")), Facts)


@cache
def _providers() -> dict[str, list[str]]:
    return {module: [module.replace("_", "-")] for module in facts().same.split()} | facts().modules


def providers(module: str) -> list[str]:
    """The requirements known to supply a dotted module, the usual one first."""
    parts = module.lower().split(".")
    prefixes = (".".join(parts[:length]) for length in range(len(parts), 0, -1))
    return next((_providers()[prefix] for prefix in prefixes if prefix in _providers()), [])


@cache
def known_distributions() -> frozenset[str]:
    return frozenset(Requirement(each).name for choices in _providers().values() for each in choices)


def corrected(name: str) -> str:
    """The name under which the package index has what a manifest means."""
    name = canonicalize_name(name)
    return facts().corrections.get(name, name)
