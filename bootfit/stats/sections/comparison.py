"""A smaller model against the job's: does the rest matter, and how far do the shared coefficients move?"""

from dataclasses import replace

import numpy as np

from bootfit.arrays import Arrays
from bootfit.contract.results import Comparison, Note, Shift
from bootfit.contract.spec import IntervalName
from bootfit.formula import Expression
from bootfit.stats.cached import cached
from bootfit.stats.capabilities import Capability
from bootfit.stats.intervals.limits import NO_INTERVAL, find_interval
from bootfit.stats.intervals.method import INTERVALS, interval_named, needs_smoothness, refuses_none
from bootfit.stats.intervals.planning import IntervalPlan
from bootfit.stats.intervals.recommend import by_rule
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.refitter import Refitter
from bootfit.stats.names import LARGER, REPLICATES, SMALLER, VALUES
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.resampling.block import Block, block_length
from bootfit.stats.resampling.chunks import Chunks
from bootfit.stats.resampling.scheme import Errors
from bootfit.stats.resampling.work import Work, one_a_replicate
from bootfit.stats.sections.section import Section
from bootfit.stats.statistics.coefficients import Coefficients
from bootfit.stats.statistics.statistic import Input
from bootfit.stats.testing.hypotheses import PlannedTest, Tested
from bootfit.stats.testing.methods import conclude_test
from bootfit.stats.testing.nested import Nested


class Comparing(Section):
    field = "comparison"

    def __init__(self, intervals: IntervalPlan, smaller: Nested, test: PlannedTest) -> None:
        super().__init__(intervals.listing.studies[""])
        self.intervals, self.smaller, self.fit, self.test = intervals, smaller, smaller.fit, test
        places = {self.study.design.names[j]: j for j in self.study.fit.kept}
        self.columns = [j for j in self.fit.kept if smaller.design.names[j] in places]
        self.shared = [places[smaller.design.names[j]] for j in self.columns]
        self.targets = self.fit.targets(np.eye(len(smaller.design.names))[self.columns])
        self._coefficients = Coefficients(replace(self.study.geometry, fit=self.fit), smooth=True)

    def works(self) -> list[Work]:
        """It draws from the replicates' own streams, so both models see the same resamples."""
        study, refitter, targets = self.study, self.study.refitter, self.targets
        if self._blocks:
            refitter = self._blocks[0]
        elif isinstance(study.scheme, Errors):  # with X fixed, the smaller fit is a projection of the larger
            targets = replace(targets, loadings=targets.loadings @ (self.fit.q.T @ study.fit.q))
        else:
            refitter = self._coefficients.refitter()
        larger_targets = study.fit.targets(np.eye(len(study.design.names))[self.shared])

        def compute(_first: int, streams: Words) -> Arrays:
            larger = {LARGER: self._blocks[1].refit(streams, larger_targets).values} if self._blocks else {}
            return {VALUES: refitter.refit(streams, targets).values, **larger}

        work = Work(
            SMALLER,
            study.key(REPLICATES),
            compute,
            one_a_replicate,
            refitter.block,
            refitter.cost * (1 + bool(self._blocks)),
            len(self.shared) * (1 + bool(self._blocks)),
        )
        return [work] if self.shared else []

    @cached
    def _blocks(self) -> tuple[Refitter, Refitter] | None:
        """For the smaller and the larger model. A series' default scheme holds the predictors fixed, but a
        shift varies mostly with how they relate.
        """
        if not (self.study.is_a_series and isinstance(self.study.scheme, Errors)):
            return None
        length = max(block_length(fit.residuals, "circular") for fit in (self.fit, self.study.fit))
        smaller, larger = (
            fit.refitter(Block(fit, "circular", round(length))) for fit in (self.fit, self.study.fit)
        )
        return smaller, larger

    def conclude(self, chunks: Chunks, notes: list[Note]) -> Comparison:
        test, missing = conclude_test(Tested(self.test, self.intervals, chunks))
        notes += missing
        if isinstance(self.study.scheme, Errors) and not self._blocks:
            fixed = (
                f"The {self.study.spec.scheme} scheme holds the predictors fixed, "
                "so the shifts' SDs and percentile intervals ignore chance in how they relate."
            )
            notes.append(
                Note(code="fixed_predictors", message=f"{fixed} For an indirect effect, use scheme: pairs.")
            )
        if lacking := [name for name in self.study.spec.intervals or () if name not in self._offered]:
            message = (
                f"A shift has no {' or '.join(lacking)} interval. It can have: {', '.join(self._offered)}."
            )
            notes.append(Note(code="no_interval", message=message))
        statistic, p_value = self.study.fit.test_against(self.fit, len(self.smaller.values))
        return Comparison(
            statistic=statistic,
            df=len(self.smaller.values),
            p_value=p_value,
            resampled_p_value=test.p_value,
            p_value_is_bound=test.p_value_is_bound,
            method=test.method,
            shifts=[self._shift(place, chunks, notes) for place in range(len(self.shared))],
        )

    @cached
    def _offered(self) -> list[IntervalName]:
        general = (
            name for name in INTERVALS if interval_named(name).refuses in (refuses_none, needs_smoothness)
        )
        return [name for name in general if Capability.CHECK_LOSS not in interval_named(name).needs]

    def _shift(self, place: int, chunks: Chunks, notes: list[Note]) -> Shift:
        larger = self.intervals.listing.terms[""][self.shared[place]]
        smaller = Input(self._coefficients, self.columns[place])
        difference = Expression.weighted_sum({"larger": 1, "smaller": -1}, self.study.limits)
        shift = Quantity(larger.name, difference, [*larger.inputs, smaller])
        drawn = chunks.column(SMALLER, LARGER, place) if self._blocks else chunks.replicates(larger)
        subject = self.intervals.bootstrapped(shift, chunks, drawn - chunks.column(SMALLER, VALUES, place))
        asked, sound = self.study.spec.intervals or [], shift.flaw != "rests_on_one"
        recommended = next((name for name in asked if name in self._offered), self._default(shift))
        intervals = dict.fromkeys([recommended, *asked, "percentile"], NO_INTERVAL)
        for name in (name for name in intervals if sound and name in self._offered):
            found = find_interval(subject, name)
            intervals[name] = found.interval
            if found.missing:
                message = f"The shift of {shift.name} has no {name} interval: {found.missing}."
                notes.append(Note(code="no_interval", term=shift.name, message=message))
        return Shift(
            term=shift.name,
            smaller=smaller.estimate,
            larger=larger.estimate,
            estimate=shift.estimate,
            sd=subject.draws.spread if sound else None,
            intervals=intervals,
            recommended=recommended,
        )

    def _default(self, shift: Quantity) -> IntervalName:
        """Replicates that hold the predictors fixed, or split small groups, cannot show a shift's noise."""
        if self.study.splits_groups or (isinstance(self.study.scheme, Errors) and not self._blocks):
            return "jackknife"
        chosen = by_rule(self.intervals.listing, shift).interval
        return chosen if chosen in self._offered else "stretched"
