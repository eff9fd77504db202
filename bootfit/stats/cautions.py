"""Notes on a whole job that should not be trusted as it stands. Each says what to do."""

import math
from collections.abc import Iterator

import numpy as np

from bootfit.results import Note
from bootfit.stats.inference import Inference
from bootfit.stats.series import lag_one
from bootfit.stats.study import Study

_FEW_CLUSTERS = 20
_DRAWS_A_TAIL = 10
_CORRELATED, _SIGNIFICANT = 0.3, 3.0
_SHORT, _SHORT_FOR_BLOCKS = 12, 30
"""In independent rows. Blocks need more, since each cut between two loses some of the dependence."""
_SKEW_RESOLVED_DF = 30


def cautions(inference: Inference, replicates: int) -> Iterator[Note]:
    study, fit = inference.study, inference.study.fit
    if replicates < (needed := math.ceil(2 * _DRAWS_A_TAIL / (1 - study.spec.level) - 1e-6)):
        few = f"{replicates:,} replicates are too few for a {100 * study.spec.level:g}% interval."
        yield Note(code="few_replicates", message=f"{few} Use at least {needed:,}, or auto.")
    if study.clustered and fit.units.count < _FEW_CLUSTERS:
        few = (
            f"There are only {fit.units.count} clusters, "
            "so the SD is rough and the percentile interval too narrow."
        )
        yield Note(code="few_clusters", message=f"{few} Rely on the jackknife interval or a wild test.")
    if not fit.residuals.any():
        exact = (
            "The model fits every row exactly, so intervals have no width, "
            "and the likelihood no finite value."
        )
        yield Note(code="perfect_fit", message=f"{exact} Check that no predictor is made from the response.")
    elif not study.clustered:
        yield from _series(study) if study.ordered else _order_of_rows(study)
    yield from _skewed(inference)


def _order_of_rows(study: Study) -> Iterator[Note]:
    """Copies of a counted row are neighbours, so only the first is taken."""
    residuals = study.fit.residuals[np.diff(study.design.rows, prepend=-1) != 0]
    correlation = lag_one(residuals - residuals.mean())
    if correlation > max(_CORRELATED, _SIGNIFICANT / np.sqrt(len(residuals))):
        order = f"the order of {study.spec.order_by}" if study.spec.order_by else "the file's order"
        found = (
            f"Neighbouring residuals are correlated in {order} ({correlation:.2f}), "
            "but the intervals take rows as independent."
        )
        advice = (
            "For a series, set order_by or scheme: block; for groups, "
            "set cluster. Rows sorted by the response are harmless."
        )
        yield Note(code="autocorrelation", message=f"{found} {advice}")


def _series(study: Study) -> Iterator[Note]:
    residuals = study.fit.residuals
    rows, correlation = len(residuals), lag_one(residuals)
    shortest = _SHORT_FOR_BLOCKS if study.spec.scheme == "block" and correlation > _CORRELATED else _SHORT
    if (independent := rows * (1 - correlation) / (1 + correlation)) < shortest:
        found = (
            f"The residuals are so persistent ({correlation:.2f}) that "
            f"{rows:,} rows are worth about {independent:.0f}"
        )
        advice = "Model the changes from row to row, add a lag of the response, or get a longer series."
        yield Note(code="persistent_series", message=f"{found}, and intervals may be too narrow. {advice}")
    if study.spec.scheme == "sieve" and study.clear_spread.features:
        found = "The residuals' spread changes with the predictors, which the sieve takes to be even."
        yield Note(
            code="uneven_series", message=f"{found} Intervals may be a little narrow: try a log, or weights."
        )


def _skewed(inference: Inference) -> Iterator[Note]:
    study = inference.study
    few = (index for index in study.quantities.shown if study.adjustments[index].df < _SKEW_RESOLVED_DF)
    if not study.pools_residuals:
        return
    names = [
        study.quantities.names[index]
        for index in few
        if study.skew.distorts(study.quantities.loadings[index])
    ]
    if names:
        found = (
            f"The errors are skewed, and few rows decide {', '.join(names):.200}: "
            "even the envelope may fall short."
        )
        yield Note(code="skewed_errors", message=f"{found} A log of the response often removes the skew.")
