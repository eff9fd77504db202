import json
from pathlib import Path

import pandas as pd
import pytest


@pytest.fixture
def twelve():
    return pd.read_csv(Path(__file__).parents[1] / "data" / "twelve.csv")


@pytest.fixture(scope="session")
def from_r():
    return json.loads((Path(__file__).parents[1] / "reference" / "inference.json").read_text())
