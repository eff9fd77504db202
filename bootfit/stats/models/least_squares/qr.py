"""Least squares to all the digits that the data hold, with the orthonormal basis that refits use."""

from typing import NamedTuple

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.stats.kernels.crossed import LANES
from bootfit.stats.kernels.precise import precise_product, residuals_and_gradient
from bootfit.stats.models.basis.absorbed import Absorbed
from bootfit.stats.models.basis.crossed import Crossed, CrossedLevels
from bootfit.stats.models.basis.dense import Basis
from bootfit.stats.models.basis.levels import Levels
from bootfit.stats.models.basis.one_factor import LargeFactor, OneFactor, large_factor
from bootfit.stats.models.products import row_slices
from bootfit.stats.models.sample import Sample

# R's 1e-7 drops a real term of NIST's Filip, of which 5e-8 is left after the earlier columns.
_ALIASED = 1e-9
_ROUNDING = 2e-14
_ILL_CONDITIONED = 1e5
_WIDE = 24


class Solution(NamedTuple):
    """These are the fields of a `Regression`."""

    kept: Ints
    coefficients: Floats
    transform: Floats
    columns: Floats
    scale: Floats
    aliases: Floats
    basis: Basis


def solve(sample: Sample) -> Solution:
    x, y = sample.x, sample.y if sample.offset is None else sample.y - sample.offset
    if sample.iterated:
        return _solve_crossed(x, y, CrossedLevels.of_all(sample.absorbed, sample.root_weights))
    if sample.absorbed:
        return _solve_within(x, y, sample.root_weights, sample.absorbed)
    if sample.weights is not None:
        x, y = x * sample.root_weights[:, None], y * sample.root_weights
    return _solve(x, y)


def _solve_within(x: Floats, y: Floats, roots: Floats, absorbed: tuple[Ints, ...]) -> Solution:
    """Take fixed effects out of the data rather than estimate them (Frisch and Waugh, 1933; Lovell, 1963).

    The factor with the most levels is absorbed by taking its means out of every column. Any others enter as
    dummies, ahead of the terms, and their coefficients are dropped.
    """
    levels = Levels.of(absorbed[0], roots)
    dummies = [(codes, code) for codes in absorbed[1:] for code in np.unique(codes)[1:]]
    hidden = len(dummies)
    within = np.empty((len(y), hidden + x.shape[1]))
    for j, (codes, code) in enumerate(dummies):
        within[:, j] = levels.within(roots * (codes == code))
    for j, column in enumerate(x.T, hidden):
        within[:, j] = levels.within(roots * column)
    inner = _solve(within, levels.within(roots * y))
    count = int((inner.kept < hidden).sum())
    return Solution(
        kept=inner.kept[count:] - hidden,
        coefficients=inner.coefficients[hidden:],
        transform=inner.transform[hidden:],
        columns=inner.columns,
        scale=inner.scale[hidden:],
        aliases=inner.aliases[hidden:],
        basis=Absorbed(inner.columns[:-1], levels=levels, roots=roots, others=absorbed[1:], dummies=count),
    )


def _solve_crossed(x: Floats, y: Floats, levels: CrossedLevels) -> Solution:
    columns = np.vstack([x.T, y]) * levels.roots
    for first in range(0, len(columns), LANES):
        columns[first : first + LANES] = levels.all_within(columns[first : first + LANES])
    inner = _solve(columns[:-1].T, columns[-1])
    return inner._replace(basis=Crossed(inner.columns[:-1], levels=levels, roots=levels.roots))


class _Factors(NamedTuple):
    kept: Ints
    transform: Floats
    scale: Floats
    aliases: Floats
    ill_conditioned: bool


def _solve(x: Floats, y: Floats) -> Solution:
    factor = large_factor(x)
    if factor and x.shape[1] >= _WIDE and (found := _sparse_basis(x, factor)):
        factors, columns, sparse = found
        basis: Basis = sparse
    else:
        factors, columns = _dense_basis(x)
        factor = factor and factor.among(factors.kept)
        basis = OneFactor.spanning(columns[:-1], factor) if factor else Basis(columns[:-1])
    coefficients, columns[-1] = _refined(x, y, columns[:-1], factors.transform)
    return Solution(
        factors.kept, coefficients, factors.transform, columns, factors.scale, factors.aliases, basis
    )


def _dense_basis(x: Floats) -> tuple[_Factors, Floats]:
    """Give Q′, with room for one more row."""
    factors = _factors(_triangle(x))
    columns = np.empty((len(factors.kept) + 1, len(x)))
    transform = _fill_basis(columns[:-1], x, factors.transform, factors.ill_conditioned)
    return factors._replace(transform=transform), columns


