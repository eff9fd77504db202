"""The small-sample corrections of HC2, HC3 and CR1."""

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.kernels.solve import LOST


def over_leverage(values: Floats, leverage: Floats, power: float = 1) -> Floats:
    """values / (1 − h) ** power. A row that the fit passes through has no residual to inflate."""
    rest = 1 - leverage
    return values / np.where(rest > LOST, rest, np.inf) ** power


def cr1_factor(clusters: int, rows: Floats | int, rank: Floats | int) -> Floats:
    return np.asarray(np.divide(clusters * (rows - 1), (clusters - 1) * (rows - rank)))
