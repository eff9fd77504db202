from fractions import Fraction

import numpy as np
import pytest

from bootfit.errors import FitError, FormulaError, LimitError, SpecError
from bootfit.formula import condition
from bootfit.formula.arithmetic import power
from bootfit.settings import Limits


def notes(design):
    return {note.code: note.message for note in design.notes}


def test_groups_stay_with_their_rows_and_are_numbered_as_they_appear(design):
    built = design("y ~ x", subset="y > 3", cluster="g", strata="t")
    assert built.rows.tolist() == [1, 2, 4, 5]
    assert built.cluster.tolist() == [0, 1, 0, 1]
    assert built.strata.tolist() == [0, 0, 1, 1]
    assert built.dropped == 1
    assert notes(built)["rows_dropped"] == "1 row was dropped for missing values: 1 in x."


def test_a_row_of_no_weight_is_left_out_but_is_not_missing(design):
    built = design("y ~ t", weights="w")
    assert built.rows.tolist() == [0, 1, 3, 4, 5]
    assert built.weights.tolist() == [1, 2, 1, 3, 1]
    assert built.dropped == 0
    assert "zero_weights" in notes(built)


def test_counts_repeat_the_rows(design):
    assert design("y ~ t", counts="w").rows.tolist() == [0, 1, 1, 3, 4, 4, 4, 5]


def test_a_lag_follows_the_order_within_each_cluster_before_rows_are_dropped(design):
    built = design("y ~ lag(y)", order_by="t", cluster="g", subset="y != 4")
    assert built.rows.tolist() == [4, 5, 0]
    assert built.matrix()[:, 1].tolist() == [5, 4, 7]
    assert notes(built)["rows_dropped"].endswith("2 in lag(y).")


def test_ties_in_the_order_keep_the_order_of_the_file(design):
    assert design("y ~ 1", order_by="t").rows.tolist() == [1, 2, 3, 4, 5, 0]


def test_text_that_starts_with_the_year_gives_an_order(design):
    assert design("y ~ 1", "y,t\n1,2021-Q1\n2,2020-Q4\n", order_by="t").rows.tolist() == [1, 0]


@pytest.mark.parametrize(
    ("formula", "fields", "says"),
    [
        ("y ~ log(w)", {}, r"log\(w\) is not finite in row 3\."),
        ("y ~ sqrt(y - 4)", {}, "not finite in row 1"),
        ("y ~ factor(sqrt(y - 4))", {}, "not finite in row 1"),
        ("y ~ scale(log(w))", {}, "not finite in row 3"),
        ("y ~ I(y * 1e200):I(t * 1e200)", {}, "too large"),
        ("y ~ I(x - mean(x))", {}, "na.rm = TRUE"),
        ("y ~ g", {"subset": "g == 'a'"}, "only the level 'a'"),
        ("y ~ x", {"subset": "g == 'aa'"}, "No row meets the subset.*Did you mean 'a'"),
        ("y ~ relevel(g, 'bb')", {}, "Did you mean 'b'"),
        ("y ~ as.numeric(g)", {}, "not a number"),
        ("y ~ poly(t, 3)", {}, "different values"),
        ("y ~ ns(x, knots = 6)", {}, "boundaries"),
        ("factor(t) ~ x", {}, "two levels"),
        ("y ~ lag(y)", {"order_by": "t"}, "rows 2 and 3 tie"),
        ("y ~ x", {"order_by": "g"}, "no clear order"),
        ("y ~ 1", {"weights": "w", "text": "y,w\n1,1\n2,-1\n"}, "is -1 in row 2"),
        ("y ~ 1", {"counts": "w", "text": "y,w\n1,1\n2,1.5\n"}, "is 1.5 in row 2"),
    ],
)
def test_what_only_the_values_show_fails_with_its_cause(formula, fields, says, design):
    with pytest.raises(FitError, match=says):
        design(formula, **fields)


def test_a_term_need_be_finite_only_on_the_kept_rows(design):
    assert design("y ~ log(w)", subset="w > 0").rows.tolist() == [0, 1, 3, 4, 5]


def test_rows_and_cells_are_bounded(design):
    with pytest.raises(LimitError, match="MAX_ROWS"):
        design("y ~ t", counts="w", limits=Limits(max_rows=7))
    with pytest.raises(LimitError, match="MAX_DESIGN_CELLS"):
        design("y ~ g", limits=Limits(max_design_cells=17)).matrix()
    with pytest.raises(LimitError, match="MAX_TERMS"):
        design("y ~ factor(y)", limits=Limits(max_terms=5))


def test_a_two_level_response_models_the_later_level(design):
    built = design("g ~ 1", subset="g != 'c'")
    assert (built.event, built.response.tolist()) == ("b", [0, 1, 0, 1, 0])
    assert design("b ~ 1").event == "TRUE"


