import numpy as np
import pytest
from scipy import stats

from tests.stats.trial import TRIAL, R
from tests.stats.twins import codes, ends, result


@pytest.mark.parametrize("column", ["cost", "count"])
@pytest.mark.parametrize("case", R["order"], ids=str)
def test_the_ends_are_the_ranks_that_qbinom_gives(case, column):
    frame = TRIAL[: case["rows"]]
    derived = {"q": f"quantile({column}, {case['probability']})"}
    found = result(frame, None, derived=derived, intervals=["order"], replicates=5)
    expected = tuple([0, *sorted(frame[column]), None][rank] for rank in case["ranks"])
    assert (found.derived[0].recommended, ends(found.derived[0], "order")) == ("order", expected)
    assert (("unbounded_interval", "q") in codes(found)) == (None in expected)


def test_the_test_of_a_median_is_the_sign_test():
    (test,) = result(TRIAL, None, derived={"q": "median(y)"}, tests=["q = 5.205"], replicates=5).tests
    assert test.p_value == pytest.approx(stats.binomtest(int((TRIAL.y > 5.205).sum()), len(TRIAL)).pvalue)


def test_copies_within_clusters_narrow_nothing():
    frame = TRIAL.assign(unit=TRIAL.index)
    fields = {"derived": {"q": "median(cost)"}, "replicates": 5}
    plain = result(frame, None, **fields).derived[0]
    copied = result(frame.iloc[np.repeat(frame.index, 5)], None, cluster="unit", **fields).derived[0]
    assert ends(copied, "order") == pytest.approx(ends(plain, "order"), rel=0.03)
