"""The parts of a model, and the ways to remove them."""

from typing import Literal

from msgspec import Struct

from knockout.schemas.recipe import BlobId, Revision

Role = Literal[
    "main",  # it is ranked; the others are follow-ups
    "operator",  # another way to remove the component
    "dose",  # its strength, scaled
    "inner",  # one layer inside it
    "pair",
    "slim",
]


class Site(Struct, frozen=True, order=True):
    """A span of source. Lines count from 1, columns from 0."""

    file: str
    line: int
    column: int
    end_line: int
    end_column: int


class Target(Site, frozen=True):
    """Where an operator acts, and what it needs to know there."""

    kept: Site | None = None  # the part of the span that stays
    value: str = ""  # source text that it puts in


class Component(Struct, frozen=True, kw_only=True):
    id: str  # stable between studies
    name: str
    kind: str
    site: Site
    dead: bool = False  # it never ran


class Edge(Struct, frozen=True, order=True):
    kind: Literal["contains", "feeds"]
    source: str
    target: str


class Hypothesis(Struct, frozen=True, kw_only=True):
    """That an operator, applied at these sites, removes a component."""

    id: str
    component: str
    operator: str
    sites: tuple[Target, ...]
    change: str = ""  # a few words for a table
    prior: float  # 0 to 1; orders the runs and never enters the evidence
    role: Role = "main"
    gradient_free: bool = False  # a loss term that the trace shows to pass no gradient
    factor: float = 1.0  # of a dose
    parts: tuple[str, ...] = ()  # hypotheses that it applies together, in place of sites of its own
    seeds: tuple[int, ...] = ()  # that a follow-up runs on


class Patch(Struct, frozen=True, kw_only=True):
    id: str  # its hypothesis's id; safe as a file name
    component: str
    operator: str
    change: str  # a few words for a table, such as "drop alpha*h0"
    prior: float
    revision: Revision
    diff: BlobId
    role: Role = "main"
