"""Each residual, or each cluster's residuals, times a random weight (Wu, 1986; Liu, 1988)."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Floats
from bootfit.contract.spec import Spec, WildWeights
from bootfit.stats.capabilities import Capability
from bootfit.stats.corrections import over_leverage
from bootfit.stats.kernels.picks import draw_signs, draw_uniforms
from bootfit.stats.kernels.products import aligned
from bootfit.stats.kernels.streams import Words
from bootfit.stats.resampling.residual import picks
from bootfit.stats.resampling.scheme import Fitted, IndependentErrors, describe_units

_GOLDEN = (1 + np.sqrt(5)) / 2
_WEBB = np.array([-1, -1, -1, 1, 1, 1]) * np.sqrt([1.5, 1, 0.5, 0.5, 1, 1.5])

_FEW_CLUSTERS = 12


@dataclass(frozen=True)
class Wild(IndependentErrors):
    weights: WildWeights

    fields = ("cluster",)
    offers = IndependentErrors.offers | {Capability.SHARED_DRAWS}

    @classmethod
    def of(cls, fit: Fitted, spec: Spec) -> Self:
        return cls(fit, choose_wild_weights(fit, spec))

    @classmethod
    def describe(cls, spec: Spec) -> str:
        return f"the wild bootstrap on {describe_units(spec)}, with {str(spec.wild_weights).title()} weights"

    @property
    def base(self) -> Floats:
        return wild_base(self.fit, self.fit.residuals, self.fit.leverage)

    def next_multipliers(self, streams: Words, count: int) -> Floats:
        return wild_weights(streams, self.weights, count)


@dataclass(frozen=True)
class WildDraws:
    """A wild test's weights. Where all Rademacher patterns fit in `most` draws, draw k is the kth of them."""

    units: int
    kind: WildWeights
    most: int

    @classmethod
    def of(cls, fit: Fitted, spec: Spec) -> Self:
        return cls(fit.sampling.count, choose_wild_weights(fit, spec), spec.test_draws)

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


def choose_wild_weights(fit: Fitted, spec: Spec) -> WildWeights:
    """Few clusters have too few patterns of signs, so they get six points."""
    few = fit.sampling.clustered and fit.informative_units < _FEW_CLUSTERS
    return spec.wild_weights or ("webb" if few else "rademacher")


def wild_base(fit: Fitted, residuals: Floats, leverage: Floats) -> Floats:
    return over_leverage(residuals, leverage, 0.5) if fit.sampling.bounds is None else residuals


def wild_weights(streams: Words, kind: WildWeights, count: int) -> Floats:
    """Each has mean 0 and variance 1: two points, Webb's six (2023), or Mammen's skewed two (1993)."""
    if kind == "webb":
        return picks(streams, _WEBB, count)
    weights = aligned(len(streams), count)
    if kind == "rademacher":
        draw_signs(streams, weights)
        return weights
    draw_uniforms(streams, weights)
    return np.asarray(_GOLDEN - np.sqrt(5) * (weights < _GOLDEN / np.sqrt(5)))


SCHEME = Wild
