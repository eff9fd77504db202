"""Collinearity and influence."""

from collections import Counter
from collections.abc import Iterator, Sequence

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.contract.results import InfluentialRow
from bootfit.formula import Design, Term
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.models.fit import Fit
from bootfit.stats.remarks import Remark

_HIGH_VIF = 10
_MOST_ROWS = 10
_CLEAR_SIGN = 2.0


def inflation_factors(design: Design, fit: Fit, terms: Sequence[Term]) -> dict[str, float]:
    """Give Fox and Monette's (1992) generalized VIF of a term against the others: det(V) · det(V⁻¹) over its
    columns, with V the slopes' covariance. An aliased column is left out."""
    inverse = _inverse_triangle(fit)
    slopes, coordinates = _centred(design, fit, inverse)
    wanted = np.isin(slopes, [column for term in terms for column in term.columns])
    if design.intercept and wanted.all():
        triangle, root = coordinates, inverse[1:, 1:]
    else:
        triangle = np.asarray(np.linalg.qr(coordinates[:, wanted], mode="r"))
        root = np.asarray(np.linalg.inv(triangle), float)

    def factor(inside: Bools) -> float:
        fewer = (
            inside if 2 * inside.sum() <= len(inside) else ~inside
        )  # the others' factor against a term is the same
        return np.exp(_log_volume(root[fewer]) + _log_volume(triangle.T[fewer])) if inside.any() else np.nan

    return {term.label: factor(np.isin(slopes[wanted], term.columns)) for term in terms}


def _inverse_triangle(fit: Fit) -> Floats:
    """Give R⁻¹ in X / scale = QR, for the kept columns and past the directions of any absorbed dummies."""
    return np.triu(fit.transform[fit.kept, fit.rank - len(fit.kept) :] * fit.scale[fit.kept, None])


def _centred(design: Design, fit: Fit, inverse: Floats) -> tuple[Ints, Floats]:
    """Give the slopes' columns in Q's coordinates, less the constant if the model holds one in any form.

    A full set of dummies holds one, and then loses its first column, as it would to an intercept.
    """
    kept, coordinates = fit.kept, np.asarray(np.linalg.inv(inverse), float)
    if design.intercept:
        return kept[1:], coordinates[1:, 1:]
    constant = fit.root_weights @ fit.q[:, fit.rank - len(kept) :] / np.linalg.norm(fit.root_weights)
    if 1 - constant @ constant > LOST:
        return kept, coordinates
    recipe = np.abs(inverse @ constant)
    others = np.arange(len(kept)) != np.argmax(recipe > 1e-6 * recipe.max())
    return kept[others], (coordinates - np.outer(constant, constant @ coordinates))[:, others]


def _log_volume(rows: Floats) -> float:
    return float(2 * np.log(np.linalg.svd(rows, compute_uv=False)).sum())


def influential_rows(design: Design, fit: Fit) -> list[InfluentialRow]:
    """Rank by Cook's distance. The copies of a counted row are alike, so it is listed once."""
    rows = design.rows
    distances = np.square(fit.residuals / fit.sigma / (1 - fit.leverage)) * fit.leverage / fit.parameters
    listed = np.flatnonzero((np.diff(rows, prepend=-1) != 0) & (1 - fit.leverage > LOST) & (distances > 0))
    if len(listed) > _MOST_ROWS:
        listed = listed[np.argpartition(-distances[listed], _MOST_ROWS)[:_MOST_ROWS]]
    ordered = listed[np.lexsort([listed, -distances[listed]])]
    return [
        InfluentialRow(row=rows[i] + 1, leverage=fit.leverage[i], cooks_distance=distances[i])
        for i in ordered
    ]


def terms_by_column(design: Design) -> dict[str, str]:
    return {design.names[column]: term.label for term in design.terms for column in term.columns}


def collinearity_remarks(design: Design, fit: Fit, robust_errors: Floats) -> Iterator[Remark]:
    """Terms made from the same columns, as in an interaction or a polynomial, overlap by design. So only the
    first of them is judged, and no sign among them has a meaning alone."""
    terms = design.terms
    inputs = [design.model.inputs(*term.variables) for term in terms]
    uses, firsts = (
        Counter(name for names in inputs for name in names),
        dict(zip(inputs[::-1], terms[::-1], strict=True)),
    )
    main = [term for names, term in reversed(firsts.items()) if not any(other < names for other in firsts)]
    factors = inflation_factors(design, fit, main)
    for term, names in zip(terms, inputs, strict=True):
        columns = np.intersect1d(term.columns, fit.kept)
        collinear = len(columns) > 0 and factors.get(term.label, 1) ** (1 / len(columns)) > _HIGH_VIF
        if collinear:
            template = (
                "The other terms nearly determine [|each of ]{rows} (VIF {figure}), "
                "so its own effect is uncertain. Predictions are unharmed. "
                "For a sharper effect, drop a term that overlaps."
            )
            yield Remark("collinearity", term.label, template, factors[term.label])
        alone = all(uses[name] == 1 for name in names)
        if alone and len(term.columns) == len(columns) == 1 and design.intercept:
            yield from _reversed_sign(design, fit, columns[0], collinear, robust_errors[columns[0]])


def _reversed_sign(design: Design, fit: Fit, column: int, collinear: bool, error: float) -> Iterator[Remark]:
    """A figure within noise of zero has no sign to reverse, unless collinearity made the noise."""
    sample, name = fit.sample, design.names[column]
    x, y = (
        (values - np.average(values, weights=sample.weights)) * sample.root_weights
        for values in (sample.x[:, column], sample.y)
    )
    correlation, estimate = x @ y / np.linalg.norm(x) / np.linalg.norm(y), fit.coefficients[column]
    clear = collinear or abs(estimate) > _CLEAR_SIGN * error
    if correlation * estimate < 0 and clear and abs(correlation) * np.sqrt(len(x)) > _CLEAR_SIGN:
        template = (
            "The [coefficient|coefficients] of {rows} [is|are] {sign}, but [its|their] correlation with the "
            "response is {figure}. Read [it|each] as the effect with the other terms held fixed."
        )
        sign = "negative" if estimate < 0 else "positive"
        yield Remark("sign_reversed", name, template, round(correlation, 2), {"sign": sign})
