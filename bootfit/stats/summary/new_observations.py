"""Where a new observation will fall: each replicate's prediction, plus a drawn residual."""

from collections.abc import Mapping
from dataclasses import dataclass

import numpy as np
from scipy.special import ndtri

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.intervals.curve import Pair, Unavailable
from bootfit.stats.kernels.picks import draw_uniforms
from bootfit.stats.kernels.streams import open_streams
from bootfit.stats.resampling.draws import Draws
from bootfit.stats.resampling.residual import residual_pool
from bootfit.stats.study import Study
from bootfit.stats.variance.heteroskedasticity import Spread

_SPREAD_EVIDENCE = 4.0


@dataclass(frozen=True)
class NewObservations:
    study: Study
    replicates: int

    def interval(self, number: int, predictions: Draws) -> Pair:
        """For the spec's new row `number`, from 0."""
        study = self.study
        assert study.new_rows
        row = study.new_rows.matrix[[number]]
        # n residuals cut a new one's range into n + 1 equally likely parts, so a tail starts a little
        # further out.
        tail = ((1 - study.spec.level) / 2 * (len(self._pool) + 1) - 0.5) / len(self._pool)
        if tail < 0:
            raise Unavailable(f"{len(self._pool):,} residuals cannot show tails as thin as this level's")
        pick, uniform = self._uniforms
        scale = self._spread.at(row) * np.exp(self._spread.log_error(row) * ndtri(uniform))
        errors = self._pool[(pick * len(self._pool)).astype(int)] * scale / np.sqrt(self._weight(number))
        observations = Draws(predictions.estimate, predictions.values + errors)
        return observations.quantile(tail), observations.quantile(1 - tail)

    @cached
    def _spread(self) -> Spread:
        """The residual scheme takes the spread to be even."""
        return Spread.of(self.study.fit, np.inf if self.study.spec.scheme == "residual" else _SPREAD_EVIDENCE)

    @cached
    def _pool(self) -> Floats:
        fit = self.study.fit
        return residual_pool(fit, fit.residuals / self._spread.at(fit.sample.x))

    @cached
    def _uniforms(self) -> Floats:
        uniforms = np.empty((self.replicates, 2))
        draw_uniforms(open_streams(self.study.key("new observations"), 0, self.replicates), uniforms)
        return uniforms.T

    def _weight(self, number: int) -> float:
        spec = self.study.spec
        if spec.weights is None:
            return 1.0
        row: Mapping[str, object] = (spec.predict or ())[number]
        weight = row.get(spec.weights)
        if not (isinstance(weight, int | float) and weight > 0):
            raise Unavailable(
                f"its spread depends on its weight, so give the row a positive {spec.weights!r}"
            )
        return weight
