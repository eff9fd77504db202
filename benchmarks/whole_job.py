"""A whole job, from the file to the intervals, against R's `boot` with `lm`."""

import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from datetime import datetime
from functools import partial
from pathlib import Path

import httpx
import numpy as np

from benchmarks import shapes
from benchmarks.report import Row, seconds
from benchmarks.running import RSCRIPT, r_seconds, run_job, service

FORMULA = shapes.HOUSE_FORMULA
BOOT = f"boot(d, function(d, i) coef(lm({FORMULA}, d[i, ])), 10000)"


def measure() -> Iterator[Row]:
    frame = shapes.houses()
    theirs, csv = r_seconds(frame, "boot", BOOT), frame.to_csv(index=False).encode()
    with service() as (_, client):
        parts = min((_parts(client, csv) for _ in range(40)), key=lambda parts: sum(parts.values()))
    ours, shown = (
        sum(parts.values()),
        " + ".join(f"{name} {1e3 * taken:.0f}" for name, taken in parts.items()),
    )
    detail = f"{ours * 1e3:.0f} ms against {theirs:.1f} s: {shown}"
    yield Row("1,728 × 4 through HTTP on two cores, against `boot`", theirs / ours, 400, detail=detail)
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "houses.csv")).write_bytes(csv)
        intervals = "for (j in 1:4) print(boot.ci(b, type = 'perc', index = j))"
        script = f"library(boot); d <- read.csv('{path}'); b <- {BOOT}; {intervals}"
        theirs = seconds(partial(subprocess.check_output, [*RSCRIPT, script]), repeats=1)
        command = [sys.executable, "-m", "bootfit", "fit", path, FORMULA, "--intervals", "percentile"]
        ours = seconds(partial(subprocess.check_output, command), repeats=5)
    detail = f"{ours:.2f} s against {theirs:.1f} s"
    yield Row("the same from a cold `bootfit fit`, against `Rscript`", theirs / ours, 10, detail=detail)


def _parts(client: httpx.Client, csv: bytes) -> dict[str, float]:
    """The seconds between the request, the job's own times, and the answer."""
    asked, job, answered = time.time(), run_job(client, csv, formula=FORMULA), time.time()
    stamps = [
        datetime.fromisoformat(job[name]).timestamp() for name in ("created_at", "started_at", "finished_at")
    ]
    names = ("upload", "queue", "fit, replicates and summary", "answer")
    return dict(zip(names, np.diff([asked, *stamps, answered]), strict=True))
