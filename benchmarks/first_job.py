"""The first `bootfit fit` after an install, which waits for the compiler, against release 0.1.0's."""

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
from bootfit.stats.models.estimator import MODELS

RELEASE, CLONE = "b955aa5", Path(__file__).parents[1]


def measure() -> Iterator[Row]:
    with tempfile.TemporaryDirectory() as folder:
        simulate(189).to_csv(table := Path(folder, "table.csv"), index=False)
        archive = subprocess.check_output(["git", "archive", RELEASE, "bootfit"], cwd=CLONE)
        subprocess.run(["tar", "-x", "-C", folder], input=archive, check=True)
        released = seconds(partial(_first_job, Path(folder), table, "linear"))
        for model in MODELS:
            own = seconds(partial(_first_job, CLONE, table, model), repeats=2)
            what = f"the first {model} job after an install, over 0.1.0's linear one"
            detail = f"{own:.1f} s against {released:.1f} s"
            yield Row(what, own / released, 0.67 if model == "linear" else 1, at_most=True, detail=detail)


def _first_job(source: Path, table: Path, model: str) -> None:
    formula = f"{RESPONSES.get(model, 'y')} ~ x + size + treated + region"
    with tempfile.TemporaryDirectory() as cache:
        command = [sys.executable, "-m", "bootfit", "fit", str(table), formula, "--model", model]
        environment = os.environ | {"NUMBA_CACHE_DIR": cache}
        subprocess.run(command, cwd=source, env=environment, check=True, capture_output=True)
