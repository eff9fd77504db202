"""A bootstrap-t for skewed or very uneven errors.

A term that rests on few rows has probably missed its errors' long tail, so resampling those rows cannot show
it. The other rows have seen it. So errors are drawn from all the residuals: once as they are, and once scaled
to the spread at each row, since few rows cannot settle which is right. Clusters are treated likewise.
"""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Self

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.corrections import over_leverage
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.fit import ORTHOGONAL, Fit
from bootfit.stats.models.least_squares.fit import fit_linear
from bootfit.stats.models.least_squares.perturbation import Perturbation
from bootfit.stats.models.least_squares.sparse_perturbation import SparsePerturbation
from bootfit.stats.models.sample import Sample
from bootfit.stats.resampling.draws import TIE
from bootfit.stats.resampling.residual import picks, residual_pool
from bootfit.stats.variance.heteroskedasticity import Spread, by_weight

Pivots = Callable[[Words], Floats]
"""Gives t statistics: streams by quantities by the two models of the spread."""

MATERIAL = 0.1
"""An estimate this skewed is missed on one side about a third more often than on the other."""
FEWEST_CLUSTERS = 12
"""Fewer cannot show the shape of their errors."""
_SPREAD_EVIDENCE = 1.0
_SIGNIFICANT = 2.3
_WIDE = 60
_CONCENTRATION, _FEW_DECIDING = 2.0, 10


@dataclass(frozen=True)
class Skew:
    fit: Fit
    scales: tuple[Floats, Floats]
    pools: tuple[Floats, Floats]
    uneven: bool
    """Whether the spread seems to change with the predictors."""

    @classmethod
    def of(cls, fit: Fit) -> Self:
        residuals = _within_strata(fit)
        weighted = by_weight(fit, residuals)
        spread = Spread.of(fit, _SPREAD_EVIDENCE, residuals / weighted)
        fitted = weighted * spread.at(fit.sample.x)
        pools = residual_pool(fit, residuals), residual_pool(fit, residuals / fitted)
        return cls(fit, (np.ones(len(residuals)), fitted), pools, bool(spread.features))

    def distortion(self, loadings: Floats) -> float:
        """The estimate's skewness, under the model of the spread that makes it larger. 0 unless the residuals
        are clearly skewed.
        """
        if not self._skewness:
            return 0.0
        along = self.fit.along(loadings)
        return self._skewness * max((skewness_of_sum(along * scale) for scale in self.scales), key=abs)

    def concentrates(self, loadings: Floats) -> bool:
        """Whether a few rows of high variance dominate the estimate, though the design alone hides that."""
        if not self.uneven:
            return False
        along = self.fit.along(loadings)
        even, uneven = (deciding_units(along * scale) for scale in self.scales)
        return uneven < min(even / _CONCENTRATION, _FEW_DECIDING)

    def pivots(self, loadings: Floats) -> Pivots:
        # The sparse way costs the square of the other columns, and the dense way all the columns once.
        sparse = self.fit.sparse and self.fit.rank > _WIDE + len(self.fit.sparse.dense) ** 2 / 8
        kind = SparsePerturbation if sparse else Perturbation
        models = [kind(self.fit, scale, loadings) for scale in self.scales]

        def draw(streams: Words, model: Perturbation, pool: Floats) -> Floats:
            errors = picks(streams.copy(), pool, self.fit.sampling.count)
            shifts = model.shifts(errors)
            return np.asarray(shifts @ loadings.T / np.sqrt(model.variances(errors, shifts)))

        return lambda streams: np.dstack(
            [draw(streams, *each) for each in zip(models, self.pools, strict=True)]
        )

    def inflation(self, loadings: Floats) -> float:
        """How much the standard error in those t statistics exceeds an unbiased one."""
        along = self.fit.along(loadings)
        return float(np.linalg.norm(over_leverage(along, self.fit.leverage, 0.5)) / np.linalg.norm(along))

    @cached
    def _skewness(self) -> float:
        return clear_skewness(self.pools[1])


