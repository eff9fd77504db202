"""What the better intervals add to a job, and the wild cluster test against pyfixest's."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from benchmarks import shapes
from benchmarks.peers import looped, random
from benchmarks.report import Row, seconds
from bootfit import local, tables
from bootfit.contract.spec import Spec
from bootfit.settings import Settings
from bootfit.stats.job import steps
from bootfit.stats.kernels.streams import stream_key
from bootfit.stats.models.autoregressive import GRID
from bootfit.stats.names import REPLICATES

_DRAWS = 9999
_WILD = {"hypothesis": "x0 = 0", "method": "wild"}


def measure() -> Iterator[Row]:
    yield _added("The recommended interval at 21,613 × 40", shapes.dense(21_613, 40))
    yield _added("The same, with skewed errors and long-tailed predictors", _skewed(21_613, 40))
    yield _added(
        "The same, in 500 strata",
        shapes.dense(21_613, 40).assign(s=np.arange(21_613) % 500),
        formula="y ~ . - s",
        strata="s",
    )
    yield _added(
        "The same, for a logistic model",
        shapes.dense(21_613, 40).eval("y = x0 + x1 * x2 > 0"),
        1,
        model="logistic",
    )
    yield _added("BCa on a million rows", shapes.dense(1_000_000, 5), repeats=1, intervals=["bca"])
    yield from _wild_test()
    yield _grid(200)


def _added(what: str, frame: pd.DataFrame, repeats: int = 3, **fields: object) -> Row:
    """The whole job over its fit and replicates alone, which is less than any interval needs."""
    settings = Settings(concurrency=1)
    table = tables.from_frame(frame, settings)

    def spec(**fields: object) -> Spec:
        return steps.check(Spec.parse({"formula": "y ~ .", "seed": 1, **fields}), table.profile, settings)

    def replicates() -> None:
        job = steps.prepare(spec(**fields | {"intervals": ["percentile"]}), table, settings)
        model = job.study.coefficients
        model.refitter().replicates(
            stream_key(1, REPLICATES), range(job.fitted.spec.replicates), model.targets
        )

    local.run_job(spec(replicates=64, **fields), table, settings)
    bare = seconds(replicates, repeats)
    whole = seconds(lambda: local.run_job(spec(**fields), table, settings), repeats)
    return Row(
        f"{what}, over the replicates alone", whole / bare, 1.2, True, f"{whole:.2f} s against {bare:.2f} s"
    )


def _skewed(rows: int, columns: int) -> pd.DataFrame:
    random = np.random.default_rng(0)
    x = random.lognormal(size=(rows, columns - 1))
    return pd.DataFrame(x).add_prefix("x").assign(y=x.sum(axis=1) + random.lognormal(size=rows))


def _grid(rows: int) -> Row:
    """Against a loop that draws a series and refits it, at each point of the grid."""
    frame = pd.DataFrame({"y": lfilter([1], [1, -0.95], random.normal(size=rows))})
    job, draws = shapes.study(frame, "y ~ lag(y)"), 2048

    def refit() -> float:
        y = lfilter([1], [1, -0.95], 2.0 * random.integers(2, size=rows) - 1)
        lag, response = y[:-1] - y[:-1].mean(), y[1:] - y[1:].mean()
        slope = lag @ response / (lag @ lag)
        return (slope - 0.95) * (lag @ lag) / np.linalg.norm(lag * (response - slope * lag))

    ours, theirs = seconds(lambda: steps.run(job, "grid", range(draws))) / draws, len(GRID) * looped(refit)
    detail = f"{ours * 1e6:.0f} µs; NumPy {theirs * 1e6:.0f}"
    return Row(f"The grid bootstrap at {rows} rows, against a NumPy loop", theirs / ours, 10, detail=detail)


def _clustered(rows: int) -> pd.DataFrame:
    return shapes.dense(rows, 3).assign(g=np.arange(rows) % 50)


def _wild_test() -> Iterator[Row]:
    import pyfixest

    formula, frame, settings = "y ~ x0 + x1", _clustered(100_000), Settings(concurrency=1)
    spec = Spec.parse({"formula": formula, "cluster": "g", "tests": [_WILD], "replicates": _DRAWS})
    ours = seconds(lambda: local.run_job(spec, tables.from_frame(frame, settings), settings))
    theirs = seconds(
        lambda: pyfixest.feols(formula, frame, vcov={"CRV1": "g"}).wildboottest(
            reps=_DRAWS, param="x0", seed=1
        )
    )
    detail = f"{ours * 1e3:.0f} ms against {theirs * 1e3:.0f} ms"
    yield Row("A job with a wild test on 50 clusters, against pyfixest", theirs / ours, 1, detail=detail)

    def draws(rows: int) -> float:
        job = shapes.study(_clustered(rows), formula, cluster="g", tests=[_WILD])
        return seconds(lambda: steps.run(job, "test 1", range(_DRAWS)), repeats=10)

    few, many = draws(1000), draws(100_000)
    detail = f"{many * 1e3:.1f} ms against {few * 1e3:.1f} ms"
    yield Row("Its draws on 100,000 rows, over those on 1,000", many / few, 1.5, True, detail)
