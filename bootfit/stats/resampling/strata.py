"""What sampling within strata does to a variance: only the spread within each stratum counts."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.cached import cached

if TYPE_CHECKING:
    from scipy.sparse import csr_array


def adding(codes: Ints, weights: Floats | None = None) -> "csr_array":
    """The matrix that sums by group: groups by members, with 1 or its weight where a member belongs."""
    from scipy import sparse

    entries = np.ones(len(codes)) if weights is None else weights
    return sparse.csr_array((entries, (codes, np.arange(len(codes)))))


@dataclass(frozen=True)
class Strata:
    codes: Ints
    """Each unit's stratum. Rows are in the sample's order, and clusters in that of `SamplingDesign`."""
    sizes: Ints
    """The units sampled from each. One that a subset empties still counts, with a value of 0."""

    @cached
    def used(self) -> Ints:
        return np.bincount(self.codes)

    @property
    def df(self) -> float:
        """The units less the strata."""
        return float(len(self.codes) - (self.used / self.sizes).sum())

    def df_among(self, units: Bools) -> float:
        """The same for some of the units, as in a subpopulation."""
        return float(units.sum() - (np.bincount(self.codes, units) / self.sizes).sum())

    @cached
    def pair_weights(self) -> Floats:
        """For each stratum, what the variance takes away for a product of two of its units: 1 / (n − 1)."""
        return np.divide(1, self.sizes - 1, out=np.zeros(len(self.sizes)), where=self.sizes > 1)

    @cached
    def members(self) -> "csr_array":
        return adding(self.codes)

    def centred(self, values: Floats) -> Floats:
        """Along the last axis, scaled by √(n / (n − 1)) so that the sum of squares is a variance.

        A stratum with one unit is centred at the grand mean, which errs wide.
        """
        if values.ndim > 1:
            return np.array([self.centred(row) for row in values])
        # Taking away less than the mean gives the same sum of squares as adding the empty units would.
        shares = (1 - np.sqrt(1 - self.used / self.sizes)) / self.used
        means = np.where(self.sizes > 1, np.bincount(self.codes, values) * shares, values.mean())
        return np.asarray((values - means[self.codes]) * np.sqrt(1 + self.pair_weights)[self.codes])
