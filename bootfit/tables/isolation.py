"""Runs a reader in a process of its own, with bounded memory and time.

The libraries for workbooks and for Stata, SPSS, SAS and R files believe the sizes that a file states. A
damaged one can make them crash, or take all the memory there is, and neither may reach the server.
"""

import json
import os
import pkgutil
import shutil
import subprocess
import sys
import zipfile
from collections.abc import Iterator
from contextlib import ExitStack
from dataclasses import asdict
from typing import BinaryIO

import pyarrow as pa

from bootfit.contract.results import Problem
from bootfit.contract.spec import ReadOptions
from bootfit.errors import BootfitError, TableError
from bootfit.settings import Limits
from bootfit.tables.grid import WAY_OUT, Batch, Grid, Heading, damage_reported, enforce_shape, enforce_size
from bootfit.tables.packing import ZIP, start_of
from bootfit.tables.spool import temporary

_REFUSED = 3
_LEAN = {"ARROW_DEFAULT_MEMORY_POOL": "system", "OPENBLAS_NUM_THREADS": "1"}
_LEAST_BYTES, _TIMES_THE_FILE = 2**30, 60
_LEAST_SECONDS, _BYTES_A_SECOND = 30, 200_000


def read_isolated(reader: str, source: BinaryIO, options: ReadOptions, limits: Limits) -> Grid:
    """`reader` is a function of this package, as `module:name`."""
    with ExitStack() as files:
        copy, answer = temporary(files), temporary(files)
        shutil.copyfileobj(source, copy)
        copy.seek(0)
        settings = json.dumps([options.model_dump(), limits.model_dump(include=set(Limits.model_fields))])
        command = [sys.executable, "-P", "-W", "ignore", "-m", __name__, reader, settings]
        environment = os.environ | _LEAN | {"PYTHONPATH": os.pathsep.join(map(str, sys.path))}
        ended = subprocess.run(command, stdin=copy, stdout=answer, stderr=subprocess.PIPE, env=environment)
        if ended.returncode == _REFUSED:
            raise Problem.model_validate_json(ended.stderr.splitlines()[-1]).error()
        if ended.returncode:
            cause = (
                "The file is damaged, or takes far more memory or time to read than its size accounts for."
            )
            raise TableError(
                cause, hint=f"In a workbook, delete any cells that lie far from the table. {WAY_OUT}"
            )
        answer.seek(0)
        headings, encoding, left_out = json.loads(ended.stderr.splitlines()[-1])
        batches = _batches(answer, files.pop_all())
        return Grid([Heading(**each) for each in headings], batches, encoding=encoding, left_out=left_out)


def _batches(answer: BinaryIO, files: ExitStack) -> Iterator[Batch]:
    with files:
        yield from (batch.columns for batch in pa.ipc.open_stream(answer))


def _answer(reader: str, options: ReadOptions, limits: Limits) -> None:
    """The file is standard input. Its rows go to standard output, and then its headings to standard error."""
    read, source = pkgutil.resolve_name(f"{__package__}.{reader}"), sys.stdin.buffer
    size = os.fstat(source.fileno()).st_size
    if start_of(source).startswith(ZIP):
        enforce_size(size := sum(member.file_size for member in zipfile.ZipFile(source).infolist()), limits)
    _limit_this_process(size)
    source.seek(0)
    grid, writer, rows, size = read(source, options, limits), None, 0, 0
    for columns in filter(None, grid.batches):
        batch = pa.record_batch(columns, list(map(str, range(len(columns)))))
        enforce_shape(rows := rows + len(batch), len(columns), limits)
        enforce_size(size := size + batch.nbytes - 3 * len(batch) * len(columns), limits)
        writer = writer or pa.ipc.new_stream(sys.stdout.buffer, batch.schema)
        writer.write_batch(batch)
    (writer or pa.ipc.new_stream(sys.stdout.buffer, pa.schema([]))).close()
    print(
        f"\n{json.dumps([list(map(asdict, grid.headings)), grid.encoding, grid.left_out])}", file=sys.stderr
    )


def _limit_this_process(file_bytes: int) -> None:
    if sys.platform == "linux":
        import resource

        for kind, most in {
            resource.RLIMIT_DATA: _LEAST_BYTES + _TIMES_THE_FILE * file_bytes,
            resource.RLIMIT_CPU: _LEAST_SECONDS + file_bytes // _BYTES_A_SECOND,
            resource.RLIMIT_CORE: 0,
        }.items():
            hard = resource.getrlimit(kind)[1]
            resource.setrlimit(kind, (most if hard == resource.RLIM_INFINITY else min(most, hard), hard))


if __name__ == "__main__":
    given, bounds = json.loads(sys.argv[2])
    try:
        with damage_reported():
            _answer(sys.argv[1], ReadOptions(**given), Limits(**bounds))
    except BootfitError as error:
        print(f"\n{json.dumps(Problem.of(error).model_dump())}", file=sys.stderr)
        sys.exit(_REFUSED)
