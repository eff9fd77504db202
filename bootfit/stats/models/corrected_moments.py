"""The bias-corrected method of moments for a dynamic panel (Breitung, Kripfganz and Hayakawa, 2022).

Taking out a series' mean makes its lagged response correlate with its errors. The expected size of that
product follows from the lags' coefficients and the series' error variance, so it is subtracted from the
lags' normal equations. Nothing is assumed of how a series starts. Its errors must be uncorrelated over time,
with one variance, which a row's weight divides.
"""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np
from scipy import fft

from bootfit.arrays import Bools, Floats, Ints, lies_within
from bootfit.stats.cached import cached
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.least_squares.fit import fit_linear

_RIDGE, _UNIDENTIFIED = 1e-12, 1e6
"""A direction that a resample loses is held by the ridge, and shows as a variance this many times larger."""
_LONGEST_STEP, _TOLERANCE, _MOST_STEPS = 0.25, 1e-8, 200
_NUDGE = 1e-20
_BLOCK_CELLS = 2**21


@dataclass(frozen=True, eq=False)
class CorrectedMoments:
    """A group is the rows that share an effect: a series, or a part of one. A unit holds whole groups."""

    fit: Fit
    """This is the model's fit by least squares."""
    within: Fit
    """This is the same with the groups' effects absorbed."""
    columns: Ints
    """`within` has these of the model's columns."""
    lags: Mapping[int, int]
    """It maps a column that is a lag of the response to how many periods back it goes."""
    units: Ints
    """These are the groups' units."""
    products: Floats
    """A group's row is the upper triangle of its cross products of `within`'s Q and residuals."""
    pairs: Floats
    """These multiply a group's sum of squares in the expected product, groups by distances in time."""

    @classmethod
    def of(cls, fit: Fit, lags: Mapping[int, int], groups: Ints, periods: Ints, units: Ints) -> Self:
        """`groups`, `periods` and `units` have an entry for every row."""
        sample, first_rows = fit.sample, np.unique(groups, return_index=True)[1]
        columns = np.flatnonzero((sample.x != sample.x[first_rows[groups]]).any(axis=0))
        others = [codes for codes in sample.absorbed if not lies_within(groups, codes)]
        within = fit_linear(
            replace(sample, x=sample.x[:, columns], absorbed=(groups, *others), iterated=False)
        )
        left, right = np.triu_indices(within.rank + 1)
        products = np.empty((len(first_rows), len(left)))
        for place, (i, j) in enumerate(zip(left, right, strict=True)):
            products[:, place] = np.bincount(groups, within.columns[i] * within.columns[j])
        pairs = _pairs(groups, periods, sample.row_weights)
        return cls(fit, within, columns, lags, units[first_rows], products, pairs)

    def coefficients(self, weights: Floats) -> Floats:
        """Solve for every row of weights. A coefficient that the groups' changes do not identify is NaN."""
        return self._at(weights)[0]

    @cached
    def estimates(self) -> Floats:
        """Any groups' effects among the terms are by least squares, given the lags' coefficients."""
        lags, fit = list(self.lags), self.fit
        corrections = self._on_the_data[0][0, lags] - fit.coefficients[lags]
        covariances = fit.transform @ fit.transform[lags].T
        return fit.coefficients + covariances @ np.linalg.solve(covariances[lags], corrections)

    @property
    def has_root(self) -> bool:
        return bool(self._on_the_data[1][0])

    @cached
    def left_out(self) -> Floats:
        """Give the changes as units are left out, units by coefficients, or 0 where there is no estimate."""
        count = int(self.units.max()) + 1
        step = max(1, _BLOCK_CELLS // (4 * (self.products.shape[1] + self.pairs.shape[1])))
        blocks = (np.arange(start, min(start + step, count)) for start in range(0, count, step))
        return np.nan_to_num(np.vstack([self._without(units) for units in blocks]) - self.estimates)

    @property
    def cost(self) -> float:
        """A row of weights takes about this many nanoseconds."""
        table = self.products.size + self.pairs.size
        return 5000 + table * (len(self.lags) + 1) ** 2 / 10 + self.within.rank**3

    @cached
    def _on_the_data(self) -> tuple[Floats, Bools]:
        return self._at(np.ones((1, self.units.max() + 1)))

    def _at(self, weights: Floats) -> tuple[Floats, Bools]:
        weights = weights[:, self.units]
        fits = self._least_squares(weights @ self.products)
        squares = np.tensordot(fits.forms, self.products, (2, 1))
        squares *= weights[:, None, :]
        return self._corrected(fits, np.tensordot(squares, self.pairs, 1))

    def _without(self, units: Ints) -> Floats:
        """Do as `_at` with one weight of 0, but by subtraction, so that all the units take linear time."""
        groups = np.flatnonzero((self.units >= units[0]) & (self.units <= units[-1]))
        places = self.units[groups] - units[0]
        products = np.tile(self.products.sum(axis=0), (len(units), 1))
        np.subtract.at(products, places, self.products[groups])
        fits = self._least_squares(products)
        squares = np.tensordot(fits.forms, self._products_by_distance, 1)
        lost = np.matvec(fits.forms[places], self.products[groups])
        np.subtract.at(squares, places, lost[:, :, None] * self.pairs[groups, None, :])
        return self._corrected(fits, squares)[0]

    @cached
    def _products_by_distance(self) -> Floats:
        return self.products.T @ self.pairs

    def _least_squares(self, products: Floats) -> "_Fits":
        within, lags = self.within, np.searchsorted(self.columns, list(self.lags))
        rank, (left, right) = within.rank, np.triu_indices(within.rank + 1)
        matrices = np.empty((len(products), rank + 1, rank + 1))
        matrices[:, left, right] = matrices[:, right, left] = products
        inverses = np.linalg.inv(matrices[:, :rank, :rank] + _RIDGE * np.eye(rank))
        shifts = np.matvec(inverses, matrices[:, :rank, rank])
        along_lags = inverses @ within.transform[lags].T
        covariance = within.transform[lags] @ along_lags
        slopes = along_lags @ np.linalg.inv(covariance)

        # The residuals are linear in the corrections, and are made from Q and the fit's residuals.
        residuals = np.zeros((len(products), len(lags) + 1, rank + 1))
        residuals[:, 0, :rank], residuals[:, 0, rank] = -shifts, 1
        residuals[:, 1:, :rank] = -slopes.mT
        first, second = (residuals[:, places] for places in np.triu_indices(len(lags) + 1))
        forms = first[..., left] * second[..., right] + first[..., right] * second[..., left]
        forms[..., left == right] /= 2

        coefficients = within.coefficients + shifts @ within.transform.T
        variances = np.vecdot(within.transform @ inverses, within.transform)
        lost = variances > _UNIDENTIFIED * np.vecdot(within.transform, within.transform)
        coefficients[lost | ~self._identified] = np.nan
        return _Fits(coefficients, coefficients[:, lags], covariance, within.transform @ slopes, forms)

    @cached
    def _identified(self) -> Bools:
        return self.within.identifies(np.eye(len(self.columns)))

    def _corrected(self, fits: "_Fits", squares: Floats) -> tuple[Floats, Bools]:
        corrections, solved = _Equations(
            list(self.lags.values()), fits.lags, fits.covariance, squares
        ).solve()
        coefficients = np.full((len(corrections), len(self.fit.coefficients)), np.nan)
        coefficients[:, self.columns] = fits.coefficients + np.matvec(fits.slopes, corrections)
        return coefficients, solved


@dataclass(frozen=True)
class _Fits:
    """These are least squares at every row of weights. A correction is added to a lag's coefficient."""

    coefficients: Floats
    lags: Floats
    """These are the lags' coefficients."""
    covariance: Floats
    """This is the lags' block of the inverse of X′WX."""
    slopes: Floats
    """These say how the coefficients move with the corrections."""
    forms: Floats
    """These take a group's `products` to its residual sum of squares, a quadratic in the corrections."""


@dataclass(frozen=True)
class _Equations:
    """The corrections must equal the bias that the corrected coefficients imply."""

    steps: list[int]
    uncorrected: Floats
    covariance: Floats
    squares: Floats
    """These total the groups' squares times `pairs`, by the quadratic's term and the distance in time."""

    def solve(self) -> tuple[Floats, Bools]:
        """Seek the root nearest least squares by Newton's method in a trust region, and say if there is one.

        No step may cross to where the equations turn back. So without a root, the search ends where they
        come nearest to one, as in Dhaene and Jochmans (2016).
        """
        corrections = np.zeros_like(self.uncorrected)
        gaps, jacobians = self._gaps(np.arange(len(corrections)), corrections)
        radii = np.full(len(corrections), _LONGEST_STEP)
        active = np.flatnonzero(np.linalg.det(jacobians) > 0)
        for _ in range(_MOST_STEPS):
            if not len(active):
                break
            moves = -np.linalg.solve(jacobians[active], gaps[active, :, None])[..., 0]
            lengths = np.linalg.norm(moves, axis=1)
            allowed = np.minimum(lengths, radii[active])
            tried = corrections[active] + moves * (allowed / np.where(lengths > 0, lengths, 1))[:, None]
            new_gaps, new_jacobians = self._gaps(active, tried)
            nearer = np.vecdot(new_gaps, new_gaps) <= np.vecdot(gaps[active], gaps[active])
            better = nearer & (np.linalg.det(new_jacobians) > 0)
            moved = active[better]
            corrections[moved], gaps[moved] = tried[better], new_gaps[better]
            jacobians[moved] = new_jacobians[better]
            radii[active[~better]] = allowed[~better] / 2
            active = active[allowed > _TOLERANCE]
        corrections[np.isnan(self.uncorrected).any(axis=1)] = np.nan
        return corrections, np.linalg.norm(gaps, axis=1) < _TOLERANCE

    def _gaps(self, rows: Ints, corrections: Floats) -> tuple[Floats, Floats]:
        """Give the corrections less the implied bias, and the Jacobian of that by complex steps."""
        count, span = len(self.steps), self.squares.shape[2]
        nudged = corrections[:, None, :] + 1j * _NUDGE * np.eye(count)
        coefficients = self.uncorrected[rows, None, :] + nudged
        start = max(self.steps)
        impulses = np.zeros((start + span, len(rows), count), complex)
        impulses[start] = 1
        for time in range(start + 1, start + span):
            for lag, step in enumerate(self.steps):
                impulses[time] += coefficients[..., lag] * impulses[time - step]
        powers = np.concatenate([np.ones((len(rows), count, 1)), nudged], axis=2)
        left, right = self._terms
        squares = (powers[..., left] * powers[..., right] * np.where(left == right, 1, 2)) @ self.squares[
            rows
        ]
        expected = [np.einsum("dbn,bnd->bn", impulses[start - step :][:span], squares) for step in self.steps]
        gaps = nudged - np.stack(expected, axis=2) @ self.covariance[rows]
        return gaps[:, 0].real, gaps.imag.mT / _NUDGE

    @cached
    def _terms(self) -> tuple[Ints, ...]:
        return np.triu_indices(len(self.steps) + 1)


def _pairs(groups: Ints, periods: Ints, weights: Floats) -> Floats:
    """Find the share of a group's weight at every distance after one of its rows, over its rows less 1."""
    sizes = np.bincount(groups)
    starts = np.full(len(sizes), periods.max())
    np.minimum.at(starts, groups, periods)
    times = periods - starts[groups]
    span = int(times.max()) + 1
    shares = np.zeros((len(sizes), 2 * span))
    shares[groups, times] = weights / np.bincount(groups, weights)[groups]
    pairs = fft.irfft(fft.rfft(shares) * fft.rfft(shares > 0).conj())[:, :span]
    return np.asarray(pairs / np.maximum(sizes - 1, 1)[:, None])
