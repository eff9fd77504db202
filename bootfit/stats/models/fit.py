"""What every fit offers.

Near its estimate a smooth model behaves as a weighted least-squares fit, its working regression. That gives
them all the same influence values, sandwiches and jackknife.
"""

from abc import ABC, abstractmethod
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING, Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints, lies_within
from bootfit.results import FitStatistics
from bootfit.stats.cached import cached
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.models.crossed.levels import CrossedLevels
from bootfit.stats.models.crossed.rank import effects_rank
from bootfit.stats.models.levels import Levels
from bootfit.stats.models.links import IDENTITY, Link
from bootfit.stats.models.sample import Drawn, Sample
from bootfit.stats.models.sparse_basis import SparseBasis, disjoint_columns
from bootfit.stats.resampling.design import SamplingDesign
from bootfit.stats.resampling.scheme import Scheme

if TYPE_CHECKING:
    from bootfit.stats.models.glm.likelihood import Likelihood
    from bootfit.stats.models.refitter import Refitter
    from bootfit.stats.models.two_stage.first_stage import FirstStage

ORTHOGONAL = 1e-8
"""Two directions whose cosine is below this are at right angles but for rounding."""


@dataclass(frozen=True)
class Targets:
    """Linear combinations of the coefficients, one a row."""

    contrasts: Floats
    estimates: Floats
    loadings: Floats
    """How each moves with the coordinates of Q."""

    @cached
    def lengths(self) -> Floats:
        return np.asarray(np.linalg.norm(self.loadings, axis=1))