@pytest.mark.parametrize(
    ("formula", "code", "says"),
    [
        ("y ~ t + t^2", "power_of_term", "I(t^2)"),
        ("y ~ t - 1", "no_intercept", "against 0"),
        ("y ~ y + t", "response_as_term", "left out"),
        ("y ~ .", "dot_includes", "weights"),
        ("b ~ t", "event", "b is TRUE"),
    ],
)
def test_a_likely_surprise_gets_a_note(formula, code, says, design):
    assert says in notes(design(formula, weights="w"))[code]


def test_python_spellings_work_and_are_kept(design):
    built = design("y ~ np.log(t) + C(w)")
    assert built.names == ("(Intercept)", "np.log(t)", "C(w)1", "C(w)2", "C(w)3")
    assert (built.matrix() == design("y ~ log(t) + factor(w)").matrix()).all()


def test_two_spellings_of_a_column_are_one_variable(design):
    text = "y,Floor Area,Age\n1,2,3\n4,5,7\n"
    assert design("y ~ . - age + Floor.Area", text).names == ("(Intercept)", "Floor.Area")
    with pytest.raises(FormulaError, match="'Age' or 'AGE'"):
        design("y ~ age", "y,Age,AGE\n1,2,3\n4,5,7\n")


def test_a_label_matches_any_spelling_that_the_reader_merged(design):
    text = "y,style\n1,ranch\n2,Ranch\n3,ranch\n4,lodge\n"
    built = design("y ~ 1", text, subset="style == 'Ranch'")
    assert built.rows.tolist() == [0, 1, 2]
    assert "spellings_merged" in notes(built)


def test_codes_that_differ_in_case_need_a_choice(design):
    text = "y,sex\n1,m\n2,M\n3,f\n"
    with pytest.raises(FormulaError, match=r"tolower\(sex\).*factor\(sex\)"):
        design("y ~ sex", text)
    assert design("y ~ tolower(sex)", text).names[1:] == ("tolower(sex)m",)
    assert design("y ~ factor(sex)", text).names[1:] == ("factor(sex)m", "factor(sex)M")


def test_a_round_whole_number_is_labelled_in_full_and_still_matches(design):
    built = design("y ~ factor(k)", "y,k\n1,1\n2,100000\n3,200000\n", subset="factor(k) != 200000")
    assert built.names[1:] == ("factor(k)100000",)
    assert built.encode([{"k": 1e5}]).matrix.tolist() == [[1, 1]]


def test_a_missing_condition_is_not_met(small):
    assert condition("x > 2", small, Limits()).tolist() == [False, False, True, False, True, True]


@pytest.mark.parametrize("exponent", [2, 3, 7, 10])
def test_whole_powers_are_correctly_rounded(exponent):
    x = np.random.default_rng(1).uniform(-9, 9, 2000)
    assert power(x, np.array([float(exponent)])).tolist() == [float(Fraction(v) ** exponent) for v in x]


def test_a_matrix_of_several_blocks_has_every_row(design):
    built = design("y ~ x * g", "y,x,g,n\n1,2,a,40000\n2,3,b,40000\n", counts="n")
    assert (built.matrix() == np.repeat([[1, 2, 0, 0], [1, 3, 1, 3]], 40_000, axis=0)).all()


def test_a_new_row_gives_a_lag_under_its_label(design):
    new = design("y ~ log(lag(y, 2))").encode([{"lag(y,2)": 4}])
    assert new.matrix.tolist() == [[1, np.log(4)]]


def test_a_new_row_beyond_the_fitted_range_gets_a_note(design):
    (note,) = design("y ~ x").encode([{"x": 6}, {"x": 7}]).notes
    assert note.message == "In new row 2, x lies outside the fitted rows' range, 1 to 6."


@pytest.mark.parametrize(
    ("row", "says"),
    [
        ({"x": 1, "g": "c", "t": 1}, "level 'c' of g"),
        ({"x": 1, "g": "a", "t": 9}, r"level '9' of factor\(t\)"),
        ({"x": 1, "t": 1}, "lacks 'g'"),
        ({"x": 1, "gg": "a", "t": 1}, "unknown column 'gg'. Did you mean 'g'"),
        ({"x": "1", "g": "a", "t": 1}, "must be a number"),
        ({"x": True, "g": "a", "t": 1}, "must be a number"),
        ({"x": 1, "g": 1, "t": 1}, "level '1'"),
        ({"x": None, "g": "a", "t": 1}, "missing"),
        ({"x": 0, "g": "a", "t": 1}, "not finite"),
    ],
)
def test_a_new_row_that_the_model_cannot_take_is_refused(row, says, design):
    with pytest.raises(SpecError, match=says):
        design("y ~ log(x) + g + factor(t)").encode([row])
