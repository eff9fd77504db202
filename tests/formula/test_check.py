import contextlib

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from bootfit.contract.spec import Spec
from bootfit.errors import FitError, FormulaError, LimitError, SpecError
from bootfit.formula import check, read_model
from bootfit.formula.deparse import deparse
from bootfit.formula.functions import FUNCTIONS
from bootfit.formula.parse import parse_expression
from bootfit.settings import Limits
from bootfit.tables import ColumnProfile, Profile

LIMITS = Limits()
WIDE = Profile(
    rows=50_000,
    preview=[],
    columns=[
        *(
            ColumnProfile(name=name, type="number", missing=0)
            for name in ["y", *(f"v{i}" for i in range(30))]
        ),
        ColumnProfile(name="id", type="text", missing=0, distinct=20_000),
    ],
)


@pytest.mark.parametrize(
    ("formula", "at", "says"),
    [
        ("y ~ x + dya", "dya", "Did you mean 'day'"),
        ("y ~ sqr(x)", "sqr", "Did you mean 'sqrt'"),
        ('y ~ x + __import__("os").getpid()', "__import__", "cannot have '_'"),
        ("y ~ stats::lag(x)", "stats", "no function"),
        ("y ~ log(x", "", "Close the open bracket"),
        ("y + x", "", "response ~ terms"),
        ("y ~ x t", "t", "backticks"),
        ("y ~ I(b && b)", "& b", "single &"),
        ("y ~ 2 * x", "2", "inside I()"),
        ("y ~ x * 1", "1", "needs a term"),
        ("y ~ x^0.5", "0.5", "whole number"),
        ("y ~ log(g)", "log", "needs a number"),
        ("y ~ log(x, 2, 3)", "3", "too many"),
        ("y ~ log(x, bass = 2)", "log", "no argument 'bass'"),
        ("y ~ cut(x)", "cut", "needs its argument breaks"),
        ("y ~ I(g == 1)", "g ==", "compares text with a number"),
        ("y ~ I(g < 'b')", "g <", "no order"),
        ("y ~ I(x == NA)", "x ==", "is.na"),
        ("y ~ I(x == c(1, 2))", "x ==", "%in%"),
        ("y ~ I(b == True)", "True", "R writes TRUE"),
        ("y ~ I(day > '1/2/2020')", "day", "2020-12-31"),
        ("y ~ ifelse(b, factor(g), 0)", "ifelse", "all numbers or all text"),
        ("y ~ factor(x, ordered = TRUE)", "factor", "Ordered"),
        ("y ~ relevel(x, '2')", "relevel", "needs a factor"),
        ("y ~ I(poly(x, 2) + 1)", "poly", "several columns"),
        ("y ~ g:offset(x)", "offset", "term of its own"),
        ("y ~ mean(x)", "mean", "constant"),
        ("y ~ lag(x, -1)", "lag", "at least 0"),
        ("y ~ 0", "0", "no term"),
        ("g ~ x", "g", "3 levels"),
        ("poly(y, 2) ~ x", "poly", "single column"),
    ],
)
def test_a_mistake_is_named_and_pointed_at_without_the_values(formula, at, says, small):
    with pytest.raises(FormulaError) as caught:
        check(Spec(formula=formula), small.profile, LIMITS)
    assert says in str(caught.value)
    assert caught.value.text == formula
    assert caught.value.position == (formula.index(at) if at else len(formula))


@pytest.mark.parametrize(
    ("fields", "error", "says"),
    [
        ({"cluster": "gg"}, SpecError, "no column 'gg'. Did you mean 'g'"),
        ({"weights": "g"}, SpecError, "column of numbers"),
        ({"counts": "w", "order_by": "t"}, SpecError, "no order"),
        ({"counts": "w", "subset": "lag(x) > 1"}, FormulaError, "no order"),
        ({"subset": "x"}, FormulaError, "TRUE or FALSE"),
        ({"subset": "x = 1"}, FormulaError, "write =="),
    ],
)
def test_the_other_fields_are_checked_too(fields, error, says, small):
    with pytest.raises(error, match=says):
        check(Spec(formula="y ~ x", **fields), small.profile, LIMITS)


