"""A fit's working regression.

Near its estimate a smooth model behaves as a weighted least-squares fit. That gives all such models the same
influence values, sandwiches and jackknife.
"""

from abc import ABC, abstractmethod
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.models.basis.dense import Basis
from bootfit.stats.models.basis.levels import Levels
from bootfit.stats.models.sample import Sample
from bootfit.stats.resampling.design import SamplingDesign

ORTHOGONAL = 1e-8
"""Two directions whose cosine is below this are at right angles but for rounding."""


@dataclass(frozen=True)
class Targets:
    """A target is a linear combination of the coefficients, and takes one row of these arrays."""

    contrasts: Floats
    estimates: Floats
    loadings: Floats
    """These say how a target moves with the coordinates of Q."""

    @cached
    def lengths(self) -> Floats:
        return np.asarray(np.linalg.norm(self.loadings, axis=1))

    def at(self, shifts: Floats) -> Floats:
        return self.estimates + shifts @ self.loadings.T

    def move_along(self, directions: Floats) -> Bools:
        """Say, directions by targets, which targets are not at right angles to which directions."""
        lengths = np.outer(np.linalg.norm(directions, axis=1), self.lengths)
        return np.asarray(np.abs(directions @ self.loadings.T) > ORTHOGONAL * lengths)


@dataclass(frozen=True)
class Regression(ABC):
    """Q and the residuals are on the scale of `root_weights`."""

    sample: Sample
    kept: Ints
    """These columns of X are not aliased."""
    coefficients: Floats
    """An aliased column has 0."""
    transform: Floats
    """Q = X · transform."""
    columns: Floats
    """Its rows are the columns of Q, and then the residuals."""
    scale: Floats
    aliases: Floats
    """Its columns are unit null vectors of X / scale."""
    basis: Basis

    @abstractmethod
    def refit(self, sample: Sample) -> Self:
        """Fit the same kind of model to other data."""

    @property
    def rank(self) -> int:
        return self.basis.rank

    @property
    def levels(self) -> Levels | None:
        """These are the absorbed effects, if there are any."""
        return self.basis.absorbed

    @property
    def parameters(self) -> int:
        return self.rank + (self.levels.rank if self.levels else 0)

    @property
    def df_residual(self) -> int:
        return self.sample.observations - self.parameters

    @property
    def q(self) -> Floats:
        return self.columns[:-1].T

    @property
    def residuals(self) -> Floats:
        return self.columns[self.rank, :]

    @property
    def root_weights(self) -> Floats:
        """A row of X is multiplied by its entry here in Q."""
        return self.sample.root_weights

    @property
    def fitted(self) -> Floats:
        """These are on the scale of the response."""
        return self.sample.y - self.residuals / self.root_weights

    @property
    def leverage(self) -> Floats:
        return self.basis.leverage

    def along(self, loadings: Floats) -> Floats:
        """Find how much every row's residual moves one target, or several."""
        return self.basis.moves(loadings)

    @cached
    def sampling(self) -> SamplingDesign:
        sample = self.sample
        if self.groupings:
            groupings: tuple[SamplingDesign, ...] = tuple(way.sampling for way in self.groupings)
            return replace(groupings[-1], groupings=groupings)
        return SamplingDesign.of(len(sample.y), sample.cluster, sample.strata, sample.stratum_sizes)

    @cached
    def groupings(self) -> list[Self]:
        """With two-way clusters, these are the same fit clustered by either way alone, and by their cells."""
        sample = self.sample
        clusters = (*sample.ways, sample.cluster) if sample.ways else ()
        return [replace(self, sample=replace(sample, cluster=codes, ways=())) for codes in clusters]

    @cached
    def informative_units(self) -> int:
        """Leave out the units that are fitted exactly whatever they hold, such as a level's only row."""
        return int(np.count_nonzero(self.sampling.total((1 - self.leverage > LOST).astype(float))))

    def targets(self, contrasts: Floats, offsets: Floats | float = 0.0) -> Targets:
        return Targets(contrasts, contrasts @ self.coefficients + offsets, contrasts @ self.transform)

    def own_contrasts(self) -> Floats:
        """Give one for each coefficient, which is NaN if that is aliased."""
        count = len(self.coefficients)
        return np.where(np.isin(np.arange(count), self.kept)[:, None], np.eye(count), np.nan)

    def involves_level(self, loadings: Floats) -> bool:
        """Say whether some of these targets would move if a constant were added to the linear predictor."""
        roots = self.root_weights
        bound = ORTHOGONAL * np.linalg.norm(roots) * np.linalg.norm(loadings, axis=1)
        return bool((np.abs(loadings @ (roots @ self.q)) > bound).any())

    def identifies(self, contrasts: Floats) -> Bools:
        scaled = contrasts / self.scale
        lengths = np.linalg.norm(scaled, axis=1, keepdims=True)
        return np.asarray((np.abs(scaled @ self.aliases) <= ORTHOGONAL * lengths).all(axis=1))

    def refit_kept(self, sample: Sample, contrasts: Floats) -> tuple[Self, Floats]:
        """Refit the kept columns, and give the `contrasts` of those, with NaN for any that are lost."""
        instrumented = int((self.kept >= sample.exogenous).sum())
        refit = self.refit(replace(sample, x=sample.x[:, self.kept], instrumented=instrumented))
        contrasts = contrasts[:, self.kept]
        contrasts[~refit.identifies(contrasts)] = np.nan
        return refit, contrasts

    def changes_on(self, sample: Sample, contrasts: Floats) -> Floats:
        """Find how far the `contrasts` move in an exact refit on other data."""
        refit, contrasts = self.refit_kept(sample, contrasts)
        return contrasts @ (refit.coefficients - self.coefficients[self.kept])
