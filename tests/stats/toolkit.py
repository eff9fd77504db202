"""The table that tests/reference/toolkit.R used, R's answers on it, and a slow logistic fit."""

import json
from pathlib import Path

import numpy as np
import pandas as pd
from scipy.special import expit

from bootfit import example

R = json.loads((Path(__file__).parents[1] / "reference" / "toolkit.json").read_text())
HOUSES = pd.read_csv(example.PATH)[::10].reset_index(drop=True).eval("w = bedrooms + 1")
LARGE = "price ~ poly(area, 2) + rooms * central_air + factor(year_sold)"


def logistic(x, y, weights):
    """Plain Newton steps from zero, on data that are not separated."""
    coefficients = np.zeros(x.shape[1])
    for _ in range(30):
        chance = expit(x @ coefficients)
        information = (x.T * weights * chance * (1 - chance)) @ x
        coefficients += np.linalg.solve(information, x.T @ (weights * (y - chance)))
    return coefficients


def events(rows, seed=0):
    random = np.random.default_rng(seed)
    x = random.normal(size=rows)
    y = (random.random(rows) < expit(x)).astype(float)
    frame = pd.DataFrame({"x": x, "y": y, "g": np.arange(rows) % 12, "t": np.arange(rows)})
    return frame, np.column_stack([np.ones(rows), x])
