"""Quantile regression against quantreg's fastest bootstrap. Times are a replicate's.

RSCRIPT names an Rscript that has quantreg.
"""

from collections.abc import Iterator

import pandas as pd

from benchmarks import shapes
from benchmarks.peers import R_MATRIX, microseconds, ours
from benchmarks.report import Row
from benchmarks.running import r_seconds

ROWS = 21_613


def measure() -> Iterator[Row]:
    for rows, quantile, target, count in ((ROWS, 0.5, 10, 300), (ROWS, 0.95, 5, 300), (10**6, 0.5, 5, 10)):
        frame = shapes.dense(rows, 10)
        setup = f"{R_MATRIX}; b <- rq.fit(x, y, {quantile}, method = 'pfn')$coefficients"
        theirs = r_seconds(frame, "quantreg", f"boot.rq.pwxy(x, y, {quantile}, b, {count})", setup) / count
        own = _time(frame, quantile)
        what = f"the {quantile} quantile at {rows:,} × 10, against `boot.rq.pwxy`"
        yield Row(what, theirs / own, target, detail=f"{microseconds(own)} µs against {microseconds(theirs)}")

    groups = shapes.dense(ROWS, 10).gt(0).astype(float)
    frame = groups.assign(y=shapes.dense(ROWS, 2).y + groups.x1)
    tied, plain = _time(frame.round(), 0.5), _time(frame, 0.5)
    detail = f"{microseconds(tied)} µs, for two refits, against {microseconds(plain)}"
    yield Row(
        "a median of whole numbers, over one with no ties", tied / plain, 4, at_most=True, detail=detail
    )


def _time(frame: pd.DataFrame, quantile: float) -> float:
    return ours(shapes.study(frame, "y ~ .", model="quantile", quantile=quantile))
