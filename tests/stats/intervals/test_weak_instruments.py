import numpy as np
import pandas as pd
import pytest
from scipy import optimize, stats

from bootfit.stats.intervals.conditional import conditional_tail
from bootfit.stats.intervals.weak_instruments import Evidence
from tests.stats.firms import FIRMS
from tests.stats.twins import ends, finish, result


def reduced_form_p(value, formula, hypothesis, **fields):
    """The jackknife test of the instruments in a plain regression of y − value · d."""
    tests = [{"hypothesis": hypothesis, "method": "jackknife"}]
    frame = FIRMS.assign(left=FIRMS.y - value * FIRMS.d)
    return result(frame, formula, tests=tests, replicates=5, **fields).tests[0].p_value


@pytest.mark.parametrize("fields", [{}, {"cluster": "firm", "weights": "w"}, {"strata": "g"}], ids=str)
@pytest.mark.parametrize("effects", ["", " | year"])
def test_anderson_and_rubins_ends_are_where_the_reduced_form_is_just_rejected(effects, fields):
    found = result(FIRMS, f"y ~ x{effects} | d ~ z2", tests=["d = 0.5"], replicates=5, **fields)
    row, plain = found.terms[-1], f"left ~ x + z2{effects}"
    assert row.recommended == found.tests[0].method == "anderson_rubin"
    expected = [
        reduced_form_p(value, plain, "z2 = 0", **fields) for value in (*ends(row, row.recommended), 0, 0.5)
    ]
    assert [0.05, 0.05, row.p_value, found.tests[0].p_value] == pytest.approx(expected, rel=1e-5)


def test_an_instrument_that_predicts_nothing_leaves_no_ends_and_says_so():
    found = result(FIRMS, "y ~ x | d ~ z3", replicates=500)
    assert found.first_stage[0].statistic < 3.8
    assert ends(found.terms[-1], "anderson_rubin") == (None, None)
    assert {"weak_instruments", "unbounded_interval"} <= {note.code for note in found.notes}


def test_a_function_of_an_instrumented_coefficient_gets_that_function_of_its_interval():
    found = result(FIRMS, "y ~ x | d ~ z2", derived={"ratio": "exp(d)", "mixed": "d + x"}, replicates=5)
    assert ends(found.derived[0], "anderson_rubin") == pytest.approx(
        np.exp(ends(found.terms[-1], "anderson_rubin"))
    )
    assert found.derived[1].recommended != "anderson_rubin"


def test_spare_instruments_get_an_interval_that_holds_the_jackknifes():
    row = result(
        FIRMS, "y ~ x | d ~ z1 + z2 + z3", intervals=["conditional", "jackknife"], replicates=5
    ).terms[-1]
    (lower, upper), (low, high) = ends(row, "conditional"), ends(row, "jackknife")
    assert low - 0.3 * (high - low) < lower <= low + 1e-7
    assert high - 1e-7 <= upper < high + 0.3 * (high - low)


def test_instruments_that_disagree_get_a_note_and_still_an_interval():
    frame = FIRMS.assign(y=FIRMS.y + 3 * FIRMS.z2)
    found = result(frame, "y ~ x | d ~ z1 + z2", intervals=["conditional", "anderson_rubin"], replicates=5)
    row = found.terms[-1]
    assert ends(row, "conditional")[0] < row.estimate < ends(row, "conditional")[1]
    assert ends(row, "anderson_rubin") == (None, None)
    assert "instruments_disagree" in {note.code for note in found.notes}


def test_more_instruments_than_clusters_fall_back_with_a_note():
    found = result(FIRMS, "y ~ x | d ~ z1:factor(year)", cluster="state", replicates=5)
    assert found.terms[-1].recommended == "jackknife"
    assert "many_instruments" in {note.code for note in found.notes}


def test_the_other_instrumented_coefficient_is_set_where_it_fits_best():
    form = finish(FIRMS, "y ~ x | d + e ~ z1 + z2 + z3", replicates=5).job.study.reduced_form

    def statistic(angle, other):
        mix = np.array([np.cos(angle), -np.sin(angle), np.tan(other)])
        gaps = form.coefficients @ mix
        return gaps @ np.linalg.solve(np.einsum("i,j,ijlm->lm", mix, mix, form.covariances), gaps)

    angles = np.array([-0.5, -0.2, 0.0, 0.1, 0.4])
    least = [
        optimize.brute(lambda each, at=at: statistic(at, each[0]), [(-1.57, 1.57)], Ns=200, full_output=True)[
            1
        ]
        for at in angles
    ]
    assert Evidence.against(form, angles).statistic == pytest.approx(least, rel=1e-3)


@pytest.mark.parametrize(("strength", "spare"), [(0.5, 1), (8, 1), (5, 4), (60, 30)])
def test_the_conditional_tail_is_that_of_a_simulation(strength, spare):
    random = np.random.default_rng(0)
    score, rest = random.chisquare(1, 200_000), random.chisquare(spare, 200_000)
    total = score + rest
    ratios = (total - strength + np.sqrt((total + strength) ** 2 - 4 * rest * strength)) / 2
    found = conditional_tail(np.quantile(ratios, [0.5, 0.95]), np.full(2, strength), spare)
    assert found == pytest.approx([0.5, 0.05], abs=0.003)


def test_with_very_strong_instruments_the_conditional_tail_is_a_chi_squares():
    assert conditional_tail(np.array([3.84]), np.array([1e9]), 5) == pytest.approx(
        stats.chi2.sf(3.84, 1), rel=1e-3
    )


@pytest.mark.parametrize(("direct", "is_split"), [(0, False), (0.55, True)])
def test_an_interval_that_spans_a_rejected_zero_says_so(direct, is_split):
    z1, z2, u, v = np.random.default_rng(0).normal(size=(4, 500))
    d = 0.5 * z1 + v
    frame = pd.DataFrame({"y": 0.5 * d + direct * z2 + u, "d": d, "z1": z1, "z2": z2})
    found = result(frame, "y ~ 1 | d ~ z1 + z2", replicates=5)
    lower, upper = ends(found.terms[-1], "conditional")
    assert found.terms[-1].p_value < 0.01
    assert (lower < 0 < upper) == ("split_interval" in {note.code for note in found.notes}) == is_split