def _sparse_basis(x: Floats, factor: LargeFactor) -> tuple[_Factors, Floats, OneFactor] | None:
    """Find Q′ from X's coordinates in a basis that holds the factor, unless that would lose digits."""
    terms, levels = factor
    others = np.setdiff1d(np.arange(x.shape[1]), terms)
    columns = np.ascontiguousarray(x[:, others].T)
    within = np.reshape([levels.within(column) for column in columns], columns.shape)
    dense = _dense_basis(within.T)[1][:-1] if len(others) else within
    coordinates = np.zeros((len(dense) + len(terms), x.shape[1]))
    for j, column, rest in zip(others, columns, within, strict=True):
        coordinates[:, j] = np.append(dense @ rest, levels.totals(column))
    coordinates[len(dense) :, terms] = np.diag(levels.totals(x[np.arange(len(x)), terms[levels.codes]]))
    rotation, triangle = np.linalg.qr(coordinates)
    factors = _factors(triangle)
    if factors.ill_conditioned or len(factors.kept) != len(coordinates):
        return None
    if len(factors.kept) < x.shape[1]:
        rotation, triangle = np.linalg.qr(coordinates[:, factors.kept])
    columns, rotation = np.empty((len(factors.kept) + 1, len(x))), (rotation * np.sign(np.diag(triangle))).T
    basis = OneFactor(columns[:-1], levels=levels, terms=terms, rest=dense, rotation=rotation)
    for first in range(0, len(factors.kept), _WIDE):
        basis.columns[first : first + _WIDE] = basis.combined(rotation[first : first + _WIDE])
    return factors, columns, basis


def _factors(triangle: Floats) -> _Factors:
    scale = np.ldexp(1.0, np.frexp(np.abs(triangle).max(axis=0))[1])
    kept, inverse, aliases = _all_independent(triangle / scale) or _independent_columns(triangle / scale)
    transform = np.zeros((len(scale), len(kept)))
    transform[kept] = inverse / scale[kept, None]
    return _Factors(kept, transform, scale, aliases, np.abs(inverse).max(initial=0) > _ILL_CONDITIONED)


def _all_independent(triangle: Floats) -> tuple[Ints, Floats, Floats] | None:
    """Do as `_independent_columns` does, in one call, where no column is near being dropped."""
    width, diagonal = triangle.shape[1], np.diag(triangle)
    if len(diagonal) < width or not (np.abs(diagonal) > 1 / _ILL_CONDITIONED).all():
        return None
    inverse = np.linalg.inv(triangle) * np.sign(diagonal)
    sound = np.abs(inverse).max(initial=0) < _ILL_CONDITIONED
    return (np.arange(width), inverse, np.empty((width, 0))) if sound else None


def _triangle(x: Floats) -> Floats:
    triangle = x[:0]
    for rows in row_slices(*x.shape):
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, x[rows]]), mode="r"))
    return triangle


def _independent_columns(triangle: Floats) -> tuple[Ints, Floats, Floats]:
    """Keep every column that the earlier ones do not explain, as R does.

    Give those columns, the inverse of their triangular factor, and a null vector for every other column.
    """
    width = triangle.shape[1]
    basis, inverse = np.zeros((width, len(triangle))), np.zeros((width, width))
    kept: list[int] = []
    aliases = []
    for j, column in enumerate(triangle.T):
        rank = len(kept)
        along = basis[:rank] @ column
        rest = column - along @ basis[:rank]
        rest -= (basis[:rank] @ rest) @ basis[:rank]
        recipe, length = inverse[:rank, :rank] @ along, np.linalg.norm(rest)
        # A difference of large columns, such as end − start, is exact only to their rounding.
        if length <= _ALIASED * np.linalg.norm(column) + _ROUNDING * np.abs(recipe).sum():
            aliases.append(np.zeros(width))
            aliases[-1][kept], aliases[-1][j] = -recipe, 1
            aliases[-1] /= np.linalg.norm(aliases[-1])
        else:
            basis[rank], inverse[:rank, rank], inverse[rank, rank] = (
                rest / length,
                -recipe / length,
                1 / length,
            )
            kept.append(j)
    return np.array(kept, int), inverse[: len(kept), : len(kept)], np.reshape(aliases, (-1, width)).T


def _fill_basis(basis: Floats, x: Floats, transform: Floats, ill_conditioned: bool) -> Floats:
    """Write Q' into `basis`, orthogonalising a second time, and give the transform that makes it."""
    multiply = precise_product if ill_conditioned else np.matmul
    for rows in row_slices(*x.shape):
        basis[:, rows] = multiply(np.ascontiguousarray(x[rows]), transform).T
    correction = np.linalg.inv(np.linalg.cholesky(basis @ basis.T).T)
    for rows in row_slices(*x.shape):
        basis[:, rows] = correction.T @ basis[:, rows]
    return transform @ correction


def _refined(x: Floats, y: Floats, basis: Floats, transform: Floats) -> tuple[Floats, Floats]:
    """Find the coefficients and residuals by iterative refinement with residuals in extended precision."""
    x = np.ascontiguousarray(x)
    coefficients = transform @ (basis @ y)
    for _ in range(2):
        residuals, gradient = residuals_and_gradient(x, y, coefficients)
        coefficients = coefficients + transform @ (gradient @ transform)
    residuals -= (basis @ residuals) @ basis
    rounding = 8 * np.finfo(float).eps * np.abs(y).max()
    if np.abs(residuals).max() > rounding:
        return coefficients, residuals
    # With no residual to measure it against, a coefficient that is only rounding would look certain.
    adds = np.abs(coefficients) * np.maximum(x.max(axis=0), -x.min(axis=0))
    return np.where(adds <= rounding, 0.0, coefficients), np.zeros_like(y)
