"""An interval at every level, and the p-values that agree with it."""

import math
from abc import ABC, abstractmethod

from scipy.special import ndtr

from bootfit.contract.spec import Alternative

Pair = tuple[float, float]
_NEAREST, _FARTHEST, _MOST_STEPS, _TOLERANCE = 1e-3, 37.0, 80, 1e-10
"""A search among normal scores."""


class Unavailable(Exception):
    """The interval does not exist for this quantity, for the reason given."""


class ConfidenceCurve(ABC):
    tails_counted = 2
    """1 if a two-sided p-value counts the draws in both tails together, and so can be half as small."""

    @abstractmethod
    def bounds(self, level: float) -> Pair: ...

    @abstractmethod
    def errors(self, level: float) -> Pair:
        """The bounds' standard deviations over seeds."""

    @abstractmethod
    def tails(self, value: float) -> Pair:
        """The one-sided p-values of `value`, for a truth that is greater and one that is less.

        Each is the tail share at which the lower, or the upper, bound reaches `value`.
        """

    def reducible_errors(self, level: float, errors: Pair) -> Pair:
        """The part of `errors` that more replicates would lessen."""
        return errors

    @property
    def draws(self) -> int:
        return 0

    def p_value(self, value: float, alternative: Alternative = "two-sided") -> float:
        """No smaller than the draws can resolve."""
        greater, less = self.tails(value)
        p = {"greater": greater, "less": less, "two-sided": min(2 * min(greater, less), 1)}[alternative]
        return max(p, self.least_p_value(alternative))

    def least_p_value(self, alternative: Alternative = "two-sided") -> float:
        sides = self.tails_counted if alternative == "two-sided" else 1
        return sides / (self.draws + 1) if self.draws else 0.0


class ByReach(ConfidenceCurve):
    """An interval that is defined by how far it reaches from the estimate. Its p-values are searched for."""

    estimate: float

    @abstractmethod
    def reach(self, side: int, tail: float) -> float:
        """On the side -1 or 1, leaving that share beyond. It grows as the share falls."""

    def bounds(self, level: float) -> Pair:
        lower, upper = (self.estimate + side * self.reach(side, (1 - level) / 2) for side in (-1, 1))
        return lower, upper

    def errors(self, level: float) -> Pair:
        return 0.0, 0.0

    def tails(self, value: float) -> Pair:
        gap = self.estimate - value
        return halved(2 * ndtr(-self._score_to_reach(-1 if gap > 0 else 1, abs(gap))), gap)

    def _score_to_reach(self, side: int, distance: float) -> float:
        """The least normal score that does, by the Illinois method."""

        def excess(score: float) -> float:
            return self.reach(side, ndtr(-score)) - distance

        (low, short), high = (_NEAREST, excess(_NEAREST)), 1.0
        if short >= 0:
            return 0.0
        while (over := excess(high)) < 0 and high < _FARTHEST:
            low, short, high = high, over, min(2 * high, _FARTHEST)
        kept = 0
        for _ in range(_MOST_STEPS if over >= 0 else 0):
            middle = low + (high - low) * (short / (short - over) if 0 < over < math.inf else 0.5)
            found = excess(middle)
            if high - low < _TOLERANCE or 0 < abs(found) < _TOLERANCE * distance:
                return middle
            if found < 0:
                low, short, over, kept = middle, found, over / (2 if kept > 0 else 1), 1
            else:
                high, over, short, kept = middle, found, short / (2 if kept < 0 else 1), -1
        return high


def tail_shares(level: float) -> Pair:
    return (1 - level) / 2, (1 + level) / 2


def halved(p_value: float, gap: float) -> Pair:
    """The tails of a symmetric method, whose estimate lies `gap` above the value."""
    return (p_value / 2, 1 - p_value / 2) if gap > 0 else (1 - p_value / 2, p_value / 2)
