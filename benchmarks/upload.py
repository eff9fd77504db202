"""Reading and storing a CSV of 10 columns, against pandas.read_csv. Each run has a process of its own."""

import multiprocessing
import tempfile
from collections.abc import Callable, Iterator
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.csv

from benchmarks.report import Row, seconds
from bootfit.contract.spec import ReadOptions
from bootfit.settings import Limits
from bootfit.tables import ingest

MILLION = 1_000_000


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "table.csv"
        write_table(path, millions=1)
        peer, _ = _alone(pd.read_csv, path, repeats=3)
        small, small_peak = _alone(_upload, path, repeats=3)
        write_table(path, millions=10)
        large, large_peak = _alone(_upload, path, repeats=1)
    detail = f"{small:.2f} s against {peer:.2f} s"
    yield Row("upload of 1M x 10, time over pandas.read_csv's", small / peer, 3, at_most=True, detail=detail)
    yield Row("upload of 1M x 10, peak memory in GB", small_peak, 1, at_most=True)
    yield Row("upload of 10M rows, time over 1M's", large / small, 13, at_most=True, detail=f"{large:.1f} s")
    yield Row("upload of 10M x 10, peak memory in GB", large_peak, 4, at_most=True)


def write_table(path: Path, millions: int) -> None:
    random = np.random.default_rng(1)
    with path.open("wb") as file:
        for million in range(millions):
            columns = {f"x{at}": random.normal(size=MILLION).round(6) for at in range(8)}
            columns["count"] = random.integers(0, 5000, MILLION)
            columns["style"] = random.choice(["ranch", "lodge", "victorian"], MILLION)
            pyarrow.csv.write_csv(
                pa.table(columns), file, pyarrow.csv.WriteOptions(include_header=not million)
            )


def _upload(path: Path) -> None:
    with path.open("rb") as source, ingest(source, ReadOptions(), Limits()) as upload:
        for part in upload.parts():
            path.with_suffix(".part").write_bytes(part)


def _alone(action: Callable[[Path], object], path: Path, repeats: int) -> tuple[float, float]:
    with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as process:
        return process.submit(_seconds_and_peak, action, path, repeats).result()


def _seconds_and_peak(action: Callable[[Path], object], path: Path, repeats: int) -> tuple[float, float]:
    best = seconds(lambda: action(path), repeats)
    # Linux's getrusage would count the parent's peak too.
    kilobytes = Path("/proc/self/status").read_text().partition("VmHWM:")[2].split()[0]
    return best, int(kilobytes) * 1024 / 1e9
