"""What a study's intervals and tests need drawn, and the work that draws it."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Arrays, Floats
from bootfit.errors import FitError
from bootfit.spec import DEFAULT_REPLICATES, IntervalName, Spec, Test
from bootfit.stats import calibration, recommendation
from bootfit.stats.autoregressive import GRID, Autoregressive
from bootfit.stats.cached import cached
from bootfit.stats.combinations import uses_wild_weights
from bootfit.stats.fit import ORTHOGONAL
from bootfit.stats.intervals import inverted
from bootfit.stats.kernels.streams import Words
from bootfit.stats.nulls import Null, Permutations, WildDraws, statistics
from bootfit.stats.quantities import Hypothesis
from bootfit.stats.recommendation import Choice
from bootfit.stats.robust import Perturbation
from bootfit.stats.schemes.errors import whole_row_block, wild_weights
from bootfit.stats.stages import COEFFICIENTS, REPLICATES
from bootfit.stats.study import Study
from bootfit.stats.work import Work

CALIBRATION, INVERSION, SKEW, GRID_STAGE = "calibration", "inversion", "skew", "grid"
VALUES, OTHERS, PIVOTS, WALD = "values", "others", "pivots", "wald"
TANGENT_PIVOTS = "tangent_pivots"

_LEAST_PIVOTS = 1000


@dataclass(frozen=True)
class PlannedTest:
    test: Test
    hypothesis: Hypothesis
    null: Null
    stage: str
    source: WildDraws | Permutations | None
    """Its own draws, unless it uses the job's replicates or none."""


