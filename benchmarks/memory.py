"""A worker's peak memory, as a share of what it is allowed."""

import re
from collections.abc import Iterator
from pathlib import Path

import psutil

from benchmarks import shapes
from benchmarks.report import Row
from benchmarks.running import run_job, service


def peak_megabytes(process_id: int) -> float:
    status = Path(f"/proc/{process_id}/status").read_text()
    return int(re.findall(r"VmHWM:\s+(\d+)", status)[0]) * 1024 / 1e6


def measure() -> Iterator[Row]:
    """Only summarising grows with the replicates, and not with the rows, so the long job has few rows."""
    with service() as (server, client):
        for rows, replicates in [(21_613, 20_000), (200, 1_000_000)]:
            csv = shapes.dense(rows, 40).to_csv(index=False).encode()
            run_job(client, csv, formula="y ~ .", replicates=replicates)
        peak = peak_megabytes(psutil.Process(server.pid).children()[0].pid)
    what = "a worker's memory at 21,613 × 40, then a million replicates of 40 terms, over 500 MB"
    yield Row(what, peak / 500, 1, at_most=True, detail=f"{peak:.0f} MB")
