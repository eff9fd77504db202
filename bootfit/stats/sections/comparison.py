"""A smaller model against the job's: does the rest matter, and how far do the shared coefficients move?"""

from dataclasses import replace

import numpy as np
from scipy import special

from bootfit.arrays import Arrays, Floats
from bootfit.results import Comparison, Interval, Note, Shift
from bootfit.spec import IntervalName
from bootfit.stats import hypotheses
from bootfit.stats.adjustment import Adjustment, cosines
from bootfit.stats.cached import cached
from bootfit.stats.deletion import Deletion
from bootfit.stats.draws import Chunks, Draws
from bootfit.stats.inference import VALUES, Inference
from bootfit.stats.intervals.method import NO_INTERVAL, Method, Unavailable
from bootfit.stats.intervals.pivots import AdjustedT, Envelope
from bootfit.stats.intervals.quantiles import PLAIN, Percentile, bca
from bootfit.stats.kernels.streams import Words
from bootfit.stats.logistic import LogisticFit
from bootfit.stats.nesting import Nested
from bootfit.stats.schemes.block import Block, block_length
from bootfit.stats.schemes.errors import NewErrors
from bootfit.stats.sections.section import Section
from bootfit.stats.stages import COEFFICIENTS, REPLICATES
from bootfit.stats.work import Work

SMALLER, LARGER = "smaller model", "larger"
_OFFERED: tuple[IntervalName, ...] = (*PLAIN, "bca", "jackknife", "envelope")


class Comparing(Section):
    field = "comparison"

    def __init__(self, inference: Inference, smaller: Nested) -> None:
        super().__init__(inference)
        self.smaller, self.fit = smaller, smaller.fit
        places = {self.study.design.names[j]: j for j in self.study.fit.kept}
        own = [j for j in self.fit.kept if smaller.design.names[j] in places]
        self.shared = [places[smaller.design.names[j]] for j in own]
        self.targets = self.fit.targets(np.eye(len(smaller.design.names))[own])

    def works(self) -> list[Work]:
        """It draws from the replicates' own streams, so both models see the same resamples."""
        study, scheme, targets = self.study, self.study.scheme, self.targets
        if self._blocks:
            scheme = self._blocks[0]
        elif isinstance(scheme, NewErrors):  # with X fixed, the smaller fit is a projection of the larger
            targets = replace(targets, loadings=targets.loadings @ (self.fit.q.T @ study.fit.q))
        else:
            scheme = study.scheme_on(self.fit)
        own = study.fit.targets(np.eye(len(study.design.names))[self.shared])

        def compute(_first: int, streams: Words) -> Arrays:
            larger = {LARGER: self._blocks[1].refit(streams, own).values} if self._blocks else {}
            return {VALUES: scheme.refit(streams, targets).values, **larger}

        work = Work(
            SMALLER,
            study.key(REPLICATES),
            compute,
            lambda count: count,
            scheme.block,
            scheme.cost * (1 + bool(self._blocks)),
            len(self.shared) * (1 + bool(self._blocks)),
        )
        return [work] if self.shared else []

    @cached
    def _blocks(self) -> tuple[Block, Block] | None:
        """For the smaller and the larger model. A series' default scheme holds the predictors fixed, but a
        shift varies mostly with how they relate.
        """
        if self.study.spec.scheme != "sieve":
            return None
        length = max(block_length(each.residuals, "circular") for each in (self.fit, self.study.fit))
        return Block(self.fit, "circular", round(length)), Block(self.study.fit, "circular", round(length))

    def conclude(self, chunks: Chunks, notes: list[Note]) -> Comparison:
        test, missing = hypotheses.conclude(self.inference, chunks, self.inference.tests[-1])
        notes += missing
        if isinstance(self.study.scheme, NewErrors) and not self._blocks:
            fixed = (
                f"The {self.study.spec.scheme} scheme holds the predictors fixed, "
                "so the shifts' SDs and percentile intervals ignore chance in how they relate."
            )
            notes.append(
                Note(code="fixed_predictors", message=f"{fixed} For an indirect effect, use scheme: pairs.")
            )
        if lacking := [name for name in self.study.spec.intervals or () if name not in _OFFERED]:
            message = f"A shift has no {' or '.join(lacking)} interval. It can have: {', '.join(_OFFERED)}."
            notes.append(Note(code="no_interval", message=message))
        statistic, p_value = self._classical()
        deletion = Deletion.of(self.fit)
        return Comparison(
            statistic=statistic,
            df=len(self.smaller.values),
            p_value=p_value,
            resampled_p_value=test.p_value,
            p_value_is_bound=test.p_value_is_bound,
            method=test.method,
            shifts=[self._shift(chunks, deletion, notes, *place) for place in enumerate(self.shared)],
        )

    def _classical(self) -> tuple[float, float]:
        """`anova`'s F, or its likelihood ratio."""
        larger, df = self.study.fit, len(self.smaller.values)
        if isinstance(larger, LogisticFit) and isinstance(self.fit, LogisticFit):
            ratio = max(self.fit.deviance - larger.deviance, 0)
            return ratio, special.chdtrc(df, ratio)
        statistic = np.square(self.fit.residuals - larger.residuals).sum() / df / larger.sigma**2
        return statistic, special.fdtrc(df, larger.df_residual, statistic)

    def _shift(self, chunks: Chunks, deletion: Deletion, notes: list[Note], place: int, index: int) -> Shift:
        study, smaller, loadings = self.study, self.targets.estimates[place], self.targets.loadings[place]
        larger = (SMALLER, LARGER, place) if self._blocks else (REPLICATES, COEFFICIENTS, index)
        values = chunks.column(*larger) - chunks.column(SMALLER, VALUES, place)
        draws, term = Draws(study.quantities.estimates[index] - smaller, values), study.design.names[index]
        changes = study.deletion.changes(study.quantities.loadings[index]) - deletion.changes(loadings)
        sound = study.inferable[index] and not deletion.rests_on_one(loadings[None])[0]
        asked = study.spec.intervals or []
        default: IntervalName = "jackknife" if study.splits_groups else "envelope"
        recommended = next((name for name in asked if name in _OFFERED), default)
        intervals = dict.fromkeys([recommended, *asked, "percentile"], NO_INTERVAL)
        for name in (name for name in intervals if sound and name in _OFFERED):
            try:
                method, level = self._method(name, draws, changes, study.adjustments[index]), study.spec.level
                lower, upper = method.bounds(level)
                intervals[name] = Interval(lower=lower, upper=upper, mc_error=method.errors(level))
            except Unavailable as reason:
                message = f"The shift of {term} has no {name} interval: {reason}."
                notes.append(Note(code="no_interval", term=term, message=message))
        return Shift(
            term=term,
            smaller=smaller,
            larger=study.quantities.estimates[index],
            estimate=draws.estimate,
            sd=draws.sd if sound else None,
            intervals=intervals,
            recommended=recommended,
        )

    def _method(self, name: IntervalName, draws: Draws, changes: Floats, adjustment: Adjustment) -> Method:
        """The larger model's adjustment stands in for the shift's own."""
        if name in PLAIN:
            return PLAIN[name](draws)
        if name == "bca":
            return bca(draws, changes, self.study.fit.units)
        if self.study.ordered:
            changes = cosines(changes)
            adjustment = Adjustment(len(changes), 1.0)
        by_t = AdjustedT(draws.estimate, float(np.square(adjustment.centred(changes)).sum()), adjustment)
        return by_t if name == "jackknife" else Envelope(Percentile(draws), by_t)
