import pytest

from bootfit.errors import BootfitError
from tests.stats.designs import read
from tests.stats.firms import FIRMS, R, by_term
from tests.stats.twins import ends, finish, result

STUDY = "y ~ i(period, treated, ref = -1) | year + g"


@pytest.mark.parametrize("expected", R["fixest"], ids=lambda each: each["formula"])
def test_indicators_and_combined_effects_have_fixests_names_and_estimates(expected):
    found = result(FIRMS, expected["formula"], replicates=5)
    assert list(by_term(found.terms)) == list(expected["estimates"])
    assert by_term(found.terms) == pytest.approx(expected["estimates"])
    assert by_term(found.terms, lambda row: row.classical.std_error) == pytest.approx(expected["classical"])


def test_the_reported_case():
    found = result(read("cells"), "y ~ x | state^year", replicates=5)
    assert found.terms[0].estimate == pytest.approx(0.969667, abs=1e-6)
    assert list(found.absorbed) == ["state^year"]


def test_the_earlier_periods_are_tested_together_by_name():
    spelt = [f"period::{period}:treated = 0" for period in (-4, -3, -2)]
    short, long, later = result(FIRMS, STUDY, tests=["before(period) = 0", spelt, "after(period)"]).tests
    assert short.statistic == pytest.approx(R["earlier"])
    assert short.p_value == long.p_value != later.p_value


@pytest.mark.parametrize("code", [-1000, 1000])
def test_a_code_for_the_never_treated_does_not_part_the_periods_though_it_is_named_first(code):
    frame = FIRMS.assign(since=FIRMS.period.where(FIRMS.treated == 1, code))
    spelt = [[f"since::{period} = 0" for period in side] for side in (range(-4, -1), range(4))]
    tests = ["before(since) = 0", "after(since) = 0", *spelt]
    found = result(frame, f"y ~ i(since, ref = c({code}, -1))", tests=tests, replicates=5).tests
    assert [each.statistic for each in found[:2]] == [each.statistic for each in found[2:]]


@pytest.mark.parametrize(
    "terms",
    [
        "i(period, ref = -1) * treated",
        "treated * i(period, ref = -1)",
        "treated + i(period, ref = -1) + i(period, treated, -1)",
    ],
)
def test_the_periods_own_effects_are_not_taken_for_the_treateds(terms):
    spelt = [f"period::{period}:treated = 0" for period in (-4, -3, -2)]
    plain = "y ~ treated + factor(period) + i(period, treated, ref = -1)"
    (expected,) = result(FIRMS, plain, tests=[spelt], replicates=5).tests
    (found,) = result(FIRMS, f"y ~ {terms}", tests=["before(period, treated) = 0"], replicates=5).tests
    assert found.statistic == pytest.approx(expected.statistic)
    with pytest.raises(BootfitError, match=r"write before\(period, treated\)"):
        result(FIRMS, f"y ~ {terms}", tests=["before(period) = 0"], replicates=5)


def test_a_spare_reference_at_one_end_may_lose_its_rows():
    spare, lone = (
        by_term(result(FIRMS, f"y ~ i(period, ref = {ref})", subset="period > -4", replicates=5).terms)
        for ref in ("c(-1, -4)", "-1")
    )
    assert spare == lone


def test_the_periods_hold_together_unless_that_is_turned_off():
    for row in result(FIRMS, STUDY).terms:
        assert row.simultaneous.lower < ends(row, row.recommended)[0]
    assert not any(row.simultaneous for row in result(FIRMS, STUDY, simultaneous=False).terms)


def test_the_plot_has_each_level_in_order_with_the_reference():
    (levels,) = finish(FIRMS, STUDY, replicates=5).summary.sketch.levels
    assert levels.columns == list(zip(map(str, range(-4, 4)), [0, 1, 2, None, 3, 4, 5, 6], strict=True))


def test_indicators_predict_and_have_effects_as_a_factor_does():
    asked = {
        "predict": [{"period": 2, "x": 1}, {"period": -1, "x": 1}],
        "effects": ["period", "x"],
        "subset": "period < 3",
    }
    own, plain = (
        result(FIRMS, formula, replicates=5, **asked)
        for formula in ("y ~ i(period, ref = -1) + i(period, x)", "y ~ factor(period) * x")
    )
    for section in ("predictions", "effects"):
        assert by_term(own.section(section)) == pytest.approx(by_term(plain.section(section)))


@pytest.mark.parametrize(
    ("formula", "fields", "message"),
    [
        ("y ~ i(period, ref = -9)", {}, "no level -9 .* from -4 to 3"),
        ("y ~ i(period, -1)", {}, "as in ref = -1"),
        ("y ~ i(period, ref = -4)", {"tests": ["before(period) = 0"]}, "no level lies on that side"),
        ("y ~ i(period)", {"predict": [{"period": 9}]}, "no fitted row has"),
        ("y ~ i(period)", {"predict": [{"period": 3}], "subset": "period < 3"}, "no fitted row has"),
        ("y ~ factor(period)", {"tests": ["before(period) = 0"]}, "needs a term such as i"),
        (STUDY, {"tests": ["before(year) = 0"]}, r"write before\(period\) or"),
        (STUDY, {"derived": {"all": "after(period)"}}, "Alone on the left of a test"),
        (None, {"models": {"m": STUDY}, "simultaneous": ["after(period)"]}, r"m\$after\(period\)"),
        (STUDY, {"subset": "period != -1"}, "none of the rows used has that level"),
        (STUDY, {"subset": "period >= 0"}, "none of the rows used has that level"),
        ("y ~ i(period, ref = c(-1, -4))", {"subset": "period != -1"}, "takes -1 as its reference"),
        ("y ~ sunab(g, year)", {}, "For staggered starts"),
        ("y ~ x | state:year", {}, "write state\\^year"),
    ],
)
def test_mistakes_are_named(formula, fields, message):
    with pytest.raises(BootfitError, match=message):
        result(FIRMS, formula, replicates=5, **fields)
