"""Propensity weights, staggered adoption and replicate weights, against R.

RSCRIPT names an Rscript that has fixest. survey may be in that one, or in the Rscript on the path.
"""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.special import expit

from benchmarks import shapes
from benchmarks.glm import ROWS, against, r_loop
from benchmarks.peers import ours
from benchmarks.report import Row
from benchmarks.running import r_seconds, r_with

_YEARS, _COLUMNS = 12, 80


def measure() -> Iterator[Row]:
    yield _propensity(ROWS)
    yield _adoption(2000)
    yield _replicate_weights(1_000_000)


def _propensity(rows: int) -> Row:
    """Both models have ten columns. Times are a replicate's."""
    random, frame = np.random.default_rng(1), shapes.dense(rows, 10)
    terms = list(frame.columns.drop("y"))
    frame["a"] = 1.0 * (random.random(rows) < expit(frame.x0 / 2))
    treatment, outcome = f"a ~ {' + '.join(terms)}", f"y ~ a + {' + '.join(terms[:-1])}"
    setup = (
        f"z <- model.matrix({treatment}, d); x <- model.matrix({outcome}, d); a <- d$a; y <- d$y;"
        "family <- binomial(); b <- glm.fit(z, a, family = family)$coefficients"
    )
    refit = (
        "e <- glm.fit(z[i, ], a[i], start = b, family = family)$fitted.values;"
        "lm.wfit(x[i, ], y[i], a[i] / e + (1 - a[i]) / (1 - e))"
    )
    theirs = r_loop(frame, "stats", refit, setup, 40)
    own = ours(shapes.study(frame, outcome, propensity=treatment, intervals=["percentile"]))
    what = f"propensity weights at {rows:,} × 10, against a warm `glm.fit` and `lm.wfit` loop"
    return against(what, own, theirs, 50)


def _adoption(units: int) -> Row:
    """The loop finds the average and the effects by time, but no leads. Times are a replicate's."""
    random, (unit, year) = np.random.default_rng(1), np.mgrid[:units, :_YEARS].reshape(2, -1)
    since = year - random.choice([3, 5, 7, 9, _YEARS], units)[unit]
    y = np.maximum(since + 1, 0) + random.normal(size=units)[unit] + random.normal(size=len(unit))
    frame = pd.DataFrame({"y": y, "on": 1 * (since >= 0), "unit": unit, "year": year, "since": since})
    options = "notes = FALSE, nthreads = 1"
    replicate = (
        f"w <- tabulate(sample({units}, replace = TRUE), {units});"
        f"first <- feols(y ~ 1 | unit + year, before, weights = w[before$unit + 1], {options});"
        "after$left <- after$y - predict(first, after); v <- w[after$unit + 1];"
        f"b <- feols(left ~ 0 + i(since), after, weights = v, only.coef = TRUE, {options});"
        "weighted.mean(after$left, v, na.rm = TRUE)"
    )
    setup, count = "before <- d[d$on == 0, ]; after <- d[d$on == 1, ]", 60
    theirs = r_seconds(frame, "fixest", f"for (k in 1:{count}) {{{replicate}}}", setup) / count
    own = ours(shapes.study(frame, "y ~ on | unit + year", cluster="unit", intervals=["percentile"]))
    what = f"staggered adoption of {units:,} units in {_YEARS} years, against a two-stage `feols` loop"
    return against(what, own, theirs, 100)


def _replicate_weights(rows: int) -> Row:
    """Times are the whole job's, on one core, from a table in memory. Making survey's design is not timed."""
    random, frame = np.random.default_rng(1), shapes.dense(rows, 10)
    formula, weights = f"y ~ {' + '.join(frame.columns.drop('y'))}", random.lognormal(3, 0.5, rows)
    factors = 1 + np.sqrt(0.5) * np.array([-1, 0, 0, 1])
    columns = {f"rep{k + 1}": weights * random.choice(factors, rows) for k in range(_COLUMNS)}
    frame = frame.assign(w=weights, **columns)
    design = (
        "svrepdesign(data = d, weights = ~w, repweights = 'rep[0-9]+', type = 'successive-difference',"
        "mse = TRUE)"
    )
    theirs = r_seconds(frame, "survey", f"svyglm({formula}, design)", f"design <- {design}", r_with("survey"))
    fields = {"weights": "w", "replicate_weights": {"columns": "rep*", "type": "sdr"}}
    own = shapes.whole_job(frame, formula=formula, **fields)
    what = f"a regression at {rows:,} × 10 with {_COLUMNS} replicate weights, against `svyglm`"
    return Row(what, theirs / own, 20, detail=f"{own:.2f} s against {theirs:.2f} s")
