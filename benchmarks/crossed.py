"""A million rows with workers and firms absorbed, by cluster, against a loop of `feols`.

RSCRIPT names an Rscript that has fixest.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
import psutil

from benchmarks import shapes
from benchmarks.memory import peak_megabytes
from benchmarks.peers import ours
from benchmarks.report import Row, seconds
from benchmarks.running import r_seconds, run_job, service

WORKERS, YEARS, FIRMS = 100_000, 10, 10_000
FORMULA = "y ~ x0 + x1 + x2 | worker + firm"
_LOOPS = 5


def measure() -> Iterator[Row]:
    what = "a million rows absorbing 100,000 workers and 10,000 firms, by worker"
    for how, frame in (
        ("who move at random every year", careers(1, 1)),
        ("who seldom move far", careers(0.15, 0.05)),
    ):
        own = ours(shapes.study(frame, FORMULA, cluster="worker", intervals=["percentile"]))
        theirs = _feols(frame)
        detail = f"{1000 * own:.0f} ms against {1000 * theirs:,.0f}"
        yield Row(f"{what}s {how}, against a `feols` loop", theirs / own, 5, detail=detail)
    csv = careers(1, 1).to_csv(index=False).encode()
    with service() as (server, client):
        taken = seconds(lambda: run_job(client, csv, formula=FORMULA, cluster="worker", replicates=200), 1)
        peak = peak_megabytes(psutil.Process(server.pid).children()[0].pid)
    detail = f"{peak:,.0f} MB, and {taken:.0f} s from the upload to a result of 200 replicates"
    yield Row("the first of those, in GB of the worker", peak / 1000, 4, at_most=True, detail=detail)


def careers(moving: float, far: float) -> pd.DataFrame:
    """Each year a share of the workers are `moving`. A share of moves go `far`, past 100 local firms."""
    random, worker = np.random.default_rng(1), np.arange(WORKERS).repeat(YEARS)
    frame = shapes.dense(len(worker), 4)
    spell = np.cumsum((np.diff(worker, prepend=-1) > 0) | (random.random(len(worker)) < moving)) - 1
    anywhere, leaves = (
        random.integers(FIRMS, size=len(worker))[spell],
        random.random(len(worker))[spell] < far,
    )
    firm = np.where(leaves, anywhere, worker % (FIRMS // 100) * 100 + anywhere % 100)
    effects = random.normal(size=WORKERS)[worker] + random.normal(size=FIRMS)[firm]
    return frame.assign(worker=worker, firm=firm, x0=frame.x0 + effects, y=frame.y + 2 * effects)


def _feols(frame: pd.DataFrame) -> float:
    """Its fastest loop keeps each drawn worker once, with the count as a weight."""
    draw = f"w <- tabulate(sample({WORKERS}, replace = TRUE), {WORKERS})[d$worker + 1]"
    refit = f"feols({FORMULA}, d, weights = w, only.coef = TRUE, notes = FALSE, nthreads = 1)"
    setup = "d$worker <- as.integer(d$worker); d$firm <- as.integer(d$firm)"
    return r_seconds(frame, "fixest", f"for (k in 1:{_LOOPS}) {{{draw}; {refit}}}", setup) / _LOOPS
