"""Fixed effects that are taken out of the data rather than estimated (Frisch and Waugh, 1933; Lovell, 1963).

The factor with the most levels is absorbed by taking its means out of every column. Any others enter as
dummies, ahead of the terms, and their coefficients are dropped.
"""

from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Floats, Ints, lies_within
from bootfit.stats.cached import cached
from bootfit.stats.fit import Fit, fit_linear
from bootfit.stats.sample import Sample

_CONSTANT = 1e-13


@dataclass(frozen=True)
class Levels:
    """A factor's columns of unit length, which are never formed: each row's level, and its entry there."""

    codes: Ints
    entries: Floats

    @classmethod
    def of(cls, codes: Ints, root_weights: Floats) -> "Levels":
        codes = np.unique(codes, return_inverse=True)[1]
        return cls(codes, root_weights / np.sqrt(np.bincount(codes, root_weights**2))[codes])

    @cached
    def count(self) -> int:
        return int(self.codes.max()) + 1

    def projected(self, column: Floats) -> Floats:
        return np.asarray(np.bincount(self.codes, self.entries * column)[self.codes] * self.entries)

    def within(self, column: Floats) -> Floats:
        """Twice, since once leaves the rounding of large means. What is left of a constant is set to 0."""
        rest = column - self.projected(column)
        rest -= self.projected(rest)
        return rest if np.abs(rest).max() > _CONSTANT * np.abs(column).max() else np.zeros_like(rest)


@dataclass(frozen=True)
class AbsorbedFit(Fit):
    """Q is at right angles to the absorbed levels, and starts with the dummies' directions."""

    levels: Levels

    @property
    def parameters(self) -> int:
        return self.rank + self.levels.count

    @cached
    def leverage(self) -> Floats:
        return np.asarray(np.einsum("ij,ij->i", self.q, self.q) + self.levels.entries**2)

    @cached
    def nested(self) -> bool:
        """Whether each level lies in one cluster, so that no resample of clusters changes its means."""
        return self.sample.cluster is not None and lies_within(self.levels.codes, self.sample.cluster)

    def refit(self, sample: Sample) -> Fit:
        return fit_absorbed(sample)


def fit_absorbed(sample: Sample) -> AbsorbedFit:
    (first, *others), root = sample.absorbed, sample.root_weights
    levels = Levels.of(first, root)
    dummies = [(codes, code) for codes in others for code in np.unique(codes)[1:]]
    hidden, x = len(dummies), np.empty((len(root), len(dummies) + sample.x.shape[1]))
    for j in range(x.shape[1]):
        x[:, j] = levels.within(
            root * (dummies[j][0] == dummies[j][1] if j < hidden else sample.x[:, j - hidden])
        )
    y = sample.y if sample.offset is None else sample.y - sample.offset
    inner = fit_linear(Sample(x, levels.within(root * y)))
    kept, shown = inner.kept[inner.kept >= hidden] - hidden, slice(hidden, None)
    parts = (
        inner.coefficients[shown],
        inner.transform[shown],
        inner.columns,
        inner.scale[shown],
        inner.aliases[shown],
    )
    return AbsorbedFit(sample, kept, *parts, levels)
