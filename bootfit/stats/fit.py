"""One least-squares fit, to all the digits that the data hold, with the orthonormal basis that refits use."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.kernels.precise import precise_product, residuals_and_gradient
from bootfit.stats.sample import Sample
from bootfit.stats.units import Units

ORTHOGONAL = 1e-8
"""Two directions whose cosine is below this are at right angles but for rounding."""

# R's 1e-7 drops a real term of NIST's Filip, of which 5e-8 is left after the earlier columns.
_ALIASED = 1e-9
_ROUNDING = 2e-14
_ILL_CONDITIONED = 1e5


@dataclass(frozen=True)
class Targets:
    """Linear combinations of the coefficients, one a row."""

    contrasts: Floats
    estimates: Floats
    loadings: Floats
    """How each moves with the coordinates of Q."""


@dataclass(frozen=True)
class Fit:
    """With weights, everything here is on the scale of √w·y and √w·X."""

    sample: Sample
    kept: Ints
    """The columns that are not aliased."""
    coefficients: Floats
    """Zero where aliased."""
    transform: Floats
    """Q = X · transform."""
    columns: Floats
    """The columns of Q and then the residuals, each stored as a row."""
    scale: Floats
    aliases: Floats
    """Unit null vectors of X / scale, one a column."""

    @property
    def rank(self) -> int:
        """Of Q."""
        return len(self.columns) - 1

    @property
    def parameters(self) -> int:
        return self.rank

    @property
    def df_residual(self) -> int:
        return len(self.residuals) - self.parameters

    @property
    def q(self) -> Floats:
        return self.columns[:-1].T

    @property
    def residuals(self) -> Floats:
        return self.columns[self.rank, :]

    @cached
    def leverage(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", self.q, self.q))

    @cached
    def units(self) -> Units:
        return Units.of(self.sample)

    @property
    def root_weights(self) -> Floats:
        """What each row of X is multiplied by in Q."""
        return self.sample.root_weights

    @property
    def fitted(self) -> Floats:
        """On the response's own scale, with the offset."""
        return self.sample.y - self.residuals / self.sample.root_weights

    @property
    def sigma(self) -> float:
        return float(np.sqrt(self.residuals @ self.residuals / self.df_residual))

    def refit(self, sample: Sample) -> "Fit":
        """The same kind of model, on other data."""
        return fit_linear(sample)

    def targets(self, contrasts: Floats, offsets: Floats | float = 0.0) -> Targets:
        return Targets(contrasts, contrasts @ self.coefficients + offsets, contrasts @ self.transform)

    def identifies(self, contrasts: Floats) -> Bools:
        scaled = contrasts / self.scale
        lengths = np.linalg.norm(scaled, axis=1, keepdims=True)
        return np.asarray((np.abs(scaled @ self.aliases) <= ORTHOGONAL * lengths).all(axis=1))


def fit_linear(sample: Sample) -> Fit:
    x, y = sample.x, sample.y if sample.offset is None else sample.y - sample.offset
    if sample.weights is not None:
        x, y = x * sample.root_weights[:, None], y * sample.root_weights
    triangle = _triangle(x)
    scale = np.ldexp(1.0, np.frexp(np.abs(triangle).max(axis=0))[1])
    kept, inverse, aliases = _independent_columns(triangle / scale)
    transform = np.zeros((x.shape[1], len(kept)))
    transform[kept] = inverse / scale[kept, None]
    columns = np.empty((len(kept) + 1, len(y)))
    transform = _fill_basis(columns[:-1], x, transform, np.abs(inverse).max(initial=0) > _ILL_CONDITIONED)
    coefficients, columns[-1] = _refined(x, y, columns[:-1], transform)
    return Fit(sample, kept, coefficients, transform, columns, scale, aliases)


def row_slices(rows: int, width: int) -> Iterator[slice]:
    """Cut rows into pieces that stay in cache, so that no temporary is as large as the design."""
    step = max(8 * width, 2**16 // max(width, 1))
    return (slice(start, start + step) for start in range(0, rows, step))


def _triangle(x: Floats) -> Floats:
    triangle = x[:0]
    for rows in row_slices(*x.shape):
        triangle = np.asarray(np.linalg.qr(np.vstack([triangle, x[rows]]), mode="r"))
    return triangle


def _independent_columns(triangle: Floats) -> tuple[Ints, Floats, Floats]:
    """Keep each column that the earlier ones do not explain, as R does.

    Gives those columns, the inverse of their triangular factor, and a null vector for each other column.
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
    """Coefficients and residuals, by iterative refinement with residuals in extended precision."""
    x, y = np.ascontiguousarray(x), np.array(y)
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
