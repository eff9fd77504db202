"""An interval at every level, and the p-values that agree with it."""

from abc import ABC, abstractmethod

from bootfit.spec import Alternative

Pair = tuple[float, float]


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


def tail_shares(level: float) -> Pair:
    return (1 - level) / 2, (1 + level) / 2


def halved(p_value: float, gap: float) -> Pair:
    """The tails of a symmetric method, whose estimate lies `gap` above the value."""
    return (p_value / 2, 1 - p_value / 2) if gap > 0 else (1 - p_value / 2, p_value / 2)