@dataclass(frozen=True)
class Inference:
    study: Study

    @cached
    def spec(self) -> Spec:
        """With the defaults that the data chose."""
        study = self.study
        tests = [each.test for each in self.tests]
        wild = uses_wild_weights(study.spec.model_copy(update={"tests": tests, "compare": None}))
        spec = study.spec.model_copy(update={"tests": study.spec.tests and tests[: len(study.spec.tests)]})
        wild_weights = study.wild_weights if wild else None
        block_length = study.block_length if spec.scheme == "block" else None
        return spec.model_copy(update={"wild_weights": wild_weights, "block_length": block_length})

    @cached
    def choices(self) -> dict[int, Choice]:
        """A denominator's interval decides whether its ratio has one, so it goes by the rule alone."""
        study, quantities = self.study, self.study.quantities
        below = {
            index: recommendation.by_rule(study, index)
            for each in quantities.denominators.values()
            for index in each
        }
        return below | {index: recommendation.recommend(study, index) for index in quantities.shown}

    @cached
    def tests(self) -> list[PlannedTest]:
        """The spec's, and last that of `compare`."""
        study, hypotheses = self.study, self.study.quantities.hypotheses
        pairs = zip(study.spec.tests or (), hypotheses, strict=False)
        planned = [self._plan_test(f"test {number}", *pair) for number, pair in enumerate(pairs, 1)]
        if not study.smaller:
            return planned
        # Wild weights for anything else go into the job's spec, and would make this test wild on a rerun.
        others = study.spec.model_copy(update={"tests": [each.test for each in planned], "compare": None})
        test = Test(
            hypothesis=f"the smaller model {study.spec.compare}",
            method="wild" if uses_wild_weights(others) else None,
        )
        return [*planned, self._plan_test("comparison", test, hypotheses[-1])]

    @cached
    def joint(self) -> list[PlannedTest]:
        """The joint tests that use the job's replicates."""
        studentized = (each for each in self.tests if each.test.method == "studentized")
        return [each for each in studentized if len(each.hypothesis.indices) > 1]

    @cached
    def by_skew(self) -> list[int]:
        """The quantities whose envelope holds the bootstrap-t for skewed errors."""
        study = self.study
        own_rows = study.is_a_mean and not (study.clustered or study.strata)
        wanting = self._wanting("envelope") if study.pools_residuals and not own_rows else []
        return [index for index in wanting if study.quantities.loadings[index].any()]

    @cached
    def by_inversion(self) -> list[int]:
        linear = (index for index in self._wanting("inverted") if not self.study.quantities.function(index))
        return [index for index in linear if self.study.robust_errors[index]]

    @property
    def wild_draws(self) -> WildDraws:
        return WildDraws(self.study.fit.units.count, self.study.wild_weights, self._test_draws)

    @cached
    def works(self) -> dict[str, Work]:
        return {work.name: work for work in self._works()}

    def _works(self) -> Iterator[Work]:
        yield self._replicates()
        if self._wanting("calibrated"):
            yield self._calibration()
        if self.by_inversion:
            yield self._inversion()
        if self.by_skew:
            yield self._skew()
        if self.study.autoregressive and self._wanting("grid"):
            yield self._grid(self.study.autoregressive)
        yield from (self._test(each, each.source) for each in self.tests if each.source)

    def _wanting(self, method: IntervalName) -> list[int]:
        shown = self.study.quantities.shown if method in (self.study.spec.intervals or ()) else []
        chosen = (index for index, choice in self.choices.items() if choice.interval == method)
        tested = (
            index for each in self.tests if each.test.method == method for index in each.hypothesis.indices
        )
        return [index for index in sorted({*shown, *chosen, *tested}) if self.study.inferable[index]]

    @property
    def _test_draws(self) -> int:
        replicates = self.study.spec.replicates
        return DEFAULT_REPLICATES if replicates == "auto" else replicates

    def _plan_test(self, stage: str, test: Test, hypothesis: Hypothesis) -> PlannedTest:
        study, fit, rows = self.study, self.study.fit, hypothesis.indices
        test = test.model_copy(update={"method": recommendation.test_method(study, test, hypothesis)})
        null = Null.of(
            fit, study.quantities.loadings[rows], study.quantities.estimates[rows] - hypothesis.values
        )
        if test.method != "permutation":
            return PlannedTest(
                test, hypothesis, null, stage, self.wild_draws if test.method == "wild" else None
            )
        if study.involves_level(rows):
            cause = (
                "Permuting leaves the response's overall level as it is, "
                f"so it cannot test {test.hypothesis}."
            )
            raise FitError(cause, hint="Use method: wild.")
        permutations = Permutations(null.residuals[fit.units.order], fit.units.strata, self._test_draws)
        return PlannedTest(test, hypothesis, null, stage, permutations)

    def _replicates(self) -> Work:
        study, scheme, quantities = self.study, self.study.scheme, self.study.quantities
        enveloped = (index for index in self._wanting("envelope") if quantities.loadings[index].any())
        studentized = bool(self._wanting("studentized") or set(enveloped) - set(self.by_skew))

        def compute(_first: int, streams: Words) -> Arrays:
            refits = scheme.refit(streams, quantities.linear, studentized)
            values, terms = quantities.values(refits.values), len(quantities.terms)
            arrays = {COEFFICIENTS: values[:, :terms], OTHERS: values[:, terms:]}
            return (
                arrays
                if refits.covariances is None
                else arrays | self._pivots(refits.values, refits.covariances)
            )

        if studentized and study.clustered:
            cells = study.fit.units.count * study.fit.rank**2
            study.limits.enforce("max_design_cells", cells, f"Studentizing by cluster needs {cells:,} cells.")
        cost, width = (
            scheme.cost + studentized * scheme.studentizing_cost,
            len(quantities.names) * (1 + studentized * (1 + bool(quantities.functions))),
        )
        return Work(
            REPLICATES, study.key(REPLICATES), compute, lambda count: count, scheme.block, cost, width
        )

    def _pivots(self, linear: Floats, covariances: Floats) -> Arrays:
        quantities, rounding = self.study.quantities, ORTHOGONAL * self.study.scheme_errors

        def cleaned(values: Floats, errors: Floats) -> tuple[Floats, Floats]:
            gaps = values - quantities.estimates
            return np.where(np.abs(gaps) < rounding, 0, gaps), np.where(errors < 10 * rounding, 0, errors)

        gaps, errors = cleaned(quantities.values(linear), quantities.errors(linear, covariances))
        arrays = {PIVOTS: gaps / errors}
        if quantities.functions:
            arrays[TANGENT_PIVOTS] = np.divide(*cleaned(linear, quantities.tangent_errors(covariances)))
        wald = np.empty((len(linear), len(self.joint)))
        for column, each in zip(wald.T, self.joint, strict=True):
            rows, directions = each.hypothesis.indices, each.null.directions
            rotated = np.linalg.solve(quantities.loadings[rows] @ directions.T, gaps[:, rows].T).T
            column[:] = statistics(np.asarray(rotated, float), directions @ covariances @ directions.T)
        return arrays | {WALD: wald}

    def _calibration(self) -> Work:
        study = self.study

        def compute(number: int, stream: Words) -> Arrays:
            return {VALUES: calibration.needed_levels(study, number, stream)[None]}

        cost = 1e6 + calibration.INNER * study.scheme.cost + 20 * study.fit.sample.x.size
        width = len(study.quantities.names)
        return Work(CALIBRATION, study.key(CALIBRATION), compute, lambda _: calibration.OUTER, 1, cost, width)

    def _inversion(self) -> Work:
        study, source = self.study, self.wild_draws
        nulls = (
            Null.of(study.fit, study.quantities.loadings[[j]], study.robust_errors[[j]])
            for j in self.by_inversion
        )
        cells = 2 * len(self.by_inversion) * study.fit.units.count * study.fit.rank
        study.limits.enforce("max_design_cells", cells, f"Inverting the wild test needs {cells:,} cells.")
        pairs = [inverted.perturbations(null) for null in nulls]

        def compute(first: int, streams: Words) -> Arrays:
            weights = source.multipliers(first, streams)
            return {VALUES: np.hstack([inverted.parts(*pair, weights) for pair in pairs])}

        cost, width = 2 * len(pairs) * self._refit_cost(1), inverted.PARTS * len(pairs)
        return Work(
            INVERSION,
            study.key("wild"),
            compute,
            lambda count: source.count if source.exact else count,
            whole_row_block(study.fit),
            cost,
            width,
        )

    def _skew(self) -> Work:
        study, count = self.study, len(self.by_skew)
        draw = study.skew.pivots(study.quantities.loadings[self.by_skew])

        def compute(_first: int, streams: Words) -> Arrays:
            return {VALUES: draw(streams).reshape(len(streams), -1)}

        cost = 2 * (count * self._refit_cost(1) if study.clustered else self._refit_cost(count))
        return Work(SKEW, study.key(SKEW), compute, _pivot_count, whole_row_block(study.fit), cost, 2 * count)

    def _grid(self, series: Autoregressive) -> Work:
        study, rows = self.study, len(series.linked)

        def compute(_first: int, streams: Words) -> Arrays:
            return {VALUES: series.pivots(wild_weights(streams, "rademacher", rows))}

        block, cost = whole_row_block(study.fit), 4 * len(GRID) * self._refit_cost(1)
        return Work(GRID_STAGE, study.key(GRID_STAGE), compute, _pivot_count, block, cost, len(GRID))

    def _test(self, planned: PlannedTest, source: WildDraws | Permutations) -> Work:
        """Every wild test and the inverted interval share one stream, so that they agree draw for draw."""
        fit, null = self.study.fit, planned.null
        wild = isinstance(source, WildDraws)
        perturbation = (
            null.wild(null.residuals) if wild else Perturbation(fit, np.ones(len(fit.q)), null.directions)
        )

        def compute(first: int, streams: Words) -> Arrays:
            return {VALUES: null.drawn(perturbation, source.multipliers(first, streams))[:, None]}

        key, cost = self.study.key(str(planned.test.method)), self._refit_cost(len(null.gaps))
        return Work(planned.stage, key, compute, lambda _: source.count, whole_row_block(fit), cost, 1)

    def _refit_cost(self, directions: int) -> float:
        return self.study.fit.units.count * (3 + self.study.fit.rank / 5 + directions * (1 + directions / 10))


def _pivot_count(replicates: int) -> int:
    """A sixth as many, which keeps the recommended interval cheap beside the replicates."""
    return max(replicates // 6, min(replicates, _LEAST_PIVOTS))
