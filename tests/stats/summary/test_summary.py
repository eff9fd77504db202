import json
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from bootfit import example
from bootfit.stats.resampling import chunks
from tests.stats.twins import coefficients, finish, result

FITS = json.loads((Path(__file__).parents[2] / "reference" / "lm.json").read_text())


@pytest.mark.parametrize("case", FITS, ids=lambda case: case["spec"]["formula"])
def test_the_classical_row_and_the_statistics_are_those_of_r(case):
    found = result(pd.read_csv(example.PATH), replicates=1, level=0.9, **case["spec"])
    assert [term.term for term in found.terms] == case["terms"]
    rows = [[term.estimate, *term.classical.model_dump().values()] for term in found.terms]
    np.testing.assert_allclose(rows, case["rows"], rtol=1e-8, atol=1e-300)
    expected = {name: value for name, value in case["fit"].items() if value is not None}
    assert found.fit.model_dump(exclude_none=True) == pytest.approx(expected, rel=1e-8)


def test_summaries_are_those_of_the_usable_replicates(twelve, monkeypatch):
    monkeypatch.setattr(chunks, "_HELD_CELLS", 1000)
    finished = finish(twelve, "y ~ x + g", replicates=400, level=0.8)
    frame = pd.DataFrame(coefficients(finished))
    for term, (_, values) in zip(finished.summary.result.terms, frame.items(), strict=True):
        interval = term.intervals["percentile"]
        expected = (values.count(), values.std(), values.mean() - term.estimate, *values.quantile([0.1, 0.9]))
        assert (term.usable, term.sd, term.bias, interval.lower, interval.upper) == pytest.approx(expected)
    np.testing.assert_allclose(finished.summary.covariance.matrix, frame.cov(), rtol=1e-9)


def test_one_replicate_has_no_sd(twelve):
    assert result(twelve, "y ~ x", replicates=1).terms[1].sd is None
