"""Make a process ready to work."""

import numpy as np

from bootfit.stats.blas import one_thread
from bootfit.stats.kernels.streams import stream_key
from bootfit.stats.models.least_squares.fit import fit_linear
from bootfit.stats.models.sample import Sample
from bootfit.stats.resampling.pairs import Pairs


def warm_up() -> None:
    """Hold BLAS to one thread for good, and load the default kernel so that the first job does not wait."""
    one_thread.__enter__()
    fit = fit_linear(Sample(np.vander(np.arange(8.0), 2), np.arange(8.0) % 3))
    fit.refitter(Pairs(fit)).replicates(stream_key(0, "warm up"), range(1), fit.targets(np.eye(2)))
