"""Errors from an autoregression fitted to the residuals (Bühlmann, 1997)."""

import numpy as np

from bootfit.arrays import Floats
from bootfit.contract.spec import Spec
from bootfit.stats.cached import cached
from bootfit.stats.kernels.series import burg, colour, predictor
from bootfit.stats.kernels.streams import Words, open_streams, stream_key
from bootfit.stats.resampling.residual import picks
from bootfit.stats.resampling.scheme import Errors, Fitted, describe_order
from bootfit.stats.resampling.series import Autoregressions

_CORRECTION_STEPS = 2
_MOST_PARTIAL = np.arctanh(0.99)


class Sieve(Errors):
    offers = frozenset()

    @classmethod
    def describe(cls, spec: Spec) -> str:
        return f"the autoregressive sieve bootstrap {describe_order(spec)}"

    @cached
    def process(self) -> tuple[Floats, Floats]:
        """The errors' partial autocorrelations, and their pool of innovations.

        Residuals are less persistent than errors. So, after Kilian (1998), the fit is moved until residuals
        simulated from it look like the real ones. A fixed stream keeps this independent of the seed.
        """
        residuals, rows = self.fit.residuals, len(self.fit.residuals)
        fitted = Autoregressions.of(residuals[None])
        partials = fitted.partials[0, : fitted.orders[0]]
        order, wanted = len(partials), np.arctanh(partials)
        innovations = np.convolve(residuals, [1, *-predictor(partials)], "valid")
        pool = (innovations - innovations.mean()) * np.sqrt(rows / max(self.fit.df_residual - order, 1))
        streams = open_streams(stream_key(0, "sieve"), 0, min(400, max(1, 2**18 // rows)))
        for _ in range(_CORRECTION_STEPS if order else 0):
            errors = _simulate(streams.copy(), partials, pool, rows)
            seen = burg(refit_residuals(self.fit, errors, errors @ self.fit.q), order)[0]
            moved = np.arctanh(partials) + wanted - np.arctanh(seen).mean(axis=0)
            bound = np.maximum(np.abs(wanted), _MOST_PARTIAL)
            partials = np.tanh(np.clip(moved, -bound, bound))
        return partials, pool

    def multipliers(self, streams: Words) -> Floats:
        return _simulate(streams, *self.process, self.fit.sampling.count)


def refit_residuals(fit: Fitted, errors: Floats, shifts: Floats) -> Floats:
    """Those of the refits on each row of `errors`."""
    return np.asarray(errors - shifts @ fit.q.T)


def _simulate(streams: Words, partials: Floats, pool: Floats, rows: int) -> Floats:
    errors = picks(streams, pool, rows)
    colour(partials, errors)
    return errors


SCHEME = Sieve
