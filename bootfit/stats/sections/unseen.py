"""Each row's linear prediction from a fit that did not see it, or NaN where that fit cannot give one."""

from dataclasses import dataclass, replace

import numpy as np

from bootfit.arrays import Bools, Floats
from bootfit.stats.cached import cached
from bootfit.stats.fit import Targets, fit_linear
from bootfit.stats.kernels.solve import LOST
from bootfit.stats.logistic import LogisticFit
from bootfit.stats.study import Study

_EXACT_CELLS = 2**26


@dataclass(frozen=True)
class Unseen:
    study: Study

    @cached
    def fitted(self) -> Floats:
        fit = self.study.fit
        return fit.log_odds if isinstance(fit, LogisticFit) else fit.fitted

    def predict(self, train: Bools, test: Bools) -> Floats:
        fit, predictions = self.study.fit, np.full(len(test), np.nan)
        if not (train.any() and test.any()):
            return predictions
        if isinstance(fit, LogisticFit):
            return np.where(test, self.refitted(train[None].astype(float))[0], np.nan)
        sample, x = fit.sample.take(np.flatnonzero(train)), fit.sample.x[test][:, fit.kept]
        refit = fit_linear(replace(sample, x=sample.x[:, fit.kept]))
        moved = x @ (refit.coefficients - fit.coefficients[fit.kept])
        predictions[test] = np.where(refit.identifies(x), self.fitted[test] + moved, np.nan)
        return predictions

    def refitted(self, weights: Floats) -> Floats:
        """A logistic model's log odds under each row of `weights`.

        Under separation they are large, but finite.
        """
        fit = self.study.fit
        assert isinstance(fit, LogisticFit)
        values, shifts = fit.likelihood.refit(weights[:, fit.units.order], self._rows)
        return np.where(np.isnan(values), np.nan, self.fitted + shifts @ self._rows.loadings.T)

    def left_out(self) -> Floats:
        """Without each row's own row or cluster. In closed form, which for a logistic model is one step.

        One step is as good as a refit once the rows are so many that refits would be slow.
        """
        fit, units = self.study.fit, self.study.fit.units
        unit = units.spread(np.arange(units.count, dtype=float))
        if self.study.logistic and units.count * fit.q.size <= _EXACT_CELLS:
            predictions = np.empty(len(unit))
            for own in (unit == each for each in range(units.count)):
                predictions[own] = self.predict(~own, own)[own]
            return predictions
        if not self.study.clustered:
            moved = np.where(
                1 - fit.leverage > LOST, fit.leverage * fit.residuals / (fit.leverage - 1), np.nan
            )
            return self.fitted + moved / fit.root_weights
        deletion, place = self.study.deletion, unit.astype(int)
        moved = np.einsum("ir,ri->i", fit.q, deletion.changes(np.eye(fit.rank))[:, place])
        alone = deletion.total(deletion.q.T * (1 - deletion.leverage <= LOST))
        lost = np.abs(np.einsum("ir,ri->i", fit.q, alone[:, place])) > 1e-8 * np.sqrt(fit.leverage)
        return np.where(lost, np.nan, self.fitted + moved / fit.root_weights)

    @cached
    def _rows(self) -> Targets:
        fit = self.study.fit
        return Targets(fit.sample.x, self.fitted, np.ascontiguousarray(fit.q / fit.root_weights[:, None]))
