"""What the probe saw in a smoke run. The blob RunFinished.trace is a JSON list of Trace, one a process.

A site's key is `FILE:RANK`. RANK counts, depth first and from 0, the file's `ast` nodes of the types
Call, BinOp, UnaryOp, Subscript, Attribute, AugAssign and Assign.
"""

from typing import Literal

from msgspec import Struct

Scalar = bool | int | float
Shape = tuple[int | None, ...]
Role = Literal["loss", "output", "input", "target"]


class Visit(Struct, frozen=True, kw_only=True):
    """A site's first evaluation."""

    value: Scalar | None = None
    shape: Shape | None = None  # of an array
    callee: str = ""  # a function's name, or a callable's class
    module: str = ""  # that defines the callee
    constants: dict[str, Scalar] = {}  # operands, by position or keyword
    settings: dict[str, Scalar] = {}  # held by the optimiser or parsed arguments that it made


class Value(Struct, frozen=True, kw_only=True):
    """An array, and the evaluation that made it. Ids rise with time."""

    id: int
    shape: Shape | None = None
    package: str = ""
    dtype: str = ""
    parameter: bool = False
    learned: bool = False  # it depends on a parameter
    site: str | None = None  # None where it came from code that is not traced
    operands: tuple[tuple[str, int], ...] = ()  # by position, keyword, or "self"
    inner: int | None = None  # what the repository's own function returned
    since: int = 0  # values with ids between this and its own were made inside the call
    callee: str = ""
    weights: bool = False  # the callee has parameters
    unchanged: bool = False  # the callee gave its operand back untouched
    part: bool = False  # one of several arrays that the call gave
    layers: tuple[str, ...] = ()  # the sites that constructed a Sequential's layers


class Trace(Struct, frozen=True, kw_only=True):
    cut: bool = False  # a training loop was ended early
    endless: bool = False  # and it would never have ended
    training_since: int | None = None  # values with greater ids were made after the first training step
    files: tuple[str, ...] = ()  # the source files that ran
    configuration: tuple[str, ...] = ()  # the YAML and JSON files that were opened
    sites: dict[str, Visit] = {}
    values: tuple[Value, ...] = ()  # the roots and their ancestors, oldest first
    roots: tuple[tuple[Role, int], ...] = ()
    unused: tuple[str, ...] = ()  # sites that constructed a module that was never used
