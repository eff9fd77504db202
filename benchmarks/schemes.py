"""The other schemes and absorbed effects, against the peers that have them, one thread each."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks import peers, shapes
from benchmarks.peers import Peers, looped, normal_equations, random
from benchmarks.report import Row, seconds
from bootfit import local, tables
from bootfit.contract.spec import Spec
from bootfit.settings import Settings

ROWS, COLUMNS, CLUSTERS, BLOCK = 21_613, 10, 70, 20


def measure() -> Iterator[Row]:
    yield from _schemes()
    yield _absorbed(firms=2000, periods=10, each=10)
    yield _absorbed(firms=5000, periods=300, each=10)
    yield _absorbed(firms=100_000, periods=10, each=10)


def _schemes() -> Iterator[Row]:
    frame = shapes.dense(ROWS, COLUMNS)
    grouped = frame.assign(g=np.arange(ROWS) % CLUSTERS)
    x, y = np.column_stack([np.ones(ROWS), frame.drop(columns="y")]), frame.y.to_numpy()
    x = np.ascontiguousarray(x)
    others, members = Peers(frame, x, y), [np.flatnonzero(grouped.g == g) for g in range(CLUSTERS)]
    projection, residuals = np.linalg.pinv(x), y - x @ normal_equations(x, y)

    def clusters() -> None:
        rows = np.concatenate([members[g] for g in random.integers(CLUSTERS, size=CLUSTERS)])
        normal_equations(x.take(rows, axis=0), y.take(rows))

    def bayesian() -> None:
        weighted = x.T * random.standard_exponential(ROWS)
        np.linalg.solve(weighted @ x, weighted @ y)

    def row(name: str, times: dict[str, float], floor: float = 0.0, **fields: object) -> Row:
        own = peers.ours(shapes.study(grouped, "y ~ . - g", intervals=["percentile"], **fields))
        return peers.against_fastest(f"{name} at {ROWS:,} × {COLUMNS}", own, times, floor=floor)

    by_cluster = {"NumPy": looped(clusters), "`vcovBS`": Peers(grouped, x, y).vcov_bs("xy", "d$g")}
    yield row(f"{CLUSTERS} clusters", by_cluster, cluster="g")
    strata = np.arange(ROWS) % CLUSTERS
    sizes = np.bincount(strata)
    firsts, among = np.repeat(np.arange(CLUSTERS), sizes - 1), np.repeat(sizes, sizes - 1)

    def rescaled() -> None:
        counts = np.bincount(firsts + CLUSTERS * random.integers(among), minlength=ROWS)
        weighted = x.T * (counts * (sizes / (sizes - 1))[strata])
        np.linalg.solve(weighted @ x, weighted @ y)

    yield row(f"rescaled in {CLUSTERS} strata", {"NumPy": looped(rescaled)}, strata="g")
    drawn = looped(lambda: projection @ residuals.take(random.integers(ROWS, size=ROWS)))
    picks, uniforms, room = random.integers(ROWS, size=ROWS), random.random(ROWS), np.empty(ROWS)
    product = 2 * ROWS * COLUMNS / peers.gemm_rate()
    floor = product + looped(lambda: residuals.take(picks, out=room, mode="wrap"))
    yield row("residual", {"NumPy": drawn, "`vcovBS`": others.vcov_bs("residual")}, floor, scheme="residual")
    signed = looped(lambda: projection @ (residuals * (2 * random.integers(2, size=ROWS) - 1)))
    yield row("wild", {"NumPy": signed, "`vcovBS`": others.vcov_bs("wild")}, product, scheme="wild")
    floor = product * (COLUMNS + 5) / 4 + looped(lambda: np.log(uniforms, out=room))
    yield row("Bayesian", {"NumPy": looped(bayesian)}, floor, scheme="bayesian")
    statistic = "function(i) .lm.fit(x[i, ], y[i])$coefficients"
    blocks = {
        "arch": others.arch("StationaryBootstrap", BLOCK),
        "`tsboot`": others.in_r("boot", f"tsboot(seq_along(y), {statistic}, R, {BLOCK}, 'geom')"),
    }
    yield row("block", blocks, product * (COLUMNS + 3) / 2, scheme="block", block_length=BLOCK)


def _absorbed(firms: int, periods: int, each: int) -> Row:
    """Our whole job, fit and intervals included, against as many of pyfixest's fits as it has replicates."""
    import pyfixest

    firm = np.arange(firms * each) // each
    years = random.random((firms, periods)).argsort(axis=1)[:, :each].ravel()
    frame, formula = shapes.dense(len(firm), 3).assign(firm=firm, year=years), "y ~ x0 + x1 | firm + year"

    def replicate() -> pd.Series:
        rows = (random.integers(firms, size=firms)[:, None] * each + np.arange(each)).ravel()
        lean = {"lean": True, "copy_data": False, "store_data": False}
        return pyfixest.feols(
            formula, frame.take(rows).assign(firm=firm).reset_index(drop=True), **lean
        ).coef()

    settings, spec = Settings(concurrency=1), Spec.parse({"formula": formula, "cluster": "firm"})
    replicate()
    theirs = looped(replicate) * spec.replicates
    local.run_job(
        spec.model_copy(update={"replicates": 1}), table := tables.from_frame(frame, settings), settings
    )
    own = seconds(lambda: local.run_job(spec, table, settings), repeats=1)
    what = f"{firms:,} firms and {periods} periods absorbed, by cluster, against looping pyfixest"
    return Row(what, theirs / own, 20, detail=f"{own:.1f} s against {theirs:,.0f} s")
