"""What a finished job keeps."""

from dataclasses import dataclass

from bootfit.contract.results import Covariance, Result
from bootfit.contract.sketch import Sketch


@dataclass(frozen=True)
class Summary:
    result: Result
    covariance: Covariance
    sketch: Sketch
