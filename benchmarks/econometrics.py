"""Instruments, two-way clusters and event studies against `feols` loops. Times are a replicate's.

RSCRIPT names an Rscript that has fixest.
"""

from collections.abc import Iterator

import numpy as np

from benchmarks import shapes
from benchmarks.glm import ROWS, against, grouped, r_loop
from benchmarks.peers import ours
from benchmarks.report import Row

_OPTIONS = "notes = FALSE, nthreads = 1"
"""With instruments, fixest fails under only.coef."""


def measure() -> Iterator[Row]:
    random, frame = np.random.default_rng(3), grouped(10, firm=2000, year=12)
    frame = frame.assign(z=frame.x8 + random.normal(size=ROWS), treated=frame.firm % 2)
    terms = " + ".join(f"x{j}" for j in range(8))
    for what, formula, target in (
        ("instrumental variables at 21,613 × 10", f"y ~ {terms} | x8 ~ z", 150),
        ("the same, absorbing 2,000 levels", f"y ~ {terms} | firm | x8 ~ z", 50),
    ):
        theirs = r_loop(frame, "fixest", f"feols({formula}, d[i, ], vcov = 'iid', {_OPTIONS})", "NULL", 60)
        own = ours(shapes.study(frame, formula, scheme="pairs", intervals=["percentile"]))
        yield against(f"{what}, against a `feols` loop", own, theirs, target)

    drawn = {
        "firm": "tabulate(sample(2000, replace = TRUE), 2000)",
        "year": "tabulate(sample(12, replace = TRUE), 12)",
    }
    for what, formula, cluster in (
        ("two-way clusters at 21,613 × 10", f"y ~ {terms} + x8", ["firm", "year"]),
        (
            "an event study of 2,000 firms and 12 years",
            "y ~ i(year, treated, ref = 5) | firm + year",
            ["firm"],
        ),
    ):
        weights = " * ".join(f"{drawn[name]}[d${name} + 1]" for name in cluster)
        theirs = r_loop(
            frame,
            "fixest",
            f"feols({formula}, d, weights = {weights}, only.coef = TRUE, {_OPTIONS})",
            "NULL",
            60,
        )
        own = ours(shapes.study(frame, formula, cluster=cluster, intervals=["percentile"]))
        yield against(f"{what}, against a weighted `feols` loop", own, theirs, 50)
