"""Selection against leaps, logistic refits against R's `boot`, and what leave-one-out costs."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks import shapes
from benchmarks.report import Row, seconds
from benchmarks.running import r_seconds
from bootfit import local, tables
from bootfit.contract.spec import Spec
from bootfit.settings import Settings
from bootfit.stats.models.least_squares.fit import fit_linear
from bootfit.stats.sections.unseen import Unseen


def measure() -> Iterator[Row]:
    frame = shapes.dense(500, 16).eval("y = y - x0 - x1 - x2 - x3 - x4 - x5 - x6 - x7")
    search = "summary(regsubsets(x[i, ], d$y[i], nvmax = 15))$bic"
    loop = f"{{x <- as.matrix(d[1:15]); for (k in 1:1000) {{i <- sample(500, replace = TRUE); {search}}}}}"
    yield _against(
        "selection over 15 terms and 1,000 resamples, against `regsubsets`",
        _job(frame, "y ~ .", kind="selection"),
        r_seconds(frame, "leaps", loop),
        1,
    )

    frame, formula = _births(), "low ~ age + lwt + factor(race) + smoke"
    theirs = 5 * r_seconds(
        frame, "boot", f"boot(d, function(d, i) coef(glm({formula}, binomial, d[i, ])), 2000)"
    )
    yield _against(
        "a logistic job at 189 × 6, against R's `boot` with `glm`",
        _job(frame, formula, model="logistic"),
        theirs,
        30,
    )

    study = shapes.study(shapes.dense(200_000, 10), "y ~ .").study
    one_fit = seconds(lambda: fit_linear(study.fit.sample))
    left_out = seconds(Unseen(study).left_out, repeats=1)
    yield Row("leave-one-out at 200,000 × 10, over one fit", left_out / one_fit, 1, at_most=True)


def _job(frame: pd.DataFrame, formula: str, **fields: object) -> float:
    settings = Settings(concurrency=1)
    spec, table = Spec.parse({"formula": formula, **fields}), tables.from_frame(frame, settings)
    return seconds(lambda: local.run_job(spec, table, settings))


def _against(what: str, ours: float, theirs: float, target: float) -> Row:
    return Row(what, theirs / ours, target, detail=f"{ours:.2f} s against {theirs:.1f} s")


def _births() -> pd.DataFrame:
    """The shape of Hosmer and Lemeshow's birth weights."""
    random = np.random.default_rng(0)
    age, lwt = random.normal(23, 5, 189).round(), random.lognormal(4.85, 0.2, 189).round()
    race, smoke = random.choice(3, 189, p=[0.5, 0.15, 0.35]), random.binomial(1, 0.4, 189)
    low = random.binomial(1, expit(0.3 - 0.02 * age - 0.012 * lwt + (race > 0) + smoke))
    return pd.DataFrame({"low": low, "age": age, "lwt": lwt, "race": race, "smoke": smoke})
