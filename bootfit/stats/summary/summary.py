"""What a finished job keeps."""

from dataclasses import dataclass

from bootfit.contract.results import Covariance, Result
from bootfit.contract.sketch import Sketch
from bootfit.stats.summary.covariance import CovarianceRecipe


@dataclass(frozen=True)
class Summary:
    result: Result
    covariance: Covariance | CovarianceRecipe
    """A large one is computed when it is asked for."""
    sketch: Sketch
