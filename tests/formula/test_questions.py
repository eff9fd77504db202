import numpy as np
import pytest

from bootfit.contract.spec import Spec
from bootfit.errors import FormulaError
from bootfit.formula.coefficients import CoefficientNames
from bootfit.formula.columns import Columns
from bootfit.formula.questions import Questions
from bootfit.settings import Limits
from bootfit.tables import ColumnProfile, Profile

NAMES = CoefficientNames(["(Intercept)", "x", "I(x^2)", "x:gb", "I(z > 0)TRUE", "factor(g)2"])
COLUMNS = Columns(Profile(rows=1, columns=[ColumnProfile(name="u", type="number", missing=0)], preview=[]))
QUESTIONS = Questions(Spec(formula="y ~ x"), NAMES, COLUMNS, Limits())


@pytest.mark.parametrize(
    ("text", "weights", "value"),
    [
        ("x", {"x": 1}, 0),
        ("x == -1e3", {"x": 1}, -1000),
        ("2 = x", {"x": -1}, -2),
        ("(Intercept) + 2 * (x - 1) = x / 4", {"(Intercept)": 1, "x": 1.75}, 2),
        ("I(x ^ 2) = -x:gb", {"I(x^2)": 1, "x:gb": 1}, 0),
        ("`I(z > 0)TRUE` - `factor(g)2` = log(1)", {"I(z > 0)TRUE": 1, "factor(g)2": -1}, 0),
    ],
)
def test_a_hypothesis_is_read_as_weights_and_a_value(text, weights, value):
    (claim,) = QUESTIONS.claims(text)
    found, constant = claim.expression.linear()
    assert (dict(zip(claim.expression.names, found, strict=True)), claim.value - constant) == (weights, value)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("x > 0", "alternative"),
        ("x = 1 = 2", "one ="),
        ("x^2 = 1", "linear"),
        ("x * x:gb = 1", "linear"),
        ("1 / x = 1", "linear"),
        ("exp(x) = 1", "linear"),
        ("x = x", "tie a coefficient"),
        ("x = 1 / 0", "finite"),
        ("xx = 0", "no coefficient 'xx'.*'x'"),
    ],
)
def test_a_wrong_hypothesis_is_refused_with_its_cause(text, cause):
    with pytest.raises(FormulaError, match=cause):
        QUESTIONS.claims(text)


def test_an_expression_is_evaluated_on_each_row_and_knows_its_denominators():
    turning_point = QUESTIONS.expression("-x / (2 * I(x^2))")
    assert turning_point.names == ["x", "I(x^2)"]
    assert turning_point(np.array([[4.0, -1], [3, 2]])).tolist() == [2, -0.75]
    assert [part.names for part in turning_point.denominators()] == [["I(x^2)"]]
    assert list(QUESTIONS.expression("x^2 / 3").denominators()) == []


@pytest.mark.parametrize("text", ["", "2", "mean(x)", "x +", "x + 'a'", "system('ls')", "x + c(1, 2)"])
def test_what_is_no_function_of_the_coefficients_is_refused(text):
    with pytest.raises(FormulaError):
        QUESTIONS.expression(text)
