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
        ("y ~ x | state:year", {}, "write state\\^year"),
    ],
)
def test_mistakes_are_named(formula, fields, message):
    with pytest.raises(BootfitError, match=message):
        result(FIRMS, formula, replicates=5, **fields)
