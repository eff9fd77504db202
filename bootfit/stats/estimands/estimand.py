"""What an interval needs to know of a quantity, whatever it is made from."""

from abc import ABC, abstractmethod
from collections.abc import Callable

from bootfit.arrays import Floats
from bootfit.stats.resampling.chunks import Chunks
from bootfit.stats.resampling.draws import Draws
from bootfit.stats.variance.effective_df import Adjustment

Path = Callable[[Floats], Floats]
"""A function's values, with its arguments moved that many standard errors the likeliest way to raise it."""


class Estimand(ABC):
    @property
    @abstractmethod
    def name(self) -> str: ...

    @property
    @abstractmethod
    def estimate(self) -> float: ...

    @property
    @abstractmethod
    def adjustment(self) -> Adjustment:
        """Of its jackknife variance."""

    @abstractmethod
    def draws(self, chunks: Chunks) -> Draws: ...

    @abstractmethod
    def left_out(self) -> Floats:
        """Its change as each unit is left out."""

    @abstractmethod
    def changes(self) -> Floats:
        """The jackknife's, whose squares add up to its variance. A function's are those of its tangent."""

    def path(self) -> Path | None:
        """None unless its interval is found on its tangent, and then carried through a function."""
        return None
