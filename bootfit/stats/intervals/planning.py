"""Which intervals a job wants for which quantities, and what they need drawn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bootfit.arrays import Floats
from bootfit.contract.spec import IntervalName
from bootfit.stats.cached import cached
from bootfit.stats.intervals.method import INTERVALS, Bootstrapped, interval_named
from bootfit.stats.intervals.recommend import Choice, by_rule, recommend
from bootfit.stats.listing import Listing
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.resampling.chunks import Chunks
from bootfit.stats.resampling.work import Work
from bootfit.stats.study import Study


@dataclass(frozen=True)
class IntervalPlan:
    listing: Listing
    tested: Sequence[tuple[str, Sequence[Quantity]]]
    """Each test's method, and its quantities. A test that inverts an interval needs that interval's draws."""

    @cached
    def choices(self) -> dict[Quantity, Choice]:
        """A denominator's interval decides whether its ratio has one, so it goes by the rule alone."""
        listing = self.listing
        choices = {
            quantity: by_rule(listing, quantity)
            for below in listing.denominators.values()
            for quantity in below
        }
        return choices | {quantity: recommend(listing, quantity) for quantity in listing.shown}

    @cached
    def drawn_for(self) -> dict[tuple[str, IntervalName], list[Quantity]]:
        """The quantities in each method's own stage, by model."""
        return {
            (model, name): [
                quantity for quantity in quantities if method.draws_for(self.listing.studies[model], quantity)
            ]
            for (model, name), quantities in self._wanted.items()
            if (method := interval_named(name)).work
        }

    def needs_pivots(self, study: Study) -> bool:
        return any(
            interval_named(name).needs_pivots(study, quantity)
            for name in INTERVALS
            for quantity in self._wanted.get((study.name, name), ())
        )

    def works(self) -> Iterator[Work]:
        for (model, name), quantities in self.drawn_for.items():
            if quantities and (work := interval_named(name).work):
                yield work(self.listing.studies[model], quantities)

    def bootstrapped(
        self, quantity: Quantity, chunks: Chunks, replicates: Floats | None = None
    ) -> Bootstrapped:
        return Bootstrapped(self.listing, quantity, chunks, self.drawn_for, replicates)

    @cached
    def _wanted(self) -> dict[tuple[str, IntervalName], list[Quantity]]:
        """Only a model's own quantities need more than the replicates."""
        wanted: dict[tuple[str, IntervalName], list[Quantity]] = {}
        for name in INTERVALS:
            shown = self.listing.shown if name in (self.listing.spec.intervals or ()) else []
            chosen = (quantity for quantity, choice in self.choices.items() if choice.interval == name)
            tested = (
                quantity for method, quantities in self.tested if method == name for quantity in quantities
            )
            of_models = (
                quantity for quantity in dict.fromkeys([*shown, *chosen, *tested]) if quantity.target
            )
            for quantity in sorted(of_models, key=lambda quantity: quantity.index):
                if not quantity.flaw and (study := self.listing.study_of(quantity)):
                    wanted.setdefault((study.name, name), []).append(quantity)
        return wanted
