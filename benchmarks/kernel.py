"""The pairs kernel against a loop that gathers rows and calls `lstsq`, one thread each."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks import shapes
from benchmarks.report import Row, seconds
from bootfit.arrays import Floats
from bootfit.stats import steps
from bootfit.stats.stages import REPLICATES


def lstsq_loop(x: Floats, y: Floats, replicates: int) -> None:
    random = np.random.default_rng(0)
    for _ in range(replicates):
        rows = random.integers(len(y), size=len(y))
        np.linalg.lstsq(x[rows], y[rows])


def measure() -> Iterator[Row]:
    for rows, columns, replicates, target in [(1728, 4, 64_000, 15), (21_613, 10, 3200, 25)]:
        study = shapes.study(shapes.dense(rows, columns), "y ~ .")
        ours = seconds(partial(steps.run, study, REPLICATES, range(replicates))) / replicates
        few = replicates // 32
        theirs = seconds(partial(lstsq_loop, study.study.fit.sample.x, study.study.fit.sample.y, few)) / few
        detail = f"{ours * 1e6:,.1f} µs against {theirs * 1e6:,.0f} µs"
        yield Row(
            f"pairs at {rows:,} × {columns}, against the `lstsq` loop", theirs / ours, target, detail=detail
        )
