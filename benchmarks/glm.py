"""Generalized linear models against warm loops in R, and against the linear job. Times are a replicate's.

RSCRIPT names an Rscript that has MASS and fixest.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks import shapes
from benchmarks.peers import R_MATRIX, microseconds, ours
from benchmarks.report import Row
from benchmarks.running import r_seconds

ROWS = 21_613
FAMILIES = {
    "logistic": "binomial()",
    "poisson": "poisson()",
    "probit": "binomial('probit')",
    "gamma": "Gamma('log')",
}


def measure() -> Iterator[Row]:
    for model, family in FAMILIES.items():
        frame = responding(model, shapes.dense(ROWS, 10))
        setup = f"{R_MATRIX}; family <- {family}; b <- glm.fit(x, y, family = family)$coefficients"
        theirs = r_loop(frame, "stats", "glm.fit(x[i, ], y[i], start = b, family = family)", setup, 40)
        target = 80 if model in ("logistic", "poisson") else 30
        yield against(
            f"{model} at 21,613 × 10, against a warm `glm.fit` loop", _time(frame, model), theirs, target
        )

    frame = responding("negative_binomial", shapes.dense(ROWS, 10))
    refit = "glm.nb(y ~ ., d[i, ], start = coef(m), init.theta = m$theta)"
    theirs = r_loop(frame, "MASS", refit, "m <- glm.nb(y ~ ., d)", 8)
    own = _time(frame, "negative_binomial")
    yield against("negative binomial at 21,613 × 10, against a warm `glm.nb` loop", own, theirs, 30)

    for what, frame, formula in (
        ("at 40 columns", shapes.dense(ROWS, 40), "y ~ ."),
        ("with a 20-level factor", grouped(10, g=20), "y ~ . - g + factor(g)"),
    ):
        linear = _time(frame, "linear", formula)
        for model in ("logistic", "poisson"):
            own = _time(responding(model, frame), model, formula)
            detail = f"{microseconds(own)} µs against {microseconds(linear)}"
            yield Row(f"{model} {what}, over the linear job", own / linear, 3, at_most=True, detail=detail)

    for firms, years in ((2000, 20), (120, 70)):
        frame = responding("poisson", grouped(4, firm=firms, year=years))
        formula = "y ~ x0 + x1 + x2 | firm + year"
        refit = f"fepois({formula}, d[i, ], only.coef = TRUE, notes = FALSE, nthreads = 1)"
        theirs, own = r_loop(frame, "fixest", refit, "NULL", 30), _time(frame, "poisson", formula)
        yield against(
            f"poisson absorbing {firms:,} and {years} levels, against a `fepois` loop", own, theirs, 30
        )


def grouped(columns: int, **levels: int) -> pd.DataFrame:
    """Each factor has an effect on y."""
    random, frame = np.random.default_rng(1), shapes.dense(ROWS, columns)
    for name, count in levels.items():
        frame[name] = random.integers(count, size=ROWS)
        frame["y"] += random.normal(size=count)[frame[name]]
    return frame


def responding(model: str, frame: pd.DataFrame) -> pd.DataFrame:
    """The linear response, noise and all, becomes the predictor. So counts are overdispersed."""
    random, predictor = np.random.default_rng(2), frame.y / frame.y.std()
    if model in ("logistic", "probit"):
        return frame.assign(y=random.binomial(1, expit(predictor)))
    means = np.exp(0.5 + 0.7 * predictor)
    return frame.assign(y=random.gamma(2, means) if model == "gamma" else random.poisson(means))


def _time(frame: pd.DataFrame, model: str, formula: str = "y ~ .") -> float:
    return ours(shapes.study(frame, formula, model=model, scheme="pairs", intervals=["percentile"]))


def r_loop(frame: pd.DataFrame, package: str, refit: str, setup: str, count: int) -> float:
    loop = f"for (k in 1:{count}) {{i <- sample(nrow(d), replace = TRUE); {refit}}}"
    return r_seconds(frame, package, loop, setup) / count


def against(what: str, own: float, theirs: float, target: float) -> Row:
    return Row(what, theirs / own, target, detail=f"{microseconds(own)} µs against {microseconds(theirs)}")
