"""Cox, ordinal and mixed models against R. Times are a replicate's.

RSCRIPT names an Rscript that has survival, MASS and lme4, or the one on the path has them.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks import shapes
from benchmarks.glm import ROWS, against
from benchmarks.peers import microseconds, ours
from benchmarks.report import Row
from benchmarks.running import r_each

_RESAMPLE = "i <- sample(nrow(d), replace = TRUE)"
_PERCENTILE = {"intervals": ["percentile"]}
_HORIZON = 365


def measure() -> Iterator[Row]:
    yield _cox(ROWS)
    yield _restricted_means(ROWS)
    yield _ordinal(ROWS)
    yield _mixed(180, 2, 18)
    yield _mixed(ROWS, 10, 2000)
    yield _more_rows(ROWS, 2000)


def _followed(rows: int) -> pd.DataFrame:
    """Ten terms, the first an arm. Times are whole days, and about a third are censored."""
    random, frame = np.random.default_rng(1), shapes.dense(rows, 11)
    times = 500 * random.exponential(np.exp(-frame.pop("y") / 5))
    ends = random.uniform(0, 1500, rows)
    return frame.assign(
        x0=1 * (frame.x0 > 0), time=np.ceil(np.minimum(times, ends)), event=1 * (times < ends)
    )


def _cox(rows: int) -> Row:
    frame = _followed(rows)
    fit = "coxph.fit(x[i, ], y[i], NULL, NULL, b, coxph.control(), NULL, 'efron', NULL, resid = FALSE)"
    setup = "x <- as.matrix(d[1:10]); y <- Surv(d$time, d$event); b <- coef(coxph(y ~ x))"
    theirs = r_each(frame, "survival", f"{_RESAMPLE}; {fit}", setup)
    own = ours(shapes.study(frame, "Surv(time, event) ~ .", **_PERCENTILE))
    return against(f"Cox at {rows:,} × 10, against a warm `coxph.fit` loop", own, theirs, 20)


def _restricted_means(rows: int) -> Row:
    frame = _followed(rows)
    curves = "survfit(Surv(time, event) ~ x0, d[i, ], se.fit = FALSE)"
    theirs = r_each(frame, "survival", f"{_RESAMPLE}; summary({curves}, rmean = {_HORIZON})$table")
    means = [f"rmst(time[x0 == {arm}], event[x0 == {arm}], {_HORIZON})" for arm in (1, 0)]
    own = ours(shapes.study(frame, None, derived={"gain": " - ".join(means)}, **_PERCENTILE))
    return against(f"two restricted means of {rows:,} rows, against a `survfit` loop", own, theirs, 100)


def _ordinal(rows: int) -> Row:
    frame = shapes.dense(rows, 11)
    latent = frame.y / 3 + np.random.default_rng(1).logistic(size=rows)
    frame["y"] = np.digitize(latent, [-2, -0.5, 0.5, 2])
    setup = "d$y <- factor(d$y); m <- polr(y ~ ., d); b <- c(coef(m), m$zeta)"
    theirs = r_each(frame, "MASS", f"{_RESAMPLE}; polr(y ~ ., d[i, ], start = b, model = FALSE)", setup)
    own = ours(shapes.study(frame, "y ~ .", model="ordinal", **_PERCENTILE))
    return against(f"five ordered levels at {rows:,} × 10, against a warm `polr` loop", own, theirs, 300)


def _repeated(rows: int, columns: int, groups: int) -> tuple[pd.DataFrame, str]:
    """Each group has its own intercept, and its own slope of x0."""
    frame, g = shapes.dense(rows, columns), np.arange(rows) % groups
    intercepts, slopes = np.random.default_rng(1).normal(size=(2, groups))[:, g]
    formula = f"y ~ {' + '.join(frame.columns.drop('y'))} + (1 + x0 | g)"
    return frame.assign(y=frame.y + intercepts + 0.5 * slopes * frame.x0, g=g), formula


def _mixed(rows: int, columns: int, groups: int) -> Row:
    frame, formula = _repeated(rows, columns, groups)
    batch = 1 + 4000 // rows  # so that what a call costs beyond its refits counts for little
    setup = f"m <- lmer({formula}, d); kept <- function(m) c(fixef(m), getME(m, 'theta'), sigma(m))"
    theirs = r_each(frame, "lme4", f"bootMer(m, kept, {batch})", setup) / batch
    own = ours(shapes.study(frame, formula, **_PERCENTILE))
    what = f"random intercepts and slopes at {rows:,} × {columns} in {groups:,} groups, against `bootMer`"
    return against(what, own, theirs, 100)


def _more_rows(rows: int, groups: int) -> Row:
    few, many = (
        ours(shapes.study(*_repeated(count, 10, groups), **_PERCENTILE)) for count in (rows, 10 * rows)
    )
    what = f"a mixed model's {groups:,} groups with ten times the rows, over the same at {rows:,}"
    return Row(
        what, many / few, 1.5, at_most=True, detail=f"{microseconds(many)} µs against {microseconds(few)}"
    )
