"""An axis of effects that keeps small ones legible beside large ones."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from statistics import median
from typing import Protocol

LINEAR_UP_TO = 10  # times the scale of the small effects
CUT_OFF_AT = 10_000
MOST_SPOTS = 30
_PADDING = 0.04
_TICK_GAP = 0.095  # of the axis's length, for a label of three characters


class Estimate(Protocol):
    @property
    def effect(self) -> float | None: ...

    @property
    def interval(self) -> tuple[float, float] | None: ...


@dataclass(frozen=True)
class Axis:
    low: float
    high: float
    knee: float | None = None  # linear up to about here and logarithmic beyond; None is linear throughout

    @classmethod
    def of_effects(cls, estimates: Sequence[Estimate], band: float) -> "Axis":
        """One that holds zero, the band around it, and every interval."""
        ends = [end for each in estimates for end in (each.effect, *(each.interval or ())) if end]
        margins = [(high - low) / 2 for each in estimates if each.interval for low, high in [each.interval]]
        small = band or median(list(filter(None, margins)) or list(map(abs, ends)) or [1.0])
        limit = small * CUT_OFF_AT
        low = max(min([-1.5 * small, *ends]), -limit)
        high = min(max([1.5 * small, *ends]), limit)
        return cls(low, high, small if max(-low, high) > LINEAR_UP_TO * small else None)

    @classmethod
    def of_values(cls, values: Iterable[float]) -> "Axis":
        ordered = sorted(values)
        return cls(ordered[0], ordered[-1])

    def at(self, value: float) -> float:
        """From 0 to 1. A value that is cut off lies at the end."""
        low, high = self._warp(self.low), self._warp(self.high)
        share = (self._warp(min(max(value, self.low), self.high)) - low) / (high - low) if high > low else 0.5
        return _PADDING + share * (1 - 2 * _PADDING)

    def holds(self, value: float) -> bool:
        return self.low <= value <= self.high

    def cuts_off(self, estimates: Sequence[Estimate]) -> bool:
        return any(not self.holds(each.effect or 0) for each in estimates)

    def spots(self, values: Iterable[float | None]) -> list[float]:
        """The values' positions or, where they are many, those of their quantiles and both extremes."""
        spots = sorted(self.at(value) for value in values if value is not None)
        if len(spots) <= MOST_SPOTS:
            return spots
        return [spots[index * (len(spots) - 1) // (MOST_SPOTS - 1)] for index in range(MOST_SPOTS)]

    def ticks(self) -> list[tuple[float, str]]:
        """Round values and their labels, as many as have room."""
        chosen: dict[float, str] = {}
        for value in filter(self.holds, self._round_values()):
            label = f"{value:+g}".replace("-", "−") if value else "0"
            if all(
                abs(self.at(value) - self.at(other)) >= _TICK_GAP * max(len(label) + len(text), 5) / 6
                for other, text in chosen.items()
            ):
                chosen[value] = label
        return sorted(chosen.items())

    def _round_values(self) -> list[float]:
        """The most wanted first."""
        if self.knee is None:
            least = (self.high - self.low) / 6
            unit = 10.0 ** math.floor(math.log10(least))
            step = next(unit * each for each in (1, 2, 5, 10) if unit * each >= least)
            return [step * count for count in sorted(range(-6, 7), key=abs)]
        powers = range(math.floor(math.log10(self.knee)), math.ceil(math.log10(max(-self.low, self.high))))
        sizes = [digit * 10.0**power for digit in (1, 3) for power in powers]
        return [0.0, *(sign * size for size in sizes if size >= self.knee / 2 for sign in (-1, 1))]

    def _warp(self, value: float) -> float:
        return value if self.knee is None else math.asinh(value / self.knee)
