"""The covariance of the terms' replicates. It grows as their number squared, so it comes in bands."""

from collections.abc import Iterator

import numpy as np
from pydantic import BaseModel

from bootfit.arrays import Floats
from bootfit.contract.results import Covariance
from bootfit.stats.names import COEFFICIENTS, REPLICATES
from bootfit.stats.resampling.chunks import Outputs
from bootfit.stats.resampling.draws import covariance

MOST_KEPT_TERMS = 1000
"""Their matrix is 20 MB of JSON."""
_BAND_CELLS = 2**20


class CovarianceRecipe(BaseModel):
    """What the matrix needs besides the replicates."""

    terms: list[str]
    estimates: list[float | None]
    has_sd: list[bool]
    stretch: float | None
    """What gives a survey's replicates their true variance, once they are mirrored about the estimates."""

    def whole(self, outputs: Outputs) -> Covariance:
        return Covariance(terms=self.terms, matrix=[row.tolist() for row in self.rows(outputs)])

    def rows(self, outputs: Outputs) -> Iterator[Floats]:
        """Each band of rows reads the replicates again."""
        estimates, unknown = np.array(self.estimates, float), ~np.array(self.has_sd, bool)
        height = max(1, _BAND_CELLS // max(1, len(self.terms)))
        for start in range(0, len(self.terms), height):
            rows = slice(start, start + height)
            with np.errstate(all="ignore"):
                band = covariance(self._replicates(outputs, estimates), estimates, rows)
            band[unknown[rows]] = band[:, unknown] = np.nan
            yield from band

    def _replicates(self, outputs: Outputs, estimates: Floats) -> Iterator[Floats]:
        for chunk in outputs(REPLICATES):
            if self.stretch is None:
                yield chunk[COEFFICIENTS]
            else:
                deviations = (chunk[COEFFICIENTS] - estimates) * self.stretch
                yield estimates + np.concatenate([deviations, -deviations])
