"""A test's statistic on data drawn with the null imposed: by wild weights, or by permuting residuals."""

import math
from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats, Ints
from bootfit.spec import WildWeights
from bootfit.stats.cached import cached
from bootfit.stats.fit import Fit
from bootfit.stats.kernels.picks import shuffle
from bootfit.stats.kernels.streams import Words
from bootfit.stats.robust import Perturbation
from bootfit.stats.schemes.errors import wild_base, wild_weights

TIE = 1e-9
"""Statistics that differ by this share or less are equal but for rounding."""
_SINGULAR = 1e-12


@dataclass(frozen=True)
class Null:
    """A hypothesis in orthonormal `directions` of Q's coordinates, where the estimate lies `gaps` from it."""

    fit: Fit
    directions: Floats
    gaps: Floats

    @classmethod
    def of(cls, fit: Fit, loadings: Floats, differences: Floats) -> Self:
        basis, triangle = np.linalg.qr(loadings.T)
        signs = np.sign(np.diag(triangle))
        return cls(fit, (basis * signs).T, np.linalg.solve(triangle.T, differences) * signs)

    @cached
    def along(self) -> Floats:
        return self.fit.q @ self.directions.T

    @cached
    def residuals(self) -> Floats:
        """Those of the fit that obeys the null."""
        return self.fit.residuals + self.along @ self.gaps

    def wild(self, residuals: Floats) -> Perturbation:
        leverage = self.fit.leverage - np.square(self.along).sum(axis=1)
        return Perturbation(self.fit, wild_base(self.fit, residuals, leverage), self.directions)

    def observed(self, covariance: Floats) -> float:
        return float(statistics(self.gaps[None], (self.directions @ covariance @ self.directions.T)[None])[0])

    def drawn(self, perturbation: Perturbation, multipliers: Floats) -> Floats:
        shifts = perturbation.shifts(multipliers)
        return statistics(shifts @ self.directions.T, perturbation.covariances(multipliers, shifts))


def statistics(gaps: Floats, covariances: Floats) -> Floats:
    """t for one direction and Wald's statistic for several, for each row. NaN where that is singular."""
    if gaps.shape[1] == 1:
        return np.asarray(gaps[:, 0] / np.sqrt(covariances[:, 0, 0]))
    values, vectors = np.linalg.eigh(np.nan_to_num(covariances))
    values[values <= _SINGULAR * values[:, -1:]] = np.nan
    return np.asarray((np.einsum("bk,bkj->bj", gaps, vectors) ** 2 / values).sum(axis=1))


@dataclass(frozen=True)
class WildDraws:
    """A weight for each unit.

    Where all Rademacher patterns fit in `most` draws, draw k is the kth of them.
    """

    units: int
    kind: WildWeights
    most: int

    @property
    def exact(self) -> bool:
        return self.kind == "rademacher" and self.units < self.most.bit_length()

    @property
    def count(self) -> int:
        return int(2**self.units) if self.exact else self.most

    def multipliers(self, first: int, streams: Words) -> Floats:
        if not self.exact:
            return wild_weights(streams, self.kind, self.units)
        return np.asarray(
            1.0 - 2 * (np.arange(first, first + len(streams))[:, None] >> np.arange(self.units) & 1)
        )


@dataclass(frozen=True)
class Permutations:
    """Of `values` within strata (Freedman and Lane, 1983).

    All of them in turn, where they fit in `most` draws.
    """

    values: Floats
    strata: Ints
    most: int

    @cached
    def count(self) -> int:
        return self._all if self.exact else self.most

    @property
    def exact(self) -> bool:
        return self._all <= self.most

    @cached
    def _all(self) -> int:
        """Or some number past `most`."""
        sizes = np.diff(self.strata)
        return math.prod(math.factorial(min(size, 25)) for size in sizes[sizes > 1][:70])

    def multipliers(self, first: int, streams: Words) -> Floats:
        permuted = np.tile(self.values, (len(streams), 1))
        shuffle(streams, np.arange(first, first + len(streams) * self.exact), self.strata, permuted)
        return permuted


def p_value(extreme: int, draws: int, exact: bool) -> float:
    """Never 0. An enumeration holds the data's own pattern, which is as extreme as itself."""
    return max(extreme, 1) / draws if exact else (1 + extreme) / (1 + draws)
