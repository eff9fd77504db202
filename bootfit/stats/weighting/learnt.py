"""What every kind of learnt weights gives."""

from abc import ABC, abstractmethod

import numpy as np

from bootfit.arrays import Floats
from bootfit.formula.frame import Frame


class LearntWeights(ABC):
    frame: Frame
    """Its rows, with the weights that it starts from."""
    factors: Floats
    """What it multiplies those by, in the data."""
    cost: float
    """About the nanoseconds that a replicate takes."""

    @abstractmethod
    def under(self, multipliers: Floats) -> Floats:
        """Its factors in some resamples, whose `multipliers` are of the frame's weights. NaN if it fails."""

    @property
    def earlier(self) -> Floats:
        return np.ones(len(self.frame.rows)) if self.frame.weights is None else self.frame.weights
