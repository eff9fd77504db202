"""Averages over a mesh must be those of predicting every row at every level."""

import numpy as np
import pandas as pd
import pytest

from bootfit.stats.statistics import averages
from bootfit.stats.statistics.mesh import Mesh
from tests.stats.twins import finish

ROWS = 7000


@pytest.fixture(scope="module")
def frame():
    """Resamples often lose the level `gone`, or the one event of `rare`."""
    random = np.random.default_rng(1)
    x, kind = random.normal(size=ROWS), random.choice(["a", "b", "c"], ROWS).astype(object)
    y = 1 * (x + (kind == "b") + random.logistic(size=ROWS) > 1)
    kind[:22], y[:22] = ["gone"] * 2 + ["rare"] * 20, [0, 1, 1] + [0] * 19
    columns = {"g": random.integers(2, size=ROWS), "firm": random.integers(40, size=ROWS)}
    return pd.DataFrame({"x": x, "kind": kind, "y": y, "w": random.exponential(size=ROWS), **columns})


@pytest.mark.parametrize(
    ("formula", "fields"),
    [
        ("y ~ kind + x", {"model": "logistic", "effects": [{"of": "kind", "by": "g"}], "weights": "w"}),
        (
            "y ~ kind + x",
            {"model": "probit", "effects": [{"of": "kind", "scale": "mean"}], "cluster": "firm"},
        ),
        ("y ~ kind + x | firm", {"model": "poisson", "effects": [{"of": "kind", "scale": "ratio"}]}),
        ("y ~ g + x", {"model": "logistic", "effects": [{"of": "g", "at": {"x": [-1, 0, 2]}}]}),
        ("I(firm %% 3 + y) ~ g + x", {"model": "ordinal", "effects": ["g"]}),
        (
            "Surv(w, y) ~ g + x",
            {"effects": [{"of": "g", "time": 1}, {"of": "g", "time": 1, "scale": "rmst"}]},
        ),
        ("I(x + 5) ~ kind + w", {"effects": [{"of": "kind", "scale": "ratio"}]}),
    ],
)
def test_the_replicates_are_those_of_predicting_every_row(frame, monkeypatch, formula, fields):
    def replicates():
        finished = finish(frame, formula, replicates=60, **fields)
        return np.vstack([chunk["effects"] for chunk in finished.chunks["replicates"]])

    calls, original = [], Mesh.averages
    monkeypatch.setattr(Mesh, "averages", lambda *given: calls.append(1) or original(*given))
    found = replicates()
    assert calls
    monkeypatch.setattr(averages, "_MOST_MESHES", 0)
    np.testing.assert_allclose(found, replicates(), rtol=1e-8, atol=1e-10)


def test_a_row_that_is_off_the_mesh_is_reported():
    predictors, groups = np.append(np.zeros(99), 40)[None], np.zeros(100, np.int64)
    assert not Mesh(1, 1).add(predictors, np.ones((1, 100)), groups)
    assert Mesh(1, 1).add(predictors / 2, np.ones((1, 100)), groups)
