"""Whole jobs on real tables, against loops that only refit. A table that is not at hand is passed over."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from benchmarks import peers, shapes
from benchmarks.coverage.samples import AMES, KING_COUNTY, REFERENCE_TABLES
from benchmarks.glm import against, r_loop
from benchmarks.report import Row
from bootfit.arrays import Floats

_REPLICATES = 10_000
_KING_TERMS = "bedrooms + bathrooms + sqft_living + sqft_lot + floors + waterfront + view + grade + yr_built"
_LINEAR = {
    "Ames": (AMES, "price ~ area + lot_area + bedrooms + fireplaces + year_built + central_air"),
    "Ames, with neighborhoods": (AMES, "log(price) ~ log(area) + year_built + neighborhood"),
    "Saratoga": (REFERENCE_TABLES / "Saratoga.txt", "Price ~ Living.Area * I(Fireplaces > 0)"),
    "King County": (KING_COUNTY, f"price ~ {_KING_TERMS}"),
    "King County, with zip codes": (KING_COUNTY, f"log(price) ~ {_KING_TERMS} + factor(zipcode)"),
}


def measure() -> Iterator[Row]:
    for name, (path, formula) in _LINEAR.items():
        if path.exists():
            yield _against_numpy(name, pd.read_csv(path, sep=None, engine="python"), formula)
    if KING_COUNTY.exists():
        yield from _king_county(pd.read_csv(KING_COUNTY))


def _against_numpy(name: str, frame: pd.DataFrame, formula: str) -> Row:
    sample = shapes.study(frame, formula).study.fit.sample
    theirs = peers.Peers(frame, np.ascontiguousarray(sample.x), sample.y).by_rows(_solve)
    own = shapes.whole_job(frame, formula=formula, replicates=_REPLICATES) / _REPLICATES
    return against(
        f"{name}, {len(sample.y):,} × {len(sample.x.T)}, against normal equations", own, theirs, 10
    )


def _solve(x: Floats, y: Floats) -> Floats:
    """A tiny ridge lets the loop go on when a resample lacks a level."""
    products = x.T @ x
    products.flat[:: len(products) + 1] += 1e-9
    return np.linalg.solve(products, y @ x)


def _king_county(frame: pd.DataFrame) -> Iterator[Row]:
    for terms in (_KING_TERMS, _KING_TERMS.replace("sqft_lot", "lat").replace("bedrooms", "condition")):
        raw, logs = (shapes.whole_job(frame, formula=f"{y} ~ {terms}") for y in ("price", "log(price)"))
        detail = f"{raw:.2f} s against {logs:.2f} s, on {terms}"
        yield Row("King County's prices, over their logs", raw / logs, 1.3, True, detail)
    frame, formula = frame.drop(columns="date").assign(y=1 * (frame.price > 1_000_000)), f"y ~ {_KING_TERMS}"
    plain, rare = (
        peers.ours(shapes.study(frame, formula + more, model="logistic"))
        for more in ("", " + factor(condition)")
    )
    setup = f"x <- model.matrix({formula}, d); y <- d$y; b <- glm.fit(x, y, family = binomial())$coefficients"
    theirs = r_loop(frame, "stats", "glm.fit(x[i, ], y[i], start = b, family = binomial())", setup, 40)
    yield against("King County, logistic, against a warm `glm.fit` loop", plain, theirs, 80)
    detail = f"{peers.microseconds(rare)} µs against {peers.microseconds(plain)}"
    yield Row(
        "the same with a factor whose rarest level has one event, over that", rare / plain, 2, True, detail
    )