@pytest.mark.parametrize(
    ("right", "setting"),
    [
        (".^19", "MAX_TERMS"),
        (" * ".join(f"v{i}" for i in range(30)), "MAX_TERMS"),
        (" + ".join(["(" + "+".join(f"v{i}" for i in range(9)) + ")^9"] * 400), "MAX_TERMS"),
        ("id", "MAX_TERMS"),
        ("factor(id):v1", "MAX_TERMS"),
        ("poly(v1, 1e9)", "MAX_TERMS"),
        ("poly(v1, 40):ns(v2, 40)", "MAX_TERMS"),
        ("cut(v1, 1e9)", "MAX_TERMS"),
        ("I(v1 %in% 1:1e12)", "MAX_TERMS"),
        ("(" * 5000 + "v1" + ")" * 5000, "MAX_FORMULA_DEPTH"),
        ("-" * 5000 + "v1", "MAX_FORMULA_DEPTH"),
        ("v1 + " * 5000 + "v1", "MAX_FORMULA_LENGTH"),
    ],
    ids=lambda text: text[:24],
)
def test_a_blow_up_is_refused_from_the_profile(right, setting):
    with pytest.raises(LimitError, match=f"BOOTFIT_{setting} "):
        check(Spec(formula=f"y ~ {right}"), WIDE, LIMITS)


def test_a_long_sum_is_not_deep():
    assert check(Spec(formula=f"y ~ I({'v1 + ' * 3000}v2)"), WIDE, LIMITS).needs == {"y", "v1", "v2"}


def test_the_needed_columns_go_by_their_names_in_the_table(small):
    spec = Spec(formula="Y ~ log(X) + I(pi * x)", subset="b", cluster="G")
    assert check(spec, small.profile, LIMITS).needs == {"y", "x", "b", "g"}


def test_a_column_with_a_problem_is_refused_unless_it_is_taken_out():
    stray = ColumnProfile(name="area", type="text", missing=0, problem="Row 5 has 17O0.")
    profile = Profile(rows=9, preview=[], columns=[*WIDE.columns[:2], stray])
    with pytest.raises(FormulaError, match="17O0"):
        check(Spec(formula="y ~ ."), profile, LIMITS)
    with pytest.raises(SpecError, match="17O0"):
        check(Spec(formula="y ~ v0", strata="area"), profile, LIMITS)
    assert check(Spec(formula="y ~ . - area"), profile, LIMITS).needs == {"y", "v0"}


@pytest.mark.parametrize(
    ("formula", "expected"),
    [("log(y) ~ I(lag(Y, 2)^2)", True), ("y ~ lag(x)", False), ("y ~ x + lag(y) - lag(y)", False)],
)
def test_a_lag_of_the_response_is_seen(formula, expected, small):
    assert bool(read_model(Spec(formula=formula), small.profile, LIMITS).response_lags) is expected


ATOMS = st.sampled_from(
    ["x", "y", "g", "b", "day", "t", ".", "0", "1", "2", "3L", "1e999", "0.5", "'a'", "NA", "TRUE", "c(1, 4)"]
)
OPERATORS = st.sampled_from(["+", "-", "*", "/", ":", "^", "%in%", "%%", "==", "<", "&", "|"])
EXPRESSIONS = st.recursive(
    ATOMS,
    lambda inner: st.one_of(
        st.builds("({} {} {})".format, inner, OPERATORS, inner),
        st.builds("{}{}".format, st.sampled_from("-!"), inner),
        st.builds(
            "{}({})".format, st.sampled_from(list(FUNCTIONS)), st.lists(inner, max_size=3).map(", ".join)
        ),
    ),
    max_leaves=6,
)


@settings(max_examples=400)
@given(
    st.one_of(
        st.text(), st.text("xyg~+-*:^()`'\\,=. 1").map("y ~ {}".format), EXPRESSIONS.map("y ~ {}".format)
    )
)
def test_any_text_gives_a_design_or_points_at_its_mistake(design, text):
    try:
        with contextlib.suppress(FitError, LimitError):
            built = design(text)
            assert built.matrix().shape == (len(built.rows), len(built.names))
    except FormulaError as error:
        assert error.text == text
        assert 0 <= error.position <= len(text)


@given(EXPRESSIONS)
def test_a_printed_expression_reads_back_as_itself(text):
    printed = deparse(parse_expression(text, LIMITS))
    assert deparse(parse_expression(printed, LIMITS)) == printed
