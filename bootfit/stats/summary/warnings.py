"""Notes on a whole job that should not be trusted as it stands. Each says what to do."""

import math
from collections.abc import Iterator, Sequence

import numpy as np

from bootfit.contract.results import FitStatistics, Note
from bootfit.contract.spec import Spec
from bootfit.errors import FitError
from bootfit.formula import panels
from bootfit.stats.capabilities import Capability
from bootfit.stats.intervals.method import interval_named
from bootfit.stats.listing import Listing
from bootfit.stats.models.autoregressive import lag_columns
from bootfit.stats.models.diagnostics import terms_by_column
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.small_groups import SmallGroups
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.remarks import listed
from bootfit.stats.resampling.series import lag_one
from bootfit.stats.resampling.variance import deciding_units, skewness_of_sum
from bootfit.stats.study import Study
from bootfit.stats.summary import advice, row_order
from bootfit.stats.testing.methods import procedure_named
from bootfit.stats.variance.heteroskedasticity import Spread
from bootfit.stats.variance.tail import MATERIAL, clear_skewness

_MOST_UNCONVERGED = 0.02
_FEW_CLUSTERS = 20
_DRAWS_A_TAIL = 10
_CORRELATED = 0.3
_SHORT, _SHORT_FOR_BLOCKS = 12, 30
"""In independent rows. Blocks need more, since each cut between two loses some of the dependence."""
_NEAR_UNIT_ROOT = 25
"""Rows times 1 less the persistence."""
_FEW_FOR_SKEW, _SEVERE = 30, 0.25
_LONG_TAIL, _SKEWED_FIT, _FEW_FOR_A_TAIL = 0.7, 0.1, 50
_WIDE_OFFSET = 10
_SOME_EVIDENCE = 1.0
_FEW_IN_A_TAIL = 5
_SHRUNK = 0.95
LACKS_ITS_TAIL = (
    "A sample often lacks such a tail's largest values, so even the recommended interval may fall short."
)


def job_warnings(listing: Listing, replicates: int, unconverged: int) -> Iterator[Note]:
    if unconverged:
        found = f"The fit did not converge in {unconverged:,} of {replicates:,} resamples"
        remedy = "A few rows may dwarf the rest: take logs of long-tailed terms, or merge rare levels."
        if unconverged > max(_MOST_UNCONVERGED * replicates, 1):
            raise FitError(
                f"{found}, and leaving out over {_MOST_UNCONVERGED:.0%} would bias the intervals.",
                hint=remedy,
            )
        yield Note(code="not_converged", message=f"{found}, which do not count. {remedy}")
    level = listing.spec.level
    needed = math.ceil(2 * _DRAWS_A_TAIL / (1 - level) - 1e-6)
    if replicates < needed and not listing.resampling.supplied:
        few = f"{replicates:,} replicates are too few for a {100 * level:g}% interval."
        yield Note(code="few_replicates", message=f"{few} Use at least {needed:,}, or auto.")
    if not listing.studies:
        yield from _sampling(listing.spec, listing.resampling.fit, None)


def model_warnings(study: Study, shown: Sequence[Quantity]) -> Iterator[Note]:
    """`shown` are its quantities that the result shows."""
    fit = study.fit
    yield from _sampling(study.spec, fit, study.small_groups)
    yield from _methods(study)
    yield from _response(study)
    yield from panels.notes(study.spec, study.design)
    if not fit.residuals.any():
        exact = (
            "The model fits every row exactly, so intervals have no width, "
            "and the likelihood no finite value."
        )
        yield Note(code="perfect_fit", message=f"{exact} Check that no predictor is made from the response.")
    elif not (study.with_rows.sampling.clustered or study.spec.replicate_weights or study.estimator.outcomes):
        yield from _series(study) if study.is_a_series else _order_of_rows(study.with_rows)
        yield from _persistent_response(study)
    if fit.quantile:
        yield from _quantile(study, shown, fit.quantile)
    elif not study.has_plain_trials:
        yield from _skewed(study, shown)


def _quantile(study: Study, shown: Sequence[Quantity], quantile: float) -> Iterator[Note]:
    if study.fit.is_tied:
        message = (
            f"Many values of {study.design.response_name} tie at the fitted quantile, so the estimates "
            "move in steps, and an SD may be 0. The recommended interval allows for that."
        )
        yield Note(code="tied_response", message=message)
    # A cluster's rows may all lie in the tail, or only a few of them, so this errs towards a note.
    rows_a_unit = np.sqrt(len(study.design.rows) / study.sampling.count)
    odds = min(quantile, 1 - quantile) / max(quantile, 1 - quantile)
    variances = study.coefficients.variances
    if names := [row.name for row in shown if variances[row.index].df * rows_a_unit * odds < _FEW_IN_A_TAIL]:
        nearer = "" if quantile == 0.5 else ", and so would a quantile nearer the median"
        message = (
            f"Few of the rows that decide {_in_model(study, names)} lie beyond the quantile, so the "
            f"intervals may be too narrow. More rows would help{nearer}."
        )
        yield Note(code="thin_tail", message=message)


