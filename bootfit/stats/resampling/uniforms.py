"""Random numbers that depend on no seed, for what must be the same in every job on a table."""

import numpy as np

from bootfit.arrays import Floats
from bootfit.stats.kernels.picks import draw_uniforms
from bootfit.stats.kernels.streams import open_streams, stream_key


def fixed_uniforms(stream: str, count: int) -> Floats:
    uniforms = np.empty((1, count))
    draw_uniforms(open_streams(stream_key(0, stream), 0, 1), uniforms)
    return uniforms[0, :]
