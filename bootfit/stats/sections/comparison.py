"""A smaller model against the job's: does the rest matter, and how far do the shared coefficients move?"""

from dataclasses import replace

import numpy as np
from scipy import special

from bootfit.arrays import Arrays
from bootfit.results import Comparison, Interval, Note, Shift
from bootfit.spec import IntervalName
from bootfit.stats import hypotheses
from bootfit.stats.deletion import Deletion
from bootfit.stats.draws import Chunks, Draws
from bootfit.stats.inference import VALUES, Inference
from bootfit.stats.intervals.method import NO_INTERVAL, Method
from bootfit.stats.intervals.pivots import AdjustedT, Envelope
from bootfit.stats.intervals.quantiles import Percentile
from bootfit.stats.kernels.streams import Words
from bootfit.stats.logistic import LogisticFit
from bootfit.stats.nesting import Nested
from bootfit.stats.recommendation import ENOUGH_DF
from bootfit.stats.schemes.errors import NewErrors
from bootfit.stats.sections.section import Section
from bootfit.stats.stages import COEFFICIENTS, REPLICATES
from bootfit.stats.work import Work

SMALLER = "smaller model"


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
        if isinstance(scheme, NewErrors):  # with X fixed, the smaller fit is a projection of the larger
            targets = replace(targets, loadings=targets.loadings @ (self.fit.q.T @ study.fit.q))
        else:
            scheme = study.scheme_on(self.fit)

        def compute(_first: int, streams: Words) -> Arrays:
            return {VALUES: scheme.refit(streams, targets).values}

        work = Work(
            SMALLER,
            study.key(REPLICATES),
            compute,
            lambda count: count,
            scheme.block,
            scheme.cost,
            len(self.shared),
        )
        return [work] if self.shared else []

    def conclude(self, chunks: Chunks, notes: list[Note]) -> Comparison:
        test, missing = hypotheses.conclude(self.inference, chunks, self.inference.tests[-1])
        notes += missing
        if isinstance(self.study.scheme, NewErrors):
            fixed = (
                f"The {self.study.spec.scheme} scheme holds the predictors fixed, "
                "so the shifts' intervals ignore chance in how they relate."
            )
            notes.append(
                Note(code="fixed_predictors", message=f"{fixed} For an indirect effect, use pairs or block.")
            )
        statistic, p_value = self._classical()
        deletion = Deletion.of(self.fit)
        return Comparison(
            statistic=statistic,
            df=len(self.smaller.values),
            p_value=p_value,
            resampled_p_value=test.p_value,
            method=test.method,
            shifts=[self._shift(chunks, deletion, *place) for place in enumerate(self.shared)],
        )

    def _classical(self) -> tuple[float, float]:
        """`anova`'s F, or its likelihood ratio."""
        larger, df = self.study.fit, len(self.smaller.values)
        if isinstance(larger, LogisticFit) and isinstance(self.fit, LogisticFit):
            ratio = max(self.fit.deviance - larger.deviance, 0)
            return ratio, special.chdtrc(df, ratio)
        statistic = np.square(self.fit.residuals - larger.residuals).sum() / df / larger.sigma**2
        return statistic, special.fdtrc(df, larger.df_residual, statistic)

    def _shift(self, chunks: Chunks, deletion: Deletion, place: int, index: int) -> Shift:
        study, smaller, loadings = self.study, self.targets.estimates[place], self.targets.loadings[place]
        values = chunks.column(REPLICATES, COEFFICIENTS, index) - chunks.column(SMALLER, VALUES, place)
        draws, adjustment = (
            Draws(study.quantities.estimates[index] - smaller, values),
            study.adjustments[index],
        )
        methods: dict[IntervalName, Method] = {"percentile": Percentile(draws)}
        sound = study.inferable[index] and not deletion.rests_on_one(loadings[None])[0]
        if sound and adjustment.df < ENOUGH_DF and not study.ordered:
            changes = study.deletion.changes(study.quantities.loadings[index]) - deletion.changes(loadings)
            jackknife = AdjustedT(draws.estimate, float(changes @ changes), adjustment)
            methods = {"envelope": Envelope(Percentile(draws), jackknife), **methods}
        return Shift(
            term=study.design.names[index],
            smaller=smaller,
            larger=study.quantities.estimates[index],
            estimate=draws.estimate,
            sd=draws.sd if sound else None,
            intervals={
                name: self._interval(method) if sound else NO_INTERVAL for name, method in methods.items()
            },
            recommended=next(iter(methods)),
        )

    def _interval(self, method: Method) -> Interval:
        lower, upper = method.bounds(self.study.spec.level)
        return Interval(lower=lower, upper=upper, mc_error=method.errors(self.study.spec.level))
