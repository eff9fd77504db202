"""Which intervals a study wants for which quantities, and what they need drawn."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bootfit.spec import IntervalName
from bootfit.stats.cached import cached
from bootfit.stats.estimands.coefficients import ModelQuantity
from bootfit.stats.estimands.estimand import Estimand
from bootfit.stats.intervals.method import Bootstrapped
from bootfit.stats.intervals.recommend import Choice, by_rule, recommend
from bootfit.stats.registry import INTERVALS, interval_named
from bootfit.stats.resampling.chunks import Chunks
from bootfit.stats.resampling.work import Work
from bootfit.stats.study import Study


@dataclass(frozen=True)
class IntervalPlan:
    study: Study
    tested: Sequence[tuple[str, range]]
    """Each test's method, and its quantities. A test that inverts an interval needs that interval's draws."""

    @cached
    def choices(self) -> dict[int, Choice]:
        """A denominator's interval decides whether its ratio has one, so it goes by the rule alone."""
        study, estimands = self.study, self.study.estimands
        denominators = (index for each in study.quantities.denominators.values() for index in each)
        choices = {index: by_rule(study, estimands[index]) for index in denominators}
        return choices | {index: recommend(study, estimands[index]) for index in study.quantities.shown}

    @cached
    def drawn_for(self) -> dict[IntervalName, list[ModelQuantity]]:
        """The quantities in each method's own stage."""
        return {
            name: [each for each in quantities if method.draws_for(self.study, each)]
            for name, quantities in self._wanted.items()
            if (method := interval_named(name)).work
        }

    @property
    def needs_pivots(self) -> bool:
        return any(
            interval_named(name).needs_pivots(self.study, each)
            for name, quantities in self._wanted.items()
            for each in quantities
        )

    def works(self) -> Iterator[Work]:
        for name, quantities in self.drawn_for.items():
            if quantities and (work := interval_named(name).work):
                yield work(self.study, quantities)

    def bootstrapped(self, estimand: Estimand, chunks: Chunks) -> Bootstrapped:
        return Bootstrapped(self.study, estimand, chunks, self.drawn_for)

    @cached
    def _wanted(self) -> dict[IntervalName, list[ModelQuantity]]:
        return {name: quantities for name in INTERVALS if (quantities := self._wanting(name))}

    def _wanting(self, name: IntervalName) -> list[ModelQuantity]:
        study = self.study
        shown = study.quantities.shown if name in (study.spec.intervals or ()) else []
        chosen = (index for index, choice in self.choices.items() if choice.interval == name)
        tested = (index for method, indices in self.tested if method == name for index in indices)
        wanting = (study.estimands[index] for index in sorted({*shown, *chosen, *tested}))
        return [each for each in wanting if each.inferable]
