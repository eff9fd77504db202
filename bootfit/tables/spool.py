"""Batches of rows on disk, to be read back by column or by batch."""

import io
from collections import defaultdict
from typing import BinaryIO

import pyarrow as pa


class Spool:
    def __init__(self, file: BinaryIO) -> None:
        self._file = file
        self._schemas: dict[int, pa.Schema] = {}
        self._extents: dict[int, list[tuple[int, int]]] = defaultdict(list)

    def append(self, column: int, values: pa.Array) -> None:
        batch = pa.record_batch([values], ["values"])
        self._schemas.setdefault(column, batch.schema)
        start = self._file.seek(0, io.SEEK_END)
        self._extents[column].append((start, self._file.write(batch.serialize())))

    def chunk(self, column: int, batch: int) -> pa.Array:
        start, size = self._extents[column][batch]
        self._file.seek(start)
        return pa.ipc.read_record_batch(pa.py_buffer(self._file.read(size)), self._schemas[column]).column(0)

    def column(self, column: int) -> pa.ChunkedArray:
        return pa.chunked_array([self.chunk(column, batch) for batch in range(len(self._extents[column]))])
