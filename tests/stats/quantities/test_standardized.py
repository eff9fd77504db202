import numpy as np
import pytest

from tests.stats.trial import TRIAL, cov, estimates, fitted, matrix, mean, replicates, resampled
from tests.stats.twins import codes, ends, finish, result

DESIGNS = {
    "scale(x) + t": lambda x, z, m, rows: [x, rows.t],
    "scale(x) * scale(z) * scale(m)": lambda x, z, m, _: [x, z, m, x * z, x * m, z * m, x * z * m],
    "g * scale(x)": lambda x, z, m, rows: [b := rows.g == "b", c := rows.g == "c", x, b * x, c * x],
    "scale(x) * z": lambda x, z, m, rows: [x, rows.z, x * rows.z],
}


def plain(rows, terms):
    rows = rows.dropna() if "(m)" in terms else rows
    y, *others = ((rows[n] - mean(rows, rows[n])) / np.sqrt(cov(rows, rows[n], rows[n])) for n in "yxzm")
    return fitted("linear", matrix(*DESIGNS[terms](*others, rows)), y, rows.weight)[1:]


@pytest.mark.parametrize("fields", [{}, {"scheme": "bayesian", "weights": "w", "cluster": "firm"}], ids=str)
@pytest.mark.parametrize("terms", DESIGNS)
def test_each_resample_is_scaled_anew(terms, fields):
    finished = finish(TRIAL, f"scale(y) ~ {terms}", replicates=3, **fields)
    whole = TRIAL.assign(drawn=1.0, weight=TRIAL.w if fields else 1.0)
    assert estimates(finished.summary.result.standardized) == pytest.approx(plain(whole, terms))
    for k, found in enumerate(replicates(finished, "standardized"), 1):
        assert found == pytest.approx(plain(resampled(TRIAL, finished, k), terms))


def test_one_standardized_slope_is_a_correlation_and_stays_within_one():
    frame = TRIAL[:12].eval("y = x + z / 10")
    found = result(frame, "scale(y) ~ scale(x)", derived={"r": "cor(x, y)"}, replicates=200)
    (slope,), (correlation,) = found.standardized, found.derived
    assert ends(slope, "percentile") == pytest.approx(ends(correlation, "percentile"))
    assert ends(slope, slope.recommended)[1] <= 1


@pytest.mark.parametrize(
    ("terms", "fields"),
    [
        ("scale(x)", {"scheme": "wild"}),
        ("scale(x) + I(scale(x)^2)", {}),
        ("scale(x) + scale(x):scale(z)", {}),
        ("g + g:scale(x)", {}),
        ("0 + scale(x)", {}),
        ("scale(x, center = FALSE)", {}),
    ],
)
def test_a_scale_that_cannot_be_learnt_again_is_noted(terms, fields):
    found = result(TRIAL, f"scale(y) ~ {terms}", replicates=5, **fields)
    assert found.standardized is None
    assert ("fixed_scale", None) in codes(found)
