"""A whole job with a large factor among its terms, over the same job with a tenth of the levels."""

from collections.abc import Iterator

import numpy as np

from benchmarks import shapes
from benchmarks.everything.table import TERMS, simulate
from benchmarks.report import Row

JOBS = {
    "": {"formula": f"y ~ {TERMS} + factor(zip)"},
    ", by cluster": {"formula": f"y ~ {TERMS} + factor(zip)", "cluster": "firm"},
    ", skewed": {"formula": f"revenue ~ {TERMS} + factor(zip)"},
}


def measure() -> Iterator[Row]:
    for rows, levels, kinds in ((21_613, 300, JOBS), (30_000, 990, [""])):
        for kind in kinds:
            few, many = (_seconds(rows, count, JOBS[kind]) for count in (levels // 10, levels))
            what = f"a job with {levels} levels on {rows:,} rows{kind}, over one with {levels // 10}"
            yield Row(what, many / few, 4, at_most=True, detail=f"{many:.2f} s against {few:.2f} s")


def _seconds(rows: int, levels: int, fields: dict[str, str]) -> float:
    """With 1,000 replicates, so that the fit and the summary count for much."""
    frame = simulate(rows).assign(zip=np.random.default_rng(1).integers(levels, size=rows))
    return shapes.whole_job(frame, **fields, replicates=1000)
