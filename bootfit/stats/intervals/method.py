"""What a kind of interval is: what it needs, what it draws, and how it is found."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from importlib import import_module
from typing import cast, get_args

from bootfit.arrays import Floats
from bootfit.contract.spec import IntervalName, Spec
from bootfit.stats.cached import cached
from bootfit.stats.capabilities import Capabilities
from bootfit.stats.intervals.curve import ConfidenceCurve, Unavailable
from bootfit.stats.listing import Listing
from bootfit.stats.names import VALUES
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.resampling.chunks import Chunks
from bootfit.stats.resampling.draws import Draws
from bootfit.stats.resampling.work import Work
from bootfit.stats.study import Study

_LEAST_PIVOTS = 1000


@dataclass(frozen=True)
class Bootstrapped:
    """A quantity, with the job's finished draws."""

    listing: Listing
    quantity: Quantity
    chunks: Chunks
    drawn_for: Mapping[tuple[str, IntervalName], Sequence[Quantity]]
    """By model, for each method with a stage of its own: the quantities that have columns there, in order."""
    replicates: Floats | None = None
    """Its replicates, if they are not among the job's own."""

    @cached
    def draws(self) -> Draws:
        values = self.chunks.replicates(self.quantity) if self.replicates is None else self.replicates
        supplied = self.quantity.resampling.supplied
        return Draws(self.quantity.estimate, values, supplied.scale if supplied else None)

    @cached
    def dithered(self) -> Draws:
        """For a tied quantity, its replicates with the ties spread out."""
        return Draws(self.quantity.estimate, self.chunks.replicates(self.quantity, dithered=True))

    @property
    def study(self) -> Study:
        """For a method that works in one model's coordinates."""
        study = self.listing.study_of(self.quantity)
        assert study
        return study

    def column(self, stage: str, index: int) -> Floats:
        """Of a stage of its model's own."""
        return self.chunks.column(self.study.qualified(stage), VALUES, index)

    def place(self, name: IntervalName) -> int | None:
        """Among the quantities of that method's stage."""
        drawn = self.drawn_for.get((self.study.name, name), ()) if self.quantity.target else ()
        return drawn.index(self.quantity) if self.quantity in drawn else None

    def curve(self, name: IntervalName) -> ConfidenceCurve:
        """Raises `Unavailable`, as the curve itself may."""
        method = interval_named(name)
        if reason := method.refuses(self.quantity):
            raise Unavailable(reason)
        if not self.quantity.is_resampled and name != "placebo":
            raise Unavailable("it rests on one treated unit")
        if method.uses_replicates and not self.draws.usable:
            raise Unavailable("no resample identifies it")
        return method.curve(self)


Condition = Callable[[Study, Quantity], bool]


def always(_study: Study, _quantity: Quantity) -> bool:
    return True


def never(_study: Study, _quantity: Quantity) -> bool:
    return False


def refuses_none(_quantity: Quantity) -> str | None:
    return None


def needs_one_model(quantity: Quantity) -> str | None:
    return None if quantity.target else "it is only for functions of one model's coefficients"


def needs_smoothness(quantity: Quantity) -> str | None:
    return None if quantity.smooth else "the jackknife is not valid for a quantile"


@dataclass(frozen=True)
class IntervalMethod:
    description: Callable[[Spec], str]
    """Completes "The 95% intervals are"."""
    curve: Callable[[Bootstrapped], ConfidenceCurve]
    needs: Capabilities = frozenset()
    uses_replicates: bool = True
    refuses: Callable[[Quantity], str | None] = needs_one_model
    """Why it does not serve a quantity, if it does not."""
    needs_pivots: Condition = never
    """Whether each replicate must find its own standard error."""
    work: Callable[[Study, Sequence[Quantity]], Work] | None = None
    """Its own stage, for the quantities that `draws_for` picks."""
    draws_for: Condition = always


def pivot_count(replicates: int) -> int:
    """A sixth as many, which keeps a recommended interval cheap beside the replicates."""
    return max(replicates // 6, min(replicates, _LEAST_PIVOTS))


INTERVALS: tuple[IntervalName, ...] = get_args(IntervalName)


def interval_named(name: IntervalName) -> IntervalMethod:
    """An interval's name in the spec is also the name of its file."""
    return cast(IntervalMethod, import_module(f"bootfit.stats.intervals.{name}").METHOD)
