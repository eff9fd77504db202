"""A test's statistic on data drawn with the null imposed: by wild weights, or by permuting residuals."""

import math
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Arrays, Floats, Ints
from bootfit.contract.spec import Test
from bootfit.errors import FitError
from bootfit.stats.cached import cached
from bootfit.stats.kernels.picks import shuffle
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.least_squares.fixed_x import whole_row_block
from bootfit.stats.models.least_squares.perturbation import Perturbation, perturbation_cost
from bootfit.stats.models.restriction import Null
from bootfit.stats.names import VALUES
from bootfit.stats.resampling.wild import WildDraws
from bootfit.stats.resampling.work import Work
from bootfit.stats.study import Study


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
        """The number of permutations, capped once it exceeds `most`."""
        sizes = np.diff(self.strata)
        return math.prod(math.factorial(min(size, 25)) for size in sizes[sizes > 1][:70])

    def multipliers(self, first: int, streams: Words) -> Floats:
        permuted = np.tile(self.values, (len(streams), 1))
        shuffle(streams, np.arange(first, first + len(streams) * self.exact), self.strata, permuted)
        return permuted


@dataclass(frozen=True)
class NullDraws:
    source: WildDraws | Permutations
    null: Null
    perturbation: Callable[[], Perturbation]

    def work(self, stage: str, key: Words) -> Work:
        source, null, perturbation = self.source, self.null, self.perturbation()

        def compute(first: int, streams: Words) -> Arrays:
            return {VALUES: null.drawn(perturbation, source.multipliers(first, streams))[:, None]}

        cost = perturbation_cost(null.fit, len(null.gaps))
        return Work(stage, key, compute, lambda _: source.count, whole_row_block(null.fit), cost, 1)


def by_wild_weights(study: Study, _test: Test, null: Null) -> NullDraws:
    return NullDraws(WildDraws.of(study.fit, study.spec), null, lambda: null.wild(null.residuals))


def by_permutation(study: Study, test: Test, null: Null) -> NullDraws:
    fit, sampling = study.fit, study.sampling
    if fit.involves_level(null.directions):
        cause = (
            f"Permuting leaves the response's overall level as it is, so it cannot test {test.hypothesis}."
        )
        raise FitError(cause, hint="Use method: wild.")
    source = Permutations(null.residuals[sampling.order], sampling.stratum_bounds, study.spec.test_draws)
    return NullDraws(source, null, lambda: Perturbation(fit, np.ones(len(fit.q)), null.directions))
