"""Effects against marginaleffects, statistics against SciPy, and twenty responses against one."""

import tracemalloc
from collections.abc import Callable, Iterator
from typing import Any

import numpy as np
import pandas as pd
from scipy import stats
from scipy.special import expit

from benchmarks import peers, shapes
from benchmarks.report import Row, seconds
from benchmarks.running import r_seconds
from bootfit import local, tables
from bootfit.arrays import Floats
from bootfit.contract.spec import Spec
from bootfit.settings import Settings
from bootfit.stats.job import steps
from bootfit.stats.names import REPLICATES

_LIFT = "(sum(y[arm == 1]) / sum(n[arm == 1])) / (sum(y[arm == 0]) / sum(n[arm == 0])) - 1"
_GAP = "quantile(ms[arm == 1], 0.95) - quantile(ms[arm == 0], 0.95)"


def measure() -> Iterator[Row]:
    yield _effect()
    yield from _statistics()
    yield _responses()


def _effect() -> Row:
    random, frame = np.random.default_rng(0), shapes.dense(21_613, 10)
    frame = frame.assign(x0=(frame.x0 > 0) * 1.0)
    frame["y"] = (random.random(len(frame)) < expit(frame.x0 + 0.5 * frame.x1 - 0.5)) * 1.0
    own, count = peers.ours(shapes.study(frame, "y ~ .", model="logistic", effects=["x0"])), 20
    call = f"inferences(avg_comparisons(m, variables = 'x0', vcov = FALSE), method = 'boot', R = {count})"
    theirs = r_seconds(frame, "marginaleffects", call, "m <- glm(y ~ ., binomial, d)") / (count + 1)
    return _against(
        "a logistic model's average effect at 21,613 × 10, against marginaleffects with `boot`",
        own,
        theirs,
        500,
    )


def _statistics() -> Iterator[Row]:
    random, rows = np.random.default_rng(0), 1_000_000
    frame = pd.DataFrame(
        {
            "arm": random.integers(2, size=rows),
            "y": random.lognormal(size=rows) * (random.random(rows) < 0.1),
            "n": 1 + random.poisson(2, rows),
            "ms": random.lognormal(5, 1, rows),
            "user": random.integers(10_000, size=rows),
        },
        dtype=float,
    )
    arms = [frame[frame.arm == arm] for arm in (0, 1)]
    y, n, ms = ([each[name].to_numpy() for each in arms] for name in ("y", "n", "ms"))

    def lift(*picks: Any) -> float:
        first, second = (y[arm].take(rows).sum() / n[arm].take(rows).sum() for arm, rows in enumerate(picks))
        return float(second / first - 1)

    def gap(first: Floats, second: Floats) -> float:
        return float(np.quantile(second, 0.95) - np.quantile(first, 0.95))

    ratio, quantiles = (shapes.study(frame, None, derived={"it": text}) for text in (_LIFT, _GAP))
    own = peers.ours(ratio)
    yield _against(
        "a ratio metric on a million rows, against `scipy.stats.bootstrap`",
        own,
        _scipy([np.arange(len(each)) for each in y], lift),
        15,
    )
    yield _against(
        "a difference of quantiles there, against the same", peers.ours(quantiles), _scipy(ms, gap), 15
    )
    few, many = (_peak(quantiles, count) for count in (128, 1280))
    yield Row(
        "its memory for ten times the replicates",
        many / few,
        1.1,
        at_most=True,
        detail=f"{many / 1e6:.0f} MB",
    )
    by_user = peers.ours(shapes.study(frame, None, derived={"it": _LIFT}, cluster="user"))
    by_row = peers.ours(shapes.study(frame, None, derived={"it": _LIFT}, scheme="pairs"))
    yield _against("the ratio metric by 10,000 clusters, against pairs of its rows", by_user, by_row, 50)


def _responses() -> Row:
    random, frame = np.random.default_rng(0), shapes.dense(21_613, 10)
    right = " + ".join(frame.columns.drop("y"))
    frame = frame.assign(**{f"y{j}": frame.y + random.normal(size=len(frame)) for j in range(20)})
    settings = Settings(concurrency=1)
    table = tables.from_frame(frame, settings)
    specs = [
        Spec.parse({"formula": f"y0 ~ {right}"}),
        Spec.parse({"models": {f"m{j}": f"y{j} ~ {right}" for j in range(20)}}),
    ]
    one, twenty = (seconds(lambda spec=spec: local.run_job(spec, table, settings)) for spec in specs)
    detail = f"{twenty:.2f} s against {one:.2f} s"
    return Row(
        "a whole job of twenty responses at 21,613 × 10, over one",
        twenty / one,
        5,
        at_most=True,
        detail=detail,
    )


def _scipy(data: list[Any], statistic: Callable[..., float]) -> float:
    options = {"vectorized": False, "method": "percentile", "batch": 1}
    return peers.each(lambda count: stats.bootstrap(data, statistic, n_resamples=count, **options))


def _peak(job: steps.Prepared, count: int) -> int:
    tracemalloc.start()
    steps.run(job, REPLICATES, range(count))
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return peak


def _against(what: str, own: float, theirs: float, target: float) -> Row:
    return Row(
        what,
        theirs / own,
        target,
        detail=f"{peers.microseconds(own)} µs against {peers.microseconds(theirs)}",
    )
