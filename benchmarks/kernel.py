"""The pairs kernel against its peers and against the machine's floor, one thread each."""

from collections import deque
from collections.abc import Iterator

import numpy as np
from numpy.typing import DTypeLike

from benchmarks import peers, shapes
from benchmarks.peers import Peers, microseconds
from benchmarks.report import Row
from bootfit.stats.job.steps import Prepared
from bootfit.stats.kernels.products import add_table, aligned
from bootfit.stats.kernels.streams import open_streams, stream_key
from bootfit.stats.resampling.scheme import Weights

SHAPES = [(128, 7), (1728, 4), (21_613, 10), (21_613, 40), (50_000, 150), (1_000_000, 10)]
HEADLINE = (21_613, 10)
WITHIN_FLOOR = {10: 1.5, 40: 0.6, 150: 0.3}
"""The floor is that of forming the matrix in doubles, which a wide design does not do."""


def measure() -> Iterator[Row]:
    rate = peers.gemm_rate()
    for rows, columns in SHAPES:
        frame, what = shapes.dense(rows, columns), f"pairs at {rows:,} × {columns}"
        job = shapes.study(frame, "y ~ .")
        own, others = (
            peers.ours(job),
            Peers(frame, np.ascontiguousarray(job.study.fit.sample.x), frame.y.to_numpy()),
        )
        lstsq = others.by_rows(np.linalg.lstsq)
        yield Row(f"{what}, against the `lstsq` loop", lstsq / own, 30, detail=f"{microseconds(lstsq)} µs")
        times = {
            "normal equations": others.by_rows(peers.normal_equations),
            "SciPy": others.scipy(),
            "arch": others.arch(),
            "`boot`": others.boot(),
            "`vcovBS`": others.vcov_bs("xy"),
        }
        yield peers.against_fastest(what, own, times, 20 if rows == HEADLINE[0] else 10)
        if (rows, columns) == HEADLINE:
            yield _best_possible(job, min(times.values()))
        if columns in WITHIN_FLOOR:
            floor = rows * columns * (columns + 3) / rate
            detail = f"{microseconds(floor)} µs at {rate / 1e9:.0f} Gflop/s"
            yield Row(f"{what}, over the floor in doubles", own / floor, WITHIN_FLOOR[columns], True, detail)
    yield _wide()


def _best_possible(job: Prepared, peer: float) -> Row:
    """The draws, and then Q′WQ in singles and Q′We in doubles, each at the best rate in cache."""
    (rows, columns), scheme = HEADLINE, job.fitted.resampling.scheme
    assert isinstance(scheme, Weights)
    streams = open_streams(stream_key(1, "benchmark"), 0, 64)
    parts = {
        "draws": peers.looped(lambda: deque(scheme.tiles(streams), maxlen=0)) / len(streams),
        "singles": rows * columns * (columns + 1) / _best_rate(np.float32),
        "doubles": 2 * rows * columns / _best_rate(np.float64),
    }
    detail = " + ".join(f"{name} {microseconds(taken)}" for name, taken in parts.items())
    return Row(
        "the same, if nothing but its draws and arithmetic took time",
        peer / sum(parts.values()),
        20,
        detail=f"{detail} µs",
    )


def _best_rate(kind: DTypeLike) -> float:
    """In flops a second: that of BLAS, or of the kernel on products that are already made."""
    table, weights, sums = aligned(96, 1024, kind=kind), aligned(32, 1024, kind=kind), np.zeros((96, 32))
    table[:], weights[:] = 1, 1
    own = 2 * table.size * len(weights) / peers.looped(lambda: add_table(sums, table, weights))
    return max(own, peers.gemm_rate(kind))


def _wide() -> Row:
    """A row has three non-zeros, however many levels there are."""
    frame = shapes.dense(21_613, 2).assign(zipcode=peers.random.integers(70, size=21_613))
    wide = peers.ours(shapes.study(frame, "y ~ x0 + factor(zipcode)"))
    dense = peers.ours(shapes.study(shapes.dense(21_613, 71), "y ~ ."))
    detail = f"{microseconds(wide)} µs against {microseconds(dense)} µs"
    return Row(
        "21,613 × 71 with a factor of 70 levels, against 71 dense columns", dense / wide, 10, detail=detail
    )
