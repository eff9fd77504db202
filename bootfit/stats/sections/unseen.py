"""Each row's linear prediction from a fit that did not see it, or NaN where that fit cannot give one."""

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
        """Without each row's own row or cluster. In closed form, which for a likelihood is one step.

        One step is as good as a refit once the rows are so many that refits would be slow.
        """
        fit, units = self.study.fit, self.study.sampling
        unit = units.spread(np.arange(units.count, dtype=float))
        if fit.likelihood and units.count * fit.q.size <= _EXACT_CELLS:
            predictions = np.empty(len(unit))
            together = max(1, _BLOCK_CELLS // len(unit))
            for first in range(0, units.count, together):
                own = unit == np.arange(first, min(first + together, units.count))[:, None]
                predictions[own.nonzero()[1]] = fit.predictions_under((~own).astype(float))[own]
            return predictions
        if not self.study.sampling.clustered:
            moved = np.where(
                1 - fit.leverage > LOST, fit.leverage * fit.residuals / (fit.leverage - 1), np.nan
            )
            return fit.linear_predictor + moved / fit.root_weights
        leave_one_out, place = LeaveOneOut.of(fit), unit.astype(int)
        moved = np.einsum("ir,ri->i", fit.q, leave_one_out.changes(np.eye(fit.rank))[:, place])
        alone = leave_one_out.total(leave_one_out.q.T * (1 - leave_one_out.leverage <= LOST))
        lost = np.abs(np.einsum("ir,ri->i", fit.q, alone[:, place])) > 1e-8 * np.sqrt(fit.leverage)
        return np.where(lost, np.nan, fit.linear_predictor + moved / fit.root_weights)
