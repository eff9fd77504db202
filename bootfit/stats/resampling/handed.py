"""Weights that an earlier step has computed, as a scheme, so that any model's fast refit can take them."""

from collections.abc import Iterator

import numpy as np

from bootfit.arrays import Floats
from bootfit.contract.spec import Spec
from bootfit.stats.kernels.streams import Words
from bootfit.stats.resampling.scheme import Tiles, Weights, tiles_of


class Handed(Weights):
    """It draws nothing. In place of a stream, each replicate is given the bits of its rows' weights."""

    @classmethod
    def describe(cls, spec: Spec) -> str:
        return "reweighting the rows"

    @property
    def is_whole(self) -> bool:
        return False

    @property
    def is_by_row(self) -> bool:
        return False

    def tiles(self, streams: Words) -> Iterator[Floats]:
        return tiles_of(streams.view(np.float64))

    def passes(self, streams: Words, several: bool) -> Tiles:
        return lambda: self.tiles(streams)
