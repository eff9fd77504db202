"""Small surveys and panels, and R's answers on them from tests/reference/designs.R."""

import json
from pathlib import Path

import pandas as pd

TESTS = Path(__file__).parents[1]
R = json.loads((TESTS / "reference" / "designs.json").read_text())


def read(name):
    return pd.read_csv(TESTS / "data" / "designs" / f"{name}.csv")


SURVEY = read("survey").eval("w = 1 + uid % 7")