def _sampling(spec: Spec, fit: Fit, groups: SmallGroups | None) -> Iterator[Note]:
    if fit.groupings:
        fit = min(fit.groupings, key=lambda way: way.informative_units)
    count, strata = fit.informative_units, fit.sampling.strata
    unit = "cluster" if fit.sampling.clustered else "row"
    if fit.sampling.clustered and count < _FEW_CLUSTERS:
        which = " that inform the estimates" * (count < fit.sampling.count)
        so = (
            " in one way, so the SD is rough"
            if spec.is_two_way
            else ", so the SD is rough and the percentile interval narrow"
        )
        few = f"There are only {count} clusters{which}{so}."
        yield Note(
            code="few_clusters",
            message=f"{few} {advice.for_a_rough_sd(spec)}",
        )
    if strata and (lonely := int((strata.sizes == 1).sum())):
        found = (
            f"{lonely:,} strata of {spec.strata} have" if lonely > 1 else f"A stratum of {spec.strata} has"
        )
        message = (
            f"{found} only one {unit}, which shows no spread within it. It is compared with the grand mean "
            "instead, which errs wide. Merge it with a similar stratum."
        )
        yield Note(code="lonely_stratum", message=message)
    if (
        strata
        and spec.scheme == "pairs"
        and not groups
        and (share := np.sqrt(strata.df / len(strata.codes))) < _SHRUNK
    ):
        message = (
            f"In strata this small, pairs gives an SD and a percentile interval about {1 - share:.0%} "
            f"too small, unlike scheme: rescaled. {advice.for_a_rough_sd(spec)}"
        )
        yield Note(code="small_strata", message=message)


def _response(study: Study) -> Iterator[Note]:
    design, formula = study.design, study.design.model.formula
    yield from study.estimator.notes(study.fit, design)
    is_exposure = (
        design.offset is not None and design.offset.min() >= 0 and np.ptp(design.offset) > _WIDE_OFFSET
    )
    logged = any("log" in label.lower() for label in formula.offsets)
    if study.estimator.link.ratio == "rate_ratio" and is_exposure and not logged:
        message = "An offset is on the scale of the log. If it is an exposure, write offset(log(exposure))."
        yield Note(code="offset_scale", message=message)


def missing_figures(fit: FitStatistics, study: Study) -> Iterator[Note]:
    if study.fit.likelihood and study.fit.likelihood.family.shape and fit.theta is None:
        message = (
            "The counts vary no more than a Poisson's, so theta is infinite and this is the Poisson fit."
        )
        yield Note(code="no_overdispersion", message=message)
    if fit.aic is None and study.fit.likelihood and study.fit.residuals.any():
        yield Note(
            code="no_likelihood", message="The counts are not whole, so they have no likelihood or AIC."
        )


def _methods(study: Study) -> Iterator[Note]:
    spec, groups, unit = study.spec, study.small_groups, "cluster" if study.sampling.clustered else "row"
    if groups and study.splits_groups:
        message = (
            f"The levels of {groups.label} span few {unit}s each, and resampling splits them. So the SD and "
            f"the percentile interval may be off by up to a third. {advice.for_a_rough_sd(spec)}"
        )
        yield Note(code="small_groups", message=message)
    methods = [interval_named(name).needs for name in spec.intervals or ()]
    methods += [procedure_named(test.method).needs for test in spec.tests or () if test.method]
    by_likelihood = any(Capability.LIKELIHOOD in needs for needs in methods)
    if by_likelihood and (study.design.trials is not None or not study.offers(Capability.BINARY)):
        dispersion = study.fit.residuals @ study.fit.residuals / study.fit.df_residual
        message = (
            f"The likelihood takes the model's variance, but residuals show {dispersion:.3g} times that. "
            "Unless that is near 1, leave the choice of interval and test to bootfit."
        )
        yield Note(code="model_variance", message=message)
    if spec.weights and by_likelihood:
        message = (
            f"The likelihood takes each row for as many independent trials as {spec.weights} gives. "
            "If those are sampling weights, rely on the jackknife instead."
        )
        yield Note(code="weights_as_trials", message=message)


