"""Errors from an autoregression fitted to the residuals (Bühlmann, 1997)."""

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.cached import cached
from bootfit.stats.kernels.series import burg, colour, predictor
from bootfit.stats.kernels.streams import Words, open_streams, stream_key
from bootfit.stats.schemes.errors import NewErrors, picks
from bootfit.stats.series import Autoregressions, lagged_products, longest_order

_MOST_LAGS = 4096
_CORRECTION_STEPS = 2
_MOST_PARTIAL = np.arctanh(0.99)


class Sieve(NewErrors):
    @property
    def cost(self) -> float:
        return self.fit.units.count * (5 + self.fit.rank / 10)

    @cached
    def covariance(self) -> Floats:
        return self._covariances(self.fit.residuals[:, None])[0, :, :]

    @cached
    def process(self) -> tuple[Floats, Floats]:
        """The errors' partial autocorrelations, and their pool of innovations.

        Residuals are less persistent than errors. So, after Kilian (1998), the fit is moved until residuals
        simulated from it look like the real ones. A fixed stream keeps this independent of the seed.
        """
        residuals, rows = self.fit.residuals, len(self.fit.residuals)
        fitted = Autoregressions.of(residuals[:, None])
        partials = fitted.partials[0, : fitted.orders[0]]
        order, wanted = len(partials), np.arctanh(partials)
        innovations = np.convolve(residuals, [1, *-predictor(partials)], "valid")
        pool = (innovations - innovations.mean()) * np.sqrt(rows / max(self.fit.df_residual - order, 1))
        streams = open_streams(stream_key(0, "sieve"), 0, min(400, max(1, 2**18 // rows)))
        for _ in range(_CORRECTION_STEPS if order else 0):
            errors = _simulate(streams.copy(), partials, pool, rows)
            seen = burg(self._residuals(errors, errors @ self.fit.q), order)[0]
            moved = np.arctanh(partials) + wanted - np.arctanh(seen).mean(axis=1)
            bound = np.maximum(np.abs(wanted), _MOST_PARTIAL)
            partials = np.tanh(np.clip(moved, -bound, bound))
        return partials, pool

    def multipliers(self, streams: Words) -> Floats:
        return _simulate(streams, *self.process, self.fit.units.count)

    def covariances(self, multipliers: Floats, shifts: Floats) -> Floats:
        return self._covariances(self._residuals(multipliers, shifts))

    @property
    def studentizing_cost(self) -> float:
        rows = self.fit.units.count
        return rows * (2 * longest_order(rows) + self.fit.rank / 10) + self._lag_weights.size / 20

    def _residuals(self, errors: Floats, shifts: Floats) -> Floats:
        """A replicate a column."""
        return np.ascontiguousarray(errors.T) - self.fit.q @ shifts.T

    def _covariances(self, residuals: Floats) -> Floats:
        """Q'ΣQ, with Σ that of the autoregression fitted to each column."""
        weights = self._lag_weights
        return np.tensordot(Autoregressions.of(residuals).autocovariances(len(weights)), weights, 1)

    @cached
    def _lag_weights(self) -> Floats:
        """What each lag's autocovariance adds to Q'ΣQ. A long series is cut off by Bartlett's taper."""
        q, rows = self.fit.q.T, self.fit.units.count
        lags = min(rows, _MOST_LAGS)
        products = np.array([lagged_products(early, q, lags).copy() for early in q]).T
        weights = np.ascontiguousarray(products + products.swapaxes(1, 2))
        weights[0] /= 2
        return weights if lags == rows else weights * (1 - np.arange(lags) / lags)[:, None, None]


def _simulate(streams: Words, partials: Floats, pool: Floats, rows: int) -> Floats:
    errors = picks(streams, pool, rows)
    colour(partials, errors)
    return errors
