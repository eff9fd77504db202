"""The tables that tests/reference/weighting.R simulated, R's answers on them, and slow twins for replays."""

import json

import numpy as np
import pandas as pd
from scipy.special import expit

from tests.stats.designs import TESTS, read
from tests.stats.trial import fitted, matrix

R = json.loads((TESTS / "reference" / "weighting.json").read_text())
OBSERVED, PANEL = read("observed"), read("adoption")
TOTALS = {"region": {"east": 700, "north": 900, "south": 1000}, "x": 8200}
GAP = "mean(y[t == 1]) - mean(y[t == 0])"


def weighed(rows, target="all"):
    """`both` is `weight` times the propensity's weight, and `over` is what effects are averaged by."""
    x = matrix(rows.x, rows.z)
    e = expit(x @ fitted("logistic", x, rows.t, rows.weight))
    tilt = {"all": 1, "treated": e, "overlap": e * (1 - e)}[target]
    over = rows.t if target == "treated" else tilt
    return rows.assign(both=rows.weight * tilt / np.where(rows.t, e, 1 - e), over=rows.weight * over)


def arm_means(rows, values):
    return np.array([np.average(values, weights=rows.both * (rows.t == arm)) for arm in (0, 1)])


def gap(rows):
    return np.diff(arm_means(rows, rows.y))[0]


def raked(rows):
    x = matrix(rows.region == "north", rows.region == "south", rows.x)
    totals, weights = np.array([2600, 900, 1000, 8200]), rows.weight.to_numpy()
    for _ in range(30):
        weights = weights * np.exp(x @ np.linalg.solve((x.T * weights) @ x, totals - weights @ x))
    return rows.assign(weight=weights)


def imputed(rows, covariates):
    """The rows of `adoption` by name. One that these rows cannot give is absent."""
    dummies = [pd.get_dummies(rows[name]) for name in ("unit", "year")]
    x = np.column_stack([rows[covariates], *dummies]).astype(float)
    y, weights, since = rows.y.to_numpy(), rows.weight.to_numpy(), (rows.year - rows.start).to_numpy()

    def on_untreated(x):
        """The coefficients, and the projection that leaves alone what they determine."""
        roots = np.sqrt(weights * (since < 0))
        inverse = np.linalg.pinv(x * roots[:, None], rcond=1e-10)
        return inverse @ (y * roots), inverse @ (x * roots[:, None])

    coefficients, projection = on_untreated(x)
    used, left = (since >= 0) & np.isclose(x @ projection, x).all(axis=1), y - x @ coefficients
    chosen = {"average": used} | {f"since::{e}": used & (since == e) for e in np.unique(since[used])}
    found = {name: np.average(left, weights=weights * among) for name, among in chosen.items()}
    leads, projection = on_untreated(np.column_stack([since[:, None] == -np.arange(1, 6), x]))
    return found | {f"since::{-1 - k}": leads[k] for k in range(5) if np.isclose(projection[k, k], 1)}