def _persistent_response(study: Study) -> Iterator[Note]:
    persistence = study.fit.coefficients[lag_columns(study.design)].sum()
    if persistence > 0.7 and len(study.design.rows) * (1 - persistence) < _NEAR_UNIT_ROOT:
        but = ", but for a grid interval," * bool(study.autoregressive)
        message = (
            f"The response is close to a random walk (its lags add up to {persistence:.2f}), so the "
            f"estimates are biased and the intervals{but} may be too narrow. "
            "Model the changes from row to row, or get a longer series."
        )
        yield Note(code="near_unit_root", message=message)


def _order_of_rows(study: Study) -> Iterator[Note]:
    """Copies of a counted row are neighbours, so only the first is taken. A row's trials have no order."""
    if study.design.model.formula.counts_events and study.design.trials is None:
        return
    design, order_by = study.design, study.spec.order_by
    firsts = np.diff(design.rows, prepend=-1) != 0
    residuals = study.fit.residuals[firsts]
    if not row_order.is_correlated(residuals):
        return
    if not order_by:
        numbers = (value for value in design.variables.values() if not value.coded)
        # The first column of a polynomial stands for the rest.
        predictors = [value.data.reshape(len(firsts), -1)[firsts, 0].astype(float) for value in numbers]
        if row_order.is_only_sorted(residuals, design.response[firsts], predictors):
            return
    order = f"the order of {order_by}" if order_by else "the file's order"
    found = (
        f"Neighbouring residuals are correlated in {order} ({lag_one(residuals - residuals.mean()):.2f}), "
        "but the intervals take rows as independent."
    )
    yield Note(code="autocorrelation", message=f"{found} {advice.for_dependence(study)}")


def _series(study: Study) -> Iterator[Note]:
    residuals = study.fit.residuals
    rows, correlation = len(residuals), lag_one(residuals)
    shortest = _SHORT_FOR_BLOCKS if study.spec.scheme == "block" and correlation > _CORRELATED else _SHORT
    if (independent := rows * (1 - correlation) / (1 + correlation)) < shortest:
        found = (
            f"The residuals are so persistent ({correlation:.2f}) that "
            f"{rows:,} rows are worth about {independent:.0f}"
        )
        remedy = "Get a longer series" + ", or model the changes from row to row" * (
            not advice.is_binary(study)
        )
        yield Note(code="persistent_series", message=f"{found}, and intervals may be too narrow. {remedy}.")
    if study.spec.scheme == "sieve" and study.geometry.clear_spread.features:
        found = "The residuals' spread changes with the predictors, which the sieve takes to be even."
        remedy = (
            "a log of the response, or weights"
            if advice.can_be_logged(study)
            else "weights, or scheme: block"
        )
        yield Note(code="uneven_series", message=f"{found} Intervals may be a little narrow: try {remedy}.")


def _skewed(study: Study, shown: Sequence[Quantity]) -> Iterator[Note]:
    """One note, for the quantities that a long tail may still mislead."""
    long_tail = _has_a_long_tail(study)
    names = [row.name for row in shown if not row.flaw and _misled_by_tail(row, long_tail)]
    if names:
        found = (
            f"The errors are skewed, and a few {study.coefficients.resampling.sampled_unit}s decide "
            f"{_in_model(study, names)}. {LACKS_ITS_TAIL}"
        )
        yield Note(code="skewed_errors", message=f"{found} {advice.for_skew(study.with_rows)}")


def _in_model(study: Study, names: Sequence[str]) -> str:
    """The model is named before the note, which other models may then share."""
    return listed([name.removeprefix(study.qualified("")) for name in names], terms_by_column(study.design))


def _has_a_long_tail(study: Study) -> bool:
    """As with prices and sizes: a positive, skewed response that follows a skewed predictor and fans out."""
    response, fitted = study.design.response, study.fit.fitted
    if not study.offers(Capability.ADDITIVE_ERRORS) or response.min() < 0 or advice.is_binary(study):
        return False
    graded = any(not variable.coded for variable in study.design.variables.values())
    follows = skewness_of_sum(fitted - fitted.mean()) * np.sqrt(len(fitted)) > _SKEWED_FIT
    skewed = clear_skewness(response - response.mean()) > _LONG_TAIL
    by_row = study.geometry.resampling.sampling.is_independent and not study.sampling.clustered
    return graded and follows and skewed and by_row and bool(Spread.of(study.fit, _SOME_EVIDENCE).features)


def _misled_by_tail(quantity: Quantity, long_tail: bool) -> bool:
    """It goes by the skew that reaches the estimate and the units that decide it, not by the table's size."""
    if abs(quantity.tail.skewness) > (2 * MATERIAL if quantity.variance.df < _FEW_FOR_SKEW else _SEVERE):
        return True
    return long_tail and deciding_units(quantity.components()) < _FEW_FOR_A_TAIL
