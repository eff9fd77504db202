"""A function of one's own against SciPy, an AUC against NumPy and rapidstats, and computed columns."""

import time
from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
import polars
import rapidstats
from scipy import stats
from scipy.special import expit

from benchmarks import peers, shapes
from benchmarks.report import Row, seconds
from bootfit import local, tables
from bootfit.contract.spec import Spec
from bootfit.settings import NamedFunction, Settings
from bootfit.stats.job import steps
from bootfit.stats.names import REPLICATES

_CALLS = 4000
_DOUBLY_ROBUST = "mean(y1 - y0 + a * (y - y1) / e - (1 - a) * (y - y0) / (1 - e))"


def measure() -> Iterator[Row]:
    yield from _function()
    for rows in (2000, 100_000):
        yield from _auc(rows)
    yield from _columns()


def _function() -> Iterator[Row]:
    def busy(_resample: object) -> float:
        """It holds the GIL for a millisecond. Being local, it is sent whole, as a notebook's would be."""
        until = time.thread_time() + 1e-3
        while time.thread_time() < until:
            pass
        return until

    frame = shapes.dense(2000, 3)
    spec = Spec.parse({"derived": {"it": {"function": "busy"}}, "replicates": _CALLS - 200, "seed": 1})
    named = {"busy": NamedFunction.model_validate({"import": busy, "seconds": None})}
    one, two = (Settings(concurrency=cores, functions=named) for cores in (1, 2))
    table = tables.from_frame(frame, one)
    job = steps.prepare(steps.check(spec, table.profile, one), table, one)
    each = seconds(lambda: steps.run(job, REPLICATES, range(320))) / 320
    job.close()
    detail = f"{peers.microseconds(each - 1e-3)} µs"
    yield Row("the overhead on a function of 1 ms, over its own time", each / 1e-3 - 1, 0.1, True, detail)
    ours = seconds(lambda: local.run_job(spec, table, two), repeats=1)
    options: dict[str, Any] = {"vectorized": False, "method": "percentile", "n_resamples": _CALLS}
    theirs = seconds(lambda: stats.bootstrap([frame.y.to_numpy()], busy, **options), repeats=1)
    what = f"{_CALLS:,} such calls on two cores, start included, against `scipy.stats.bootstrap`"
    yield Row(what, theirs / ours, 1.8, detail=f"{ours:.2f} s against {theirs:.2f} s")


def _auc(rows: int) -> Iterator[Row]:
    random = np.random.default_rng(0)
    score = random.normal(size=rows)
    y = (random.random(rows) < expit(score)) * 1.0
    own = peers.ours(
        shapes.study(pd.DataFrame({"y": y, "score": score}), None, derived={"it": "auc(y, score)"})
    )
    cases = y[np.argsort(score)]

    def loop(count: int) -> list[float]:
        found = []
        for _ in range(count):
            counts = np.bincount(random.integers(rows, size=rows), minlength=rows)
            events = counts * cases
            below = np.cumsum(counts - events)
            found.append(events @ below / events.sum() / below[-1])
        return found

    def rapid(count: int) -> object:
        return rapidstats.Bootstrap(iterations=count, seed=1).roc_auc(
            polars.Series(y > 0), polars.Series(score)
        )

    for name, peer, target in (("a NumPy loop on sorted rows", loop, 4), ("rapidstats", rapid, 25)):
        theirs = peers.each(peer)
        detail = f"{peers.microseconds(own)} µs against {peers.microseconds(theirs)}"
        yield Row(f"an AUC on {rows:,} rows, against {name}", theirs / own, target, detail=detail)


def _columns() -> Iterator[Row]:
    random, frame, settings = np.random.default_rng(0), shapes.dense(21_613, 10), Settings(concurrency=1)
    right = " + ".join(frame.columns.drop("y"))
    table = tables.from_frame(
        frame.assign(a=1.0 * (random.random(len(frame)) < expit(frame.x0 / 2))), settings
    )
    models = {"ps": {"formula": f"a ~ {right}", "model": "logistic"}, "mu": {"formula": f"y ~ a + {right}"}}
    columns = {"e": "fitted(ps)", "y1": "predict(mu, a = 1)", "y0": "predict(mu, a = 0)"}
    weighted = {
        "ps": models["ps"],
        "mu": models["mu"] | {"weights": "a / fitted(ps) + (1 - a) / (1 - fitted(ps))"},
    }

    def timed(**fields: object) -> float:
        return seconds(partial(local.run_job, Spec.parse({"replicates": 2000, **fields}), table, settings), 2)

    apart = sum(timed(**model) for model in models.values())
    for what, fields in (
        (
            "a doubly robust estimate",
            {"models": models, "columns": columns, "derived": {"it": _DOUBLY_ROBUST}},
        ),
        ("a model with refitted propensity weights", {"models": weighted}),
    ):
        whole = timed(**fields)
        detail = f"{whole:.2f} s against {apart:.2f} s"
        yield Row(f"{what} at 21,613 × 10, over the sum of its models", whole / apart, 3, True, detail)
