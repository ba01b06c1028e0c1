"""What the reflector's follow-up experiments measure. Field names here are those of result.json."""

from typing import Literal

from msgspec import Struct

PairVerdict = Literal["redundant", "overlapping", "independent", "unresolved", "breaks"]


class Interaction(Struct, frozen=True, kw_only=True):
    """Two components removed together. The effect is what that costs beyond the sum of each alone."""

    components: tuple[str, str]  # names
    effect: float | None
    interval: tuple[float, float] | None
    verdict: PairVerdict
    joint_effect: float | None = None  # both removed, minus baseline
    patch: str | None = None
    runs: int = 0


class Dose(Struct, frozen=True, kw_only=True):
    factor: float  # times the repository's own value
    effect: float | None
    interval: tuple[float, float] | None
    runs: int


class DoseCurve(Struct, frozen=True, kw_only=True):
    component: str  # its name
    doses: tuple[Dose, ...]  # by rising factor; the baseline, at 1, is not among them


class SlimModel(Struct, frozen=True, kw_only=True):
    """One patch that removes what the result does not need, measured on fresh seeds."""

    removed: tuple[str, ...]  # names
    patch: str
    effect: float | None
    interval: tuple[float, float] | None
    holds: bool  # no worse than the baseline beyond the tolerance
    parameters_saved: int | None = None
    seconds_saved: float | None = None  # in each run
    runs: int = 0
