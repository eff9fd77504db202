"""The rows' linear predictions from fits that did not see them, or NaN where such a fit cannot give one."""

from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Bools, Floats
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.study import Study
from bootfit.stats.variance.leave_one_out import LeaveOneOut

_EXACT_CELLS = 2**26
_BLOCK_CELLS = 2**17


@dataclass(frozen=True)
class Unseen:
    study: Study

    def predict(self, train: Bools, test: Bools) -> Floats:
        predictions = np.full(len(test), np.nan)
        if train.any() and test.any():
            predictions[test] = self.study.fit.predict(train, test)
        return predictions

    def left_out(self) -> Floats:
        """Predict a row from a fit without it or its cluster.

        For a likelihood the closed form is one step, which is as good as a refit once the rows are many.
        """
        fit, units = self.study.fit, self.study.sampling
        unit = units.of_rows
        if fit.likelihood and units.count * fit.q.size <= _EXACT_CELLS:
            predictions = np.empty(len(unit))
            together = max(1, _BLOCK_CELLS // len(unit))
            for first in range(0, units.count, together):
                left_out = unit == np.arange(first, min(first + together, units.count))[:, None]
                predictions[left_out.nonzero()[1]] = fit.predictions_under((~left_out).astype(float))[
                    left_out
                ]
            return predictions
        if not self.study.sampling.clustered:
            moved = np.where(
                1 - fit.leverage > LOST, fit.leverage * fit.residuals / (fit.leverage - 1), np.nan
            )
            return fit.linear_predictor + moved / fit.root_weights
        leave_one_out = LeaveOneOut.of(fit)
        moved = np.einsum("ir,ri->i", fit.q, leave_one_out.changes(np.eye(fit.rank))[:, unit])
        alone = leave_one_out.total(leave_one_out.q.T * (1 - leave_one_out.leverage <= LOST))
        lost = np.abs(np.einsum("ir,ri->i", fit.q, alone[:, unit])) > 1e-8 * np.sqrt(fit.leverage)
        return np.where(lost, np.nan, fit.linear_predictor + moved / fit.root_weights)
