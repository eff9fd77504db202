import numpy as np
import pytest
from scipy import stats

from bootfit.errors import SpecError
from tests.stats.trial import TRIAL, replicates
from tests.stats.twins import ends, finish, result

DERIVED = {"a": "cor(x, event)", "b": "cor(x, hits)", "c": "cor(z, y)", "d": "cor(w, y)", "e": "cor(k, y)"}


def together(row):
    return row.simultaneous.lower, row.simultaneous.upper


def test_intervals_and_step_down_p_values_are_those_of_the_replicates_ranks():
    finished = finish(
        TRIAL, None, derived=DERIVED, simultaneous=True, intervals=["percentile"], replicates=4000
    )
    rows, values = finished.summary.result.derived, replicates(finished, "derived")
    shares = (stats.rankdata(values, axis=0) - 0.5) / len(values)
    extremeness = 2 * np.minimum(shares, 1 - shares)
    size = np.quantile(extremeness.min(axis=1), 0.05)
    bounds = np.array([together(each) for each in rows]).T
    assert bounds == pytest.approx(np.quantile(values, [size / 2, 1 - size / 2], axis=0))
    assert ((bounds[0] <= values) & (values <= bounds[1])).all(axis=1).mean() == pytest.approx(
        0.95, abs=0.003
    )
    order = np.argsort([each.p_value for each in rows])
    steps = [np.mean(extremeness[:, order[i:]].min(axis=1) <= rows[j].p_value) for i, j in enumerate(order)]
    found = [rows[j].simultaneous.p_value for j in order]
    assert found == pytest.approx(np.maximum.accumulate(steps), abs=0.002)


def test_copies_of_one_quantity_cost_nothing():
    found = result(
        TRIAL, "y ~ z", derived={"a": "z", "b": "2 * z", "c": "-z"}, simultaneous=True, replicates=1000
    )
    for row in (found.terms[1], *found.derived):
        assert together(row) == pytest.approx(ends(row, row.recommended), rel=0.01)
        assert row.simultaneous.p_value == pytest.approx(row.p_value, rel=0.03)


def test_true_makes_a_family_of_the_slopes_and_one_of_all_the_effects():
    effects = [{"of": "g", "contrast": "pairwise"}, "x"]
    found = result(TRIAL, "y ~ g + x", effects=effects, simultaneous=True, replicates=1000)
    widening = [np.ptp(together(each)) / np.ptp(ends(each, each.recommended)) for each in found.effects]
    # Four independent normal quantities widen by 2.49 / 1.96, and three of these are related.
    assert widening == pytest.approx([1.25] * 4, abs=0.06)
    assert [each.simultaneous is None for each in found.terms] == [True, False, False, False]


def test_an_intercept_alone_makes_no_family():
    with pytest.raises(SpecError, match="no family"):
        result(TRIAL, "y ~ 1", simultaneous=True)


def test_a_list_is_one_family_of_terms_and_quantities():
    found = result(TRIAL, "y ~ g + x", derived={"q": "median(y)"}, simultaneous=["g", "q"], replicates=200)
    assert [each.term for each in found.quantities() if each.simultaneous] == ["gb", "gc", "q"]
