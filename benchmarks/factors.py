"""A whole job with a large factor among its terms, over the same job with a tenth of the levels."""

from collections.abc import Iterator
from functools import partial

import numpy as np

from benchmarks.everything.table import TERMS, simulate
from benchmarks.report import Row, seconds
from bootfit import local, tables
from bootfit.contract.spec import Spec
from bootfit.settings import Settings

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
    frame, settings = simulate(rows), Settings(concurrency=1)
    table = tables.from_frame(
        frame.assign(zip=np.random.default_rng(1).integers(levels, size=rows)), settings
    )
    spec = Spec.parse({**fields, "replicates": 1000, "seed": 1})
    return seconds(partial(local.run_job, spec, table, settings), repeats=2)
