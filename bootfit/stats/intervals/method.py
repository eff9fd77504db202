"""What a kind of interval is: what it needs, what it draws, and how it is found."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass

from bootfit.arrays import Floats
from bootfit.spec import IntervalName, Spec
from bootfit.stats.cached import cached
from bootfit.stats.capabilities import Capabilities
from bootfit.stats.estimands.coefficients import ModelQuantity
from bootfit.stats.estimands.estimand import Estimand
from bootfit.stats.intervals.curve import ConfidenceCurve, Unavailable
from bootfit.stats.listing import Listing
from bootfit.stats.names import VALUES
from bootfit.stats.registry import interval_named
from bootfit.stats.resampling.chunks import Chunks
from bootfit.stats.resampling.draws import Draws
from bootfit.stats.resampling.work import Work
from bootfit.stats.study import Study

_LEAST_PIVOTS = 1000


@dataclass(frozen=True)
class Bootstrapped:
    """A quantity, with the job's finished draws."""

    listing: Listing
    estimand: Estimand
    chunks: Chunks
    drawn_for: Mapping[tuple[str, IntervalName], Sequence[Estimand]]
    """By model, for each method with a stage of its own: the quantities that have columns there, in order."""

    @cached
    def draws(self) -> Draws:
        return self.estimand.draws(self.chunks)

    @property
    def quantity(self) -> ModelQuantity:
        """For a method that works in one model's coordinates."""
        assert isinstance(self.estimand, ModelQuantity)
        return self.estimand

    @property
    def study(self) -> Study:
        return self.listing.studies[self.quantity.model]

    def column(self, stage: str, index: int) -> Floats:
        """Of a stage of its model's own."""
        return self.chunks.column(self.study.own(stage), VALUES, index)

    def place(self, name: IntervalName) -> int | None:
        """Among the quantities of that method's stage."""
        estimand = self.estimand
        drawn = self.drawn_for.get((estimand.model, name), ()) if isinstance(estimand, ModelQuantity) else ()
        return drawn.index(estimand) if estimand in drawn else None

    def curve(self, name: IntervalName) -> ConfidenceCurve:
        """Raises `Unavailable`, as the curve itself may."""
        method = interval_named(name)
        if reason := method.refuses(self.estimand):
            raise Unavailable(reason)
        if method.uses_replicates and not self.draws.usable:
            raise Unavailable("no resample identifies it")
        return method.curve(self)


Condition = Callable[[Study, ModelQuantity], bool]


def always(_study: Study, _quantity: ModelQuantity) -> bool:
    return True


def never(_study: Study, _quantity: ModelQuantity) -> bool:
    return False


def no_quantity(_estimand: Estimand) -> str | None:
    return None


def all_but_one_models(estimand: Estimand) -> str | None:
    return (
        None
        if isinstance(estimand, ModelQuantity)
        else "it is only for functions of one model's coefficients"
    )


def quantiles(estimand: Estimand) -> str | None:
    return None if estimand.smooth else "the jackknife is not valid for a quantile"


@dataclass(frozen=True)
class IntervalMethod:
    description: Callable[[Spec], str]
    """Completes "The 95% intervals are"."""
    curve: Callable[[Bootstrapped], ConfidenceCurve]
    needs: Capabilities = frozenset()
    uses_replicates: bool = True
    refuses: Callable[[Estimand], str | None] = all_but_one_models
    """Why it does not serve a quantity, if it does not."""
    needs_pivots: Condition = never
    """Whether each replicate must find its own standard error."""
    work: Callable[[Study, Sequence[ModelQuantity]], Work] | None = None
    """Its own stage, for the quantities that `draws_for` picks."""
    draws_for: Condition = always


def pivot_count(replicates: int) -> int:
    """A sixth as many, which keeps a recommended interval cheap beside the replicates."""
    return max(replicates // 6, min(replicates, _LEAST_PIVOTS))
