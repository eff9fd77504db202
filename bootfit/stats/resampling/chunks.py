"""Read a stage's finished chunks in bounded memory."""

from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping

import numpy as np

from bootfit.arrays import Arrays, Floats
from bootfit.stats.names import DITHERED, REPLICATES

Outputs = Callable[[str], Iterable[Arrays]]
"""Gives the arrays of a stage's finished chunks, in order."""

_SMALL_CELLS, _HELD_CELLS = 2**19, 2**22


class Chunks:
    """Reads a stage's arrays by column. Many replicates take several passes, a few columns at a time."""

    def __init__(self, outputs: Outputs, places: Mapping[Hashable, tuple[str, int]]) -> None:
        """`places` gives each quantity's array and column among the replicates."""
        self._read_again, self._places = outputs, places
        self._small: dict[str, list[Arrays]] = {}
        self._held: dict[tuple[str, str], tuple[range, Floats]] = {}

    def outputs(self, stage: str) -> Iterator[Arrays]:
        """A small stage is read from the store only once."""
        if stage in self._small:
            yield from self._small[stage]
            return
        kept, cells = [], 0
        for chunk in self._read_again(stage):
            cells += sum(array.size for array in chunk.values())
            if cells <= _SMALL_CELLS:
                kept.append(chunk)
            yield chunk
        if cells <= _SMALL_CELLS:
            self._small[stage] = kept

    def replicates(self, quantity: Hashable, dithered: bool = False) -> Floats:
        array, index = self._places[quantity]
        return self.column(REPLICATES, DITHERED + array if dithered else array, index)

    def column(self, stage: str, array: str, index: int) -> Floats:
        if index not in self._held.get((stage, array), (range(0),))[0]:
            self._held.pop((stage, array), None)
            self._held[stage, array] = self._read(stage, array, index)
        columns, values = self._held[stage, array]
        return values[index - columns.start, :].copy()

    def head(self, stage: str, array: str, rows: int) -> Floats:
        pieces = []
        for chunk in self.outputs(stage):
            pieces.append(chunk[array])
            if sum(map(len, pieces)) >= rows:
                break
        return np.vstack(pieces)[:rows]

    def _read(self, stage: str, array: str, index: int) -> tuple[range, Floats]:
        """All columns while they fit; past that, fewer and fewer from `index` on."""
        columns, pieces, rows = None, [], 0
        for chunk in self.outputs(stage):
            columns, rows = columns or range(chunk[array].shape[1]), rows + len(chunk[array])
            pieces.append(chunk[array][:, columns.start : columns.stop].T.copy())
            if rows * len(columns) > _HELD_CELLS and len(columns) > 1:
                kept = range(index, min(index + len(columns) * 2 // 3, columns.stop))
                pieces = [piece[index - columns.start :][: len(kept)].copy() for piece in pieces]
                columns = kept
        return columns or range(0), np.hstack(pieces)
