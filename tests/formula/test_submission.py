"""What the columns alone show to be wrong with a job's quantities is refused before it is queued."""

import pytest

from bootfit import tables
from bootfit.contract.spec import Spec
from bootfit.errors import BootfitError
from bootfit.settings import Settings
from bootfit.stats.job import steps
from tests.stats.trial import TRIAL

PROFILE = tables.from_frame(TRIAL, Settings()).profile
MODELS = {"a": "m ~ x", "b": "y ~ x + m"}


def check(**fields):
    return steps.check(Spec.parse(fields), PROFILE, Settings())


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("mean(cots)", "Did you mean 'cost'"),
        ("meen(y)", "Did you mean 'mean'"),
        ("y / mean(y)", "only be inside a statistic"),
        ("mean(g)", "number"),
        ("mean(y[x])", "TRUE or FALSE"),
        ("mean(scale(y))", "no resample would redo it"),
        ("cor(x[t == 1], y)", "different rows"),
        ("quantile(y, 95)", "write 0.95"),
        ("mean(m, na.rm = FALSE)", "always skips"),
        ("cor(m, y, use = 'everything')", "always skips"),
        ("r_squared", "r_squared"),
        ("2", "names no coefficient or statistic"),
    ],
)
def test_a_wrong_statistic(text, cause):
    with pytest.raises(BootfitError, match=cause):
        check(derived={"q": text})


@pytest.mark.parametrize(
    ("effect", "cause"),
    [
        ("w", "not a column of the model"),
        ({"of": "t", "at": {"w": 1}}, "not a column of the model"),
        ({"of": "t", "by": "nothing"}, "no column"),
        ({"of": "t", "among": "x"}, "TRUE or FALSE"),
        ({"of": "x", "values": [1]}, "needs two values"),
        ({"of": "x", "values": [1, 2, 1]}, "twice"),
        ({"of": "t", "at": {"x": [2, 2]}}, "twice"),
        ({"of": "x", "values": ["a", "b"]}, "number"),
        ({"of": "t", "at": {"x": list(range(99)), "z": list(range(99))}}, "9,801 rows"),
        ({"of": "t", "name": "x"}, "another quantity"),
        ({"of": "t", "model": "a"}, "no models"),
        ({"of": "g", "scale": "mean", "contrast": "pairwise"}, "not contrasts"),
    ],
)
def test_a_wrong_effect(effect, cause):
    with pytest.raises(BootfitError, match=cause):
        check(formula="y ~ x + z + t + g", effects=[effect])


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"derived": {"p": "q + mean(y)", "q": "2 * p"}}, "circle: p uses q uses p"),
        ({"models": MODELS, "derived": {"q": "2 * x"}}, r"Write a\$x or b\$x"),
        ({"models": MODELS, "derived": {"q": "a$m"}}, "no coefficient"),
        ({"models": MODELS, "effects": ["x"]}, "must name its model"),
        ({"models": MODELS, "scheme": "residual"}, "cannot share"),
        ({"models": MODELS, "kind": "validation"}, "one formula"),
        ({"models": {"a": {"formula": "y ~ x", "subset": "t == 1"}}, "subset": "x > 2"}, "would not be used"),
        ({"models": {"a": {"formula": "y ~ x", "weights": "w"}}, "weights": "time"}, "would not be used"),
        ({"models": {"a": "y ~ cots"}}, "model a"),
        ({"derived": {"q": "mean(y)"}, "scheme": "wild"}, "keeps the rows fixed"),
        (
            {"derived": {"q": "mean(y)"}, "scheme": "block", "intervals": ["jackknife"]},
            "not valid under the block",
        ),
        ({"derived": {"q": "mean(y)"}, "model": "poisson"}, "no meaning"),
        ({"derived": {"q": "mean(y)"}, "effects": ["x"]}, "needs a formula"),
        ({"derived": {"q": "mean(y)"}, "intervals": ["order"]}, "for a quantile"),
        ({"formula": "event ~ x", "model": "logistic", "derived": {"q": "sigma"}}, "has no sigma"),
        ({"formula": "y ~ x", "simultaneous": ["w"]}, "no coefficient"),
        ({"formula": "y ~ x", "tests": ["lift = 0"]}, "no coefficient"),
        ({"formula": "y ~ x", "bias_correction": "half_panel"}, "no meaning"),
    ],
)
def test_a_wrong_job(fields, cause):
    with pytest.raises(BootfitError, match=cause):
        check(**fields)


@pytest.mark.parametrize(
    ("method", "cause"), [("profile", "not valid"), ("permutation", "break up the clusters")]
)
def test_the_test_of_an_effect_must_suit_its_model(method, cause):
    tests = [{"hypothesis": "e = 0", "method": method}]
    with pytest.raises(BootfitError, match=cause):
        check(formula="y ~ t", effects=[{"of": "t", "name": "e"}], tests=tests, cluster="firm")
