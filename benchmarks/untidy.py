"""What real tables have and simulated ones lack: repeated rows, rare levels and long tails."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks import shapes
from benchmarks.glm import ROWS, against
from benchmarks.peers import microseconds, ours
from benchmarks.report import Row

_USERS = 1_000_000


def measure() -> Iterator[Row]:
    random = np.random.default_rng(1)
    users = pd.DataFrame(
        {"arm": random.integers(2, size=_USERS), "bought": 1 * (random.random(_USERS) < 0.05)}
    )
    users["revenue"] = users.bought * random.exponential(9, _USERS)
    yield _against_pairs("conversions", users, "bought ~ arm", 100)
    yield _against_pairs("revenue that is 95% zeros", users, "revenue ~ arm", 10)
    yield _counts()
    yield _single_event()
    yield _long_tails()
    yield _factor_effects("linear")
    yield _factor_effects("logistic")


def _against_pairs(what: str, frame: pd.DataFrame, formula: str, target: float) -> Row:
    own, pairs = (ours(shapes.study(frame, formula, scheme=scheme)) for scheme in (None, "pairs"))
    return against(f"{what} on {len(frame):,} rows, against `scheme: pairs`", own, pairs, target)


def _over(what: str, own: float, other: float, target: float) -> Row:
    return Row(what, own / other, target, at_most=True, detail=f"{own:.3f} s against {other:.3f} s")


def _counts() -> Row:
    cells = pd.DataFrame({"arm": [0, 0, 1, 1], "bought": [0, 1, 0, 1], "n": [475, 25, 470, 30]})
    billion, thousand = (
        shapes.whole_job(cells.assign(n=cells.n * times), formula="bought ~ arm", counts="n")
        for times in (10**6, 1)
    )
    return _over("a job of a billion users in `counts`, over one of a thousand", billion, thousand, 1.5)


def _single_event() -> Row:
    frame = shapes.dense(ROWS, 9)
    frame = frame.assign(y=1 * (frame.y > 3), kind=np.where(np.arange(ROWS) < 30, "rare", "common"))
    frame.loc[:29, "y"] = [1] + [0] * 29
    rare, common = (
        ours(shapes.study(each, "y ~ .", model="logistic"))
        for each in (frame, frame.assign(kind=np.where(np.arange(ROWS) % 2, "odd", "even")))
    )
    what = f"logistic at {ROWS:,} × 10 with one event in a level, over one with many"
    return Row(
        what, rare / common, 2, at_most=True, detail=f"{microseconds(rare)} µs against {microseconds(common)}"
    )


def _long_tails() -> Row:
    frame = shapes.dense(ROWS, 10)
    frame = frame.assign(y=np.exp(frame.y / 5))
    raw, logs = (shapes.whole_job(frame, formula=f"{response} ~ .") for response in ("y", "log(y)"))
    return _over(f"a job on prices at {ROWS:,} × 10, over one on their logs", raw, logs, 1.3)


def _factor_effects(model: str) -> Row:
    random, rows = np.random.default_rng(1), 110_000
    frame = pd.DataFrame({"x": random.normal(size=rows), "y": 1 * (random.random(rows) < 0.3)})
    fields = {"formula": "y ~ factor(f) + x", "model": model, "effects": ["f"], "replicates": 200}
    many, few = (
        shapes.whole_job(frame.assign(f=random.integers(levels, size=rows)), **fields) for levels in (50, 5)
    )
    return _over(
        f"a {model} job with the effects of 50 levels on {rows:,} rows, over one with 5", many, few, 4
    )