@dataclass(frozen=True)
class ClusterSkew:
    """For one quantity, a cluster's score is a signed size times an error. So it acts as a row of a small
    regression of those errors on those sizes.
    """

    fit: Fit
    residuals: Floats
    shared: float
    """The share of the errors' variance that a cluster's rows have in common."""
    _collapsed: dict[bytes, tuple[Skew, Floats]] = field(default_factory=dict)

    @classmethod
    def of(cls, fit: Fit) -> Self:
        residuals = _within_strata(fit)
        errors, sizes = residuals / fit.root_weights, fit.sampling.total(np.ones(len(residuals)))
        sums, squares = fit.sampling.total(errors), fit.sampling.total(errors**2)
        shared = ((sums**2 - squares) / sizes).sum() / (squares * (1 - 1 / sizes)).sum()
        return cls(fit, residuals, float(np.clip(np.nan_to_num(shared), 0, 1)))

    def distortion(self, loadings: Floats) -> float:
        errors = self._scores(loadings)[1]
        if len(errors) < FEWEST_CLUSTERS or not clear_skewness(errors - errors.mean()):
            return 0.0
        skew, direction = self._collapse(loadings)
        return skew.distortion(direction)

    def pivots(self, loadings: Floats) -> Pivots:
        draws = [skew.pivots(direction[None]) for skew, direction in map(self._collapse, loadings)]
        return lambda streams: np.hstack([draw(streams) for draw in draws])

    def inflation(self, loadings: Floats) -> float:
        skew, direction = self._collapse(loadings)
        return skew.inflation(direction)

    def _scores(self, loadings: Floats) -> tuple[Floats, Floats]:
        """The sizes and errors of the clusters that matter. A size has the sign of the skew it passes on.

        That cancels in a cluster of before against after. Its error is then its change, with a sign that
        must mean the same in every cluster, since the changes may be skewed.
        """
        along, total = self.fit.along(loadings), self.fit.sampling.total
        pulls = along * self.fit.root_weights
        together, apart = total(pulls) * np.sqrt(self.shared), pulls * np.sqrt(1 - self.shared)
        squares = apart * apart
        sizes, signs = np.sqrt(together**2 + total(squares)), together**3 + total(squares * apart)
        matter = sizes > ORTHOGONAL * sizes.max()
        if (cancels := matter & (np.abs(signs) < TIE * sizes**3)).any():
            signs = np.where(cancels, total(pulls * self._period), signs)
        sizes = np.where(signs < 0, -sizes, sizes)
        return sizes[matter], total(along * self.residuals)[matter] / sizes[matter]

    @cached
    def _period(self) -> Floats:
        """The term or absorbed factor that varies most often within clusters, less its cluster's first."""
        sample, clusters = self.fit.sample, self.fit.sampling.of_rows
        firsts = np.unique(clusters, return_index=True)[1][clusters]
        changes = (column - column[firsts] for column in [*sample.x.T, *sample.absorbed])
        return np.asarray(max(changes, key=np.count_nonzero), float)

    def _collapse(self, loadings: Floats) -> tuple[Skew, Floats]:
        if (key := loadings.tobytes()) not in self._collapsed:
            sizes, errors = self._scores(loadings)
            fit = fit_linear(Sample(np.vander(sizes, 2 if len(sizes) > 3 else 1, increasing=True), errors))
            self._collapsed[key] = Skew.of(fit), sizes @ fit.q
        return self._collapsed[key]


def _within_strata(fit: Fit) -> Floats:
    """The residuals, less the strata's means, which no sample varies."""
    if (strata := fit.sample.strata) is None:
        return fit.residuals
    roots = fit.root_weights
    means = np.bincount(strata, roots * fit.residuals) / np.bincount(strata, roots**2)
    return np.asarray(fit.residuals - roots * means[strata])


def clear_skewness(centred: Floats) -> float:
    """0 where normal errors could have given it."""
    skewness = skewness_of_sum(centred) * np.sqrt(len(centred))
    return float(skewness) if abs(skewness) > _SIGNIFICANT * np.sqrt(6 / len(centred)) else 0.0


def skewness_of_sum(values: Floats) -> float:
    """That of a sum of independent errors with these weights, for errors of skewness 1."""
    squares = values * values
    return float(squares @ values / squares.sum() ** 1.5)


def deciding_units(weights: Floats) -> float:
    """How many equal weights would leave a variance as uncertain."""
    squares = weights * weights
    return float(squares.sum() ** 2 / (squares @ squares))
