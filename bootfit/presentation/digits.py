"""Numbers with as many digits as their uncertainty supports."""

import math
from dataclasses import dataclass
from typing import Protocol

from bootfit.contract.results import Ratio, Shift, Term

MISSING = "–"
_VAGUE = 100
_MOST_DECIMALS, _LARGEST_IN_FULL, _MOST_ADDED, _MOST_SIGNIFICANT = 8, 1e12, 3, 12


class Ends(Protocol):
    @property
    def lower(self) -> float | None: ...

    @property
    def upper(self) -> float | None: ...


@dataclass(frozen=True)
class Digits:
    """How the numbers of one row are written."""

    decimals: int | None
    """None if the uncertainty is not known. Below 0, a number written in full keeps one more digit."""
    figures: int = 5
    """How many significant digits a number has when `decimals` is None."""

    def number(self, value: float | None) -> str:
        if value is None:
            return MISSING
        if self.decimals is None:
            return significant(value, self.figures)
        if self.decimals <= _MOST_DECIMALS and abs(value) < _LARGEST_IN_FULL:
            shown = round(value, self.decimals + 1) if self.decimals < -1 else value
            return f"{shown:z,.{max(self.decimals, 0)}f}"
        rounded = round(value, self.decimals)
        if rounded == 0:
            return "0"
        return f"{rounded:.{min(_magnitude(rounded) + self.decimals, _MOST_SIGNIFICANT)}e}"

    def span(self, bounds: Ends) -> str:
        if bounds.lower is None and bounds.upper is None:
            return MISSING
        return f"{self.number(bounds.lower)} to {self.number(bounds.upper)}"


def significant(value: float, digits: int = 5) -> str:
    in_full = 10 ** (digits - 1) <= abs(value) < _LARGEST_IN_FULL
    return f"{value:,.0f}" if in_full else f"{value:,.{digits}g}"


def of(row: Term | Shift) -> Digits:
    against = row.against if isinstance(row, Term) else None
    return supported(row.estimate, row.intervals[row.recommended], row.sd, against or 0.0)


def of_ratio(ratio: Ratio) -> Digits:
    """A ratio under 10 has the two decimals that readers expect. A very vague one has three figures."""
    if ratio.lower and ratio.upper and ratio.upper > _VAGUE * ratio.lower:
        return Digits(None, 3)
    found = supported(ratio.estimate, ratio, against=1.0)
    if found.decimals is not None and (ratio.estimate or 0) < 10:
        return Digits(max(found.decimals, 2))
    return found


def supported(estimate: float | None, bounds: Ends, sd: float | None = None, against: float = 0.0) -> Digits:
    """Two significant digits of the SD, or of the interval's shorter arm where that is less."""
    if estimate is None:
        return Digits(None)
    ends = [end for end in (bounds.lower, bounds.upper) if end is not None]
    spreads = [sd or 0.0, *(abs(end - estimate) for end in ends)]
    # A spread this far below the estimate or the other spreads is only rounding error.
    noise = max(
        abs(estimate) * 10**-_MOST_SIGNIFICANT,
        min(max(spreads), abs(estimate)) * 1e-6,
        max(spreads) * 10**-_MOST_SIGNIFICANT,
    )
    spread = min((spread for spread in spreads if spread > noise), default=None)
    if spread is None:
        return Digits(None)
    decimals = 1 - _magnitude(spread)
    if decimals < 0 and estimate:
        decimals = max(decimals, min(0, 1 - _magnitude(estimate)))
    # A limit must not seem to touch "no effect" when it does not.
    for added in range(_MOST_ADDED):
        if not any(end != null == round(end, decimals + added) for end in ends for null in (0.0, against)):
            return Digits(decimals + added)
    return Digits(decimals + _MOST_ADDED)


def _magnitude(value: float) -> int:
    return math.floor(math.log10(abs(value)))
