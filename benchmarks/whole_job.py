"""A whole job, from the file to the intervals, against R's `boot` with `lm`."""

import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks import shapes
from benchmarks.report import Row, seconds
from benchmarks.running import RSCRIPT, r_seconds, run_job, service

FORMULA = shapes.HOUSE_FORMULA
BOOT = f"boot(d, function(d, i) coef(lm({FORMULA}, d[i, ])), 10000)"


def measure() -> Iterator[Row]:
    frame = shapes.houses()
    theirs, csv = r_seconds(frame, "boot", BOOT), frame.to_csv(index=False).encode()
    with service() as (_, client):
        for name, fields, target in (
            ("percentile", {"intervals": "percentile"}, 200),
            ("recommended", {}, 20),
        ):
            ours = seconds(partial(run_job, client, csv, formula=FORMULA, **fields), repeats=20)
            what = f"1,728 × 4 through HTTP on two cores, {name} interval, against `boot`"
            yield Row(what, theirs / ours, target, detail=f"{ours * 1e3:.0f} ms against {theirs:.1f} s")
    with tempfile.TemporaryDirectory() as folder:
        (path := Path(folder, "houses.csv")).write_bytes(csv)
        intervals = "for (j in 1:4) print(boot.ci(b, type = 'perc', index = j))"
        script = f"library(boot); d <- read.csv('{path}'); b <- {BOOT}; {intervals}"
        theirs = seconds(partial(subprocess.check_output, [*RSCRIPT, script]), repeats=1)
        command = [sys.executable, "-m", "bootfit", "fit", path, FORMULA, "--intervals", "percentile"]
        ours = seconds(partial(subprocess.check_output, command), repeats=5)
    detail = f"{ours:.2f} s against {theirs:.1f} s"
    yield Row("the same from a cold `bootfit fit`, against `Rscript`", theirs / ours, 10, detail=detail)