@dataclass(frozen=True)
class Fit(ABC):
    """Q and the residuals are on the scale of `root_weights`."""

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
    levels: Levels | None
    """The largest absorbed factor's. Q is at right angles to them, and starts with any others' dummies."""

    @property
    def rank(self) -> int:
        """Of Q."""
        return len(self.columns) - 1

    @property
    def parameters(self) -> int:
        return self.rank + (self.levels.rank if self.levels else 0)

    @cached
    def unnested_parameters(self) -> int:
        """Leaves out the absorbed factors that are nested in the clusters, but for one constant."""
        sample, absorbed = self.sample, self.sample.absorbed
        clusters = () if sample.cluster is None else sample.ways or (sample.cluster,)
        unnested = [codes for codes in absorbed if not any(lies_within(codes, each) for each in clusters)]
        if len(unnested) == len(absorbed):
            return self.parameters
        return min(len(self.kept) + max(effects_rank(unnested), 1), self.parameters)

    @property
    def crossed(self) -> CrossedLevels | None:
        """The absorbed factors, if they are solved for by iteration. Q is then at right angles to all."""
        return self.levels if isinstance(self.levels, CrossedLevels) else None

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
    def triangle(self) -> Floats:
        """R in X / scale = QR, for the kept columns and past the directions of any absorbed dummies."""
        return np.asarray(np.linalg.inv(self.inverse_triangle), float)

    @property
    def inverse_triangle(self) -> Floats:
        kept = self.kept
        return np.triu(self.transform[kept, self.rank - len(kept) :] * self.scale[kept, None])

    @cached
    def sparse(self) -> SparseBasis | None:
        """Another basis for Q's columns, if a large factor is among the terms."""
        among = self.kept[self.kept < self.sample.exogenous]
        if self.levels or not (found := disjoint_columns(self.sample.x, among)):
            return None
        terms, levels = found
        return SparseBasis.of(self.q, terms, Levels.of(levels.codes, levels.entries * self.root_weights))

    def along(self, loadings: Floats) -> Floats:
        """How much each row's residual moves one target, or each of several."""
        return self.sparse.combined(loadings @ self.sparse.rotation) if self.sparse else loadings @ self.q.T

    def gram(self, weights: Floats) -> Floats:
        """Q′WQ, for weights that are not negative."""
        if self.sparse:
            return self.sparse.gram(weights)
        pieces = (self.q[rows] * np.sqrt(weights[rows, None]) for rows in row_slices(*self.q.shape))
        return sum((each.T @ each for each in pieces), np.zeros((self.rank, self.rank)))

    @cached
    def leverage(self) -> Floats:
        dense, levels = (self.sparse.dense.T, self.sparse.levels) if self.sparse else (self.q, self.levels)
        leverage = np.einsum("ij,ij->i", dense, dense)
        leverage = leverage + levels.entries**2 if levels else leverage
        if self.crossed:
            leverage = 1 - (1 - leverage) * self.crossed.unexplained_shares(self.q)
        return np.asarray(leverage)

    @cached
    def sampling(self) -> SamplingDesign:
        sample = self.sample
        if self.views:
            views: tuple[SamplingDesign, ...] = tuple(each.sampling for each in self.views)
            return replace(views[-1], views=views)
        return SamplingDesign.of(len(sample.y), sample.cluster, sample.strata, sample.stratum_sizes)

    @cached
    def views(self) -> list[Self]:
        """With two-way clusters, the same fit clustered by each way alone, and then by their cells."""
        sample = self.sample
        clusters = (*sample.ways, sample.cluster) if sample.ways else ()
        return [replace(self, sample=replace(sample, cluster=codes, ways=())) for codes in clusters]

    @cached
    def informative_units(self) -> int:
        """Leaves out those that the model fits exactly whatever they hold, such as a level's only row."""
        return int(np.count_nonzero(self.sampling.total((1 - self.leverage > LOST).astype(float))))

    @cached
    def split_levels(self) -> Levels | None:
        """The absorbed levels, unless each lies in one cluster, so that no resample changes its means."""
        cluster = self.sample.cluster
        if self.levels and cluster is not None and lies_within(self.levels.codes, cluster):
            return None
        return self.levels

    @property
    def likelihood(self) -> "Likelihood | None":
        """None for a fit by least squares."""
        return None

    @property
    def link(self) -> Link:
        return IDENTITY

    @property
    def first_stage(self) -> "FirstStage | None":
        """None for a fit with no instruments."""
        return None

    @property
    def quantile(self) -> float | None:
        """Which of the response's it fits. None for a mean."""
        return None

    @property
    def is_tied(self) -> bool:
        """Whether ties in the response make the estimate move in steps."""
        return False

    def dithered(self) -> "Fit":
        """The fit with those ties spread out. It has the same Q."""
        return self

    def classical_error(self, loadings: Floats) -> float:
        return float(self.sigma * np.hypot.reduce(loadings, initial=0.0))

    @property
    @abstractmethod
    def root_weights(self) -> Floats:
        """What each row of X is multiplied by in Q."""

    @property
    @abstractmethod
    def linear_predictor(self) -> Floats:
        """With the offset."""

    @property
    @abstractmethod
    def fitted(self) -> Floats:
        """On the response's own scale."""

    @property
    @abstractmethod
    def sigma(self) -> float:
        """The root of the dispersion, which scales the classical errors."""

    @property
    @abstractmethod
    def classical_df(self) -> float:
        """Of a classical t statistic. Infinite where the model fixes the dispersion."""

    @abstractmethod
    def deviances(self, predictors: Floats, y: Floats) -> Floats:
        """How badly each linear predictor fits its response, by the loss that the fit minimises."""

    @abstractmethod
    def statistics(self, intercept: bool) -> FitStatistics:
        """What R's `summary` gives."""

    @abstractmethod
    def test_against(self, smaller: Self, df: int) -> tuple[float, float]:
        """The statistic and p-value of R's `anova`."""

    @abstractmethod
    def refit(self, sample: Sample) -> "Fit":
        """The same kind of model, on other data."""

    @abstractmethod
    def refitter(self, scheme: Scheme) -> "Refitter":
        """The fast way to refit it on the scheme's resamples."""

    def refit_kept(self, sample: Sample, contrasts: Floats) -> tuple["Fit", Floats]:
        """A refit of the kept columns, and `contrasts` of those, with NaN for any that it loses."""
        instrumented = int((self.kept >= sample.exogenous).sum())
        refit = self.refit(replace(sample, x=sample.x[:, self.kept], instrumented=instrumented))
        contrasts = contrasts[:, self.kept]
        contrasts[~refit.identifies(contrasts)] = np.nan
        return refit, contrasts

    def changes_on(self, sample: Sample, contrasts: Floats) -> Floats:
        """How far `contrasts` move in an exact refit on other data."""
        refit, contrasts = self.refit_kept(sample, contrasts)
        return contrasts @ (refit.coefficients - self.coefficients[self.kept])

    def predict(self, train: Bools, test: Bools) -> Floats:
        """The linear predictor of the rows `test`, from a fit to `train`. NaN where that cannot give one."""
        changes = self.changes_on(self.sample.take(np.flatnonzero(train)), self.sample.x[test])
        return self.linear_predictor[test] + changes

    def predictions_under(self, weights: Floats) -> Floats:
        """Each row's linear predictor, from a refit under each row of `weights`."""
        rows = (np.flatnonzero(each) for each in weights)
        drawn = (
            Drawn(used, each[used], self.sample.y[used]) for used, each in zip(rows, weights, strict=True)
        )
        changes = [self.changes_on(self.sample.redrawn(each), self.sample.x) for each in drawn]
        return self.linear_predictor + np.array(changes)

    def targets(self, contrasts: Floats, offsets: Floats | float = 0.0) -> Targets:
        return Targets(contrasts, contrasts @ self.coefficients + offsets, contrasts @ self.transform)

    def involves_level(self, loadings: Floats) -> bool:
        """Whether some of these targets would move if a constant were added to the linear predictor."""
        roots = self.root_weights
        bound = ORTHOGONAL * np.linalg.norm(roots) * np.linalg.norm(loadings, axis=1)
        return bool((np.abs(loadings @ (roots @ self.q)) > bound).any())

    def identifies(self, contrasts: Floats) -> Bools:
        scaled = contrasts / self.scale
        lengths = np.linalg.norm(scaled, axis=1, keepdims=True)
        return np.asarray((np.abs(scaled @ self.aliases) <= ORTHOGONAL * lengths).all(axis=1))


def row_slices(rows: int, width: int) -> Iterator[slice]:
    """Cut rows into pieces that stay in cache, so that no temporary is as large as the design."""
    step = max(8 * width, 2**16 // max(width, 1))
    return (slice(start, start + step) for start in range(0, rows, step))
