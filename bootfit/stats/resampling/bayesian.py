"""Dirichlet(1, …, 1) weights (Rubin, 1981). A fit ignores their scale, so tiles are not normalised."""

from collections.abc import Iterator

from bootfit.arrays import Floats
from bootfit.contract.spec import Spec
from bootfit.stats.kernels.counts import TILE
from bootfit.stats.kernels.picks import draw_exponentials
from bootfit.stats.kernels.products import aligned
from bootfit.stats.kernels.streams import Words
from bootfit.stats.resampling.scheme import Weights, describe_units


class Bayesian(Weights):
    fields = ("cluster",)

    @classmethod
    def describe(cls, spec: Spec) -> str:
        return f"giving Dirichlet weights to {describe_units(spec)} (the Bayesian bootstrap)"

    def tiles(self, streams: Words) -> Iterator[Floats]:
        count = self.fit.sampling.count
        for start in range(0, count, TILE):
            weights = aligned(len(streams), min(TILE, count - start))
            draw_exponentials(streams, weights)
            yield weights

    @property
    def is_whole(self) -> bool:
        return False

    @property
    def weight_variance(self) -> float:
        return (self.sampling.count - 1) / (self.sampling.count + 1)

    def scales(self, means: Floats) -> Floats:
        return 1 / means


SCHEME = Bayesian
