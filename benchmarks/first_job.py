"""The first `bootfit fit` after an install, which waits for the compiler, against R's cheapest whole job."""

import os
import subprocess
import sys
import tempfile
from collections.abc import Iterator
from functools import partial
from pathlib import Path

from benchmarks.everything.jobs import RESPONSES
from benchmarks.everything.table import simulate
from benchmarks.report import Row, seconds
from benchmarks.running import r_seconds
from bootfit.stats.models.estimator import MODELS

_TERMS = ["x", "size", "treated", "share"]


def measure() -> Iterator[Row]:
    frame = simulate(189)
    refit = f"function(d, i) coef(lm(y ~ {' + '.join(_TERMS)}, d[i, ]))"
    theirs = r_seconds(frame[["y", *_TERMS]], "boot", f"boot(d, {refit}, 10000)")
    with tempfile.TemporaryDirectory() as folder:
        frame.to_csv(table := Path(folder, "table.csv"), index=False)
        for model in MODELS:
            own = seconds(partial(_first_job, table, model), repeats=2)
            what = f"the first {model} job after an install, against `boot` with `lm`"
            yield Row(what, theirs / own, 1, detail=f"{own:.1f} s against {theirs:.1f} s")


def _first_job(table: Path, model: str) -> None:
    formula = f"{RESPONSES.get(model, 'y')} ~ {' + '.join(_TERMS)}"
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "bootfit", "fit", str(table), formula, "--model", model]
        subprocess.run(command, env=os.environ | {"NUMBA_CACHE_DIR": cache}, check=True, capture_output=True)
