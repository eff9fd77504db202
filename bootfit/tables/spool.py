"""Batches of rows, in memory up to a budget and then on disk, to be read back by column or by batch."""

import io
import tempfile
import threading
from collections import defaultdict
from collections.abc import Iterator
from contextlib import ExitStack
from typing import BinaryIO, cast

import pyarrow as pa


def temporary(files: ExitStack) -> BinaryIO:
    return cast(BinaryIO, files.enter_context(tempfile.TemporaryFile()))


class Spool:
    def __init__(self, file: BinaryIO, held_bytes: int = 0) -> None:
        self._file, self._room, self._lock = file, held_bytes, threading.Lock()
        self._schemas: dict[int, pa.Schema] = {}
        self._chunks: dict[int, list[pa.Array | tuple[int, int]]] = defaultdict(list)

    def append(self, column: int, values: pa.Array) -> None:
        if self._room > 0:
            self._room -= values.nbytes
            self._chunks[column].append(values)
            return
        batch = pa.record_batch([values], ["values"])
        self._schemas.setdefault(column, batch.schema)
        start = self._file.seek(0, io.SEEK_END)
        self._chunks[column].append((start, self._file.write(batch.serialize())))

    def chunk(self, column: int, batch: int) -> pa.Array:
        if not isinstance(kept := self._chunks[column][batch], tuple):
            return kept
        with self._lock:
            self._file.seek(kept[0])
            stored = self._file.read(kept[1])
        return pa.ipc.read_record_batch(pa.py_buffer(stored), self._schemas[column]).column(0)

    def chunks(self, column: int) -> Iterator[pa.Array]:
        return (self.chunk(column, batch) for batch in range(len(self._chunks[column])))

    def column(self, column: int) -> pa.ChunkedArray:
        return pa.chunked_array(list(self.chunks(column)))
