"""The same bootstraps by other means, each as its best users would write it. Times are a replicate's."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import DTypeLike
from scipy import stats

from benchmarks.report import Row, seconds
from benchmarks.running import r_seconds
from bootfit.arrays import Floats
from bootfit.stats.job import steps
from bootfit.stats.names import REPLICATES

random = np.random.default_rng(0)
R_MATRIX = "x <- model.matrix(y ~ ., d); y <- d$y"


def each(run: Callable[[int], object], budget: float = 0.3, least: int = 2) -> float:
    """`run` draws a given number of replicates. It is given about `budget` seconds' worth."""
    count = least
    while (taken := seconds(lambda: run(count), repeats=1)) < budget / 4:  # noqa: B023
        count *= 4
    count = max(least, int(count * budget / taken) // least * least)
    return seconds(lambda: run(count)) / count


def looped(replicate: Callable[[], object]) -> float:
    return each(lambda count: [replicate() for _ in range(count)])


def ours(job: steps.Prepared) -> float:
    return each(lambda count: steps.run(job, REPLICATES, range(count)), least=job.works[REPLICATES].block)


def against_fastest(
    what: str, own: float, peers: dict[str, float], target: float = 10, floor: float = 0.0
) -> Row:
    """Where the `floor` of the arithmetic puts the target out of reach, the target is twice the floor."""
    ranked = sorted(peers, key=peers.__getitem__)
    fastest = peers[ranked[0]]
    times = [f"{microseconds(own)} µs", *(f"{name} {microseconds(peers[name])}" for name in ranked)]
    if floor:
        times.append(f"the floor {microseconds(floor)}")
    if floor > fastest / target:
        target = round(fastest / floor / 2, 1)
    return Row(f"{what}, against the fastest peer", fastest / own, target, detail="; ".join(times))


def gemm_rate(kind: DTypeLike = np.float64) -> float:
    """The most flops a second that BLAS reaches."""

    def rate(size: int) -> float:
        left, right, out = np.ones((3, size, size), kind)
        return 2 * size**3 / seconds(lambda: np.matmul(left, right, out=out), repeats=5)

    return max(map(rate, (256, 512, 1024, 2048)))


def microseconds(taken: float) -> str:
    return f"{taken * 1e6:,.{2 if taken < 1e-5 else 0}f}"


def normal_equations(x: Floats, y: Floats) -> Floats:
    return np.linalg.solve(x.T @ x, y @ x)


@dataclass(frozen=True)
class Peers:
    frame: pd.DataFrame
    x: Floats
    y: Floats

    def by_rows(self, solve: Callable[[Floats, Floats], object]) -> float:
        def replicate() -> None:
            rows = random.integers(len(self.y), size=len(self.y))
            solve(self.x.take(rows, axis=0), self.y.take(rows))

        return looped(replicate)

    def scipy(self) -> float:
        def statistic(rows: Any) -> Floats:
            return normal_equations(self.x.take(rows, axis=0), self.y.take(rows))

        options = {"vectorized": False, "method": "percentile", "batch": 1 + 2**17 // len(self.y)}
        data = (np.arange(len(self.y)),)
        return each(lambda count: stats.bootstrap(data, statistic, n_resamples=count, **options))

    def arch(self, kind: str = "IIDBootstrap", *length: int) -> float:
        from arch import bootstrap

        sampler = getattr(bootstrap, kind)(*length, self.x, self.y, seed=0)
        return each(lambda count: sampler.apply(normal_equations, count))

    def in_r(self, package: str, call: str, setup: str = R_MATRIX) -> float:
        """`call` draws R replicates."""
        count = int(np.clip(3e8 / self.x.size / (5 + self.x.shape[1]), 3, 5000))
        return r_seconds(self.frame, package, call, f"R <- {count}; {setup}") / count

    def boot(self) -> float:
        return self.in_r("boot", "boot(y, function(y, i) .lm.fit(x[i, ], y[i])$coefficients, R)")

    def vcov_bs(self, kind: str, cluster: str = "NULL") -> float:
        call = f"vcovBS(m, {cluster}, R, type = '{kind}')"
        return self.in_r("sandwich", call, "m <- lm(y ~ ., d[names(d) != 'g'])")
