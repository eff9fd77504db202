"""A very long table's rows or clusters are dealt at random into buckets, and the buckets are resampled.

The buckets are independent and alike if the rows are, and their sums have the rows' variance and skewness
(Chamandy, Muralidharan, Najmi and Naidu, 2012, "Estimating uncertainty for massive data streams").
"""

from dataclasses import dataclass

from bootfit.arrays import Floats
from bootfit.contract.spec import Spec
from bootfit.stats.capabilities import Capability
from bootfit.stats.resampling.pairs import Pairs
from bootfit.stats.resampling.scheme import Weights, describe_units

MOST_BUCKETS = 2**15


@dataclass(frozen=True)
class Buckets(Pairs):
    sizes: Floats
    are_of_clusters: bool

    fields = ("cluster",)
    offers = Weights.offers
    needs = frozenset({Capability.ADDITIVE_ERRORS})

    @classmethod
    def describe(cls, spec: Spec) -> str:
        return (
            f"resampling {describe_units(spec)} with replacement, after dealing them at random into at most "
            f"{MOST_BUCKETS:,} buckets, each drawn whole (Chamandy and others 2012)"
        )

    @property
    def members(self) -> Floats:
        return self.sizes

    @property
    def pools_rows(self) -> bool:
        return not self.are_of_clusters

    def scales(self, means: Floats) -> Floats:
        """Buckets differ in size by chance, but a resample must have as many members as the sample."""
        return 1 / means


SCHEME = Buckets
