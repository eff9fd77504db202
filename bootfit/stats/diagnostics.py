"""Collinearity and influence."""

from collections.abc import Iterator

import numpy as np

from bootfit.arrays import Floats
from bootfit.results import InfluentialRow, Note
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.study import Study

_HIGH_VIF = 10
_MOST_ROWS = 10
_CLEAR_CORRELATION = 2.0


def inflation_factors(study: Study) -> dict[str, float]:
    """Fox and Monette's (1992) generalized VIF: det(V) · det(V⁻¹) over the term's columns, with V the slopes'
    covariance. An aliased column is left out."""
    fit, first = study.fit, int(study.design.intercept)
    slopes, scale = fit.kept[first:], fit.scale[fit.kept[first:], None]
    root = np.triu(fit.transform[slopes, fit.rank - len(slopes) :] * scale)
    inverse_root = np.asarray(np.linalg.inv(root).T, float)
    own = {term.label: np.isin(slopes, term.columns) for term in study.design.terms}
    return {
        label: np.exp(_log_volume(root[at]) + _log_volume(inverse_root[at])) if at.any() else np.nan
        for label, at in own.items()
    }


def _log_volume(rows: Floats) -> float:
    return float(2 * np.log(np.linalg.svd(rows, compute_uv=False)).sum())


def influential_rows(study: Study) -> list[InfluentialRow]:
    """By Cook's distance. The copies of a counted row are alike, so it is listed once."""
    fit, rows = study.fit, study.design.rows
    distances = np.square(fit.residuals / fit.sigma / (1 - fit.leverage)) * fit.leverage / fit.parameters
    listed = np.flatnonzero((np.diff(rows, prepend=-1) != 0) & (1 - fit.leverage > LOST) & (distances > 0))
    if len(listed) > _MOST_ROWS:
        listed = listed[np.argpartition(-distances[listed], _MOST_ROWS)[:_MOST_ROWS]]
    ordered = listed[np.lexsort([listed, -distances[listed]])]
    return [
        InfluentialRow(row=rows[i] + 1, leverage=fit.leverage[i], cooks_distance=distances[i])
        for i in ordered
    ]


def collinearity_notes(study: Study, factors: dict[str, float]) -> Iterator[Note]:
    for term in study.design.terms:
        columns = np.intersect1d(term.columns, study.fit.kept)
        if len(columns) and factors[term.label] ** (1 / len(columns)) > _HIGH_VIF:
            found = (
                f"The other terms nearly determine {term.label} (VIF {factors[term.label]:.3g}), "
                "so its own effect is uncertain."
            )
            advice = (
                "Predictions are unharmed. Drop a term that overlaps, "
                "or centre those in an interaction or power."
            )
            yield Note(code="collinearity", term=term.label, message=f"{found} {advice}")
        if len(term.columns) == len(columns) == 1 and study.design.intercept:
            yield from _reversed_sign(study, columns[0])


def _reversed_sign(study: Study, column: int) -> Iterator[Note]:
    """A correlation within noise of zero has no sign to reverse."""
    sample, name = study.fit.sample, study.design.names[column]
    x, y = (
        (each - np.average(each, weights=sample.weights)) * sample.root_weights
        for each in (sample.x[:, column], sample.y)
    )
    correlation, estimate = x @ y / np.linalg.norm(x) / np.linalg.norm(y), study.fit.coefficients[column]
    if correlation * estimate < 0 and abs(correlation) * np.sqrt(len(x)) > _CLEAR_CORRELATION:
        found = (
            f"The coefficient of {name} is {'negative' if estimate < 0 else 'positive'}, "
            f"but its correlation with the response is {correlation:.2f}."
        )
        yield Note(
            code="sign_reversed",
            term=name,
            message=f"{found} Read it as the effect with the other terms held fixed.",
        )
