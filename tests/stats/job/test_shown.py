import numpy as np
import pandas as pd
import pytest

import bootfit
from bootfit.errors import SpecError


@pytest.fixture(scope="module")
def frame():
    random = np.random.default_rng(1)
    columns = {"x": random.normal(size=90), "y": random.normal(size=90), "z": random.normal(size=90)}
    return pd.DataFrame(columns | {"g": list("abc") * 30, "arm": [0, 1] * 45})


def picked(frame, formula=None, **fields):
    result = bootfit.fit(frame, formula, replicates=20, seed=1, **fields).result
    return [(row.section, row.term, row.label) for row in result.shown]


def test_show_orders_and_labels_rows_and_spreads_a_term_over_its_levels(frame):
    assert picked(frame, "y ~ x + g", derived={"m": "mean(y)"}, show={"m": "Mean", "g": "Group"}) == [
        ("derived", "m", "Mean"),
        ("terms", "gb", "Group: b"),
        ("terms", "gc", "Group: c"),
    ]


def test_a_bare_name_picks_it_in_every_model(frame):
    rows = picked(frame, models={"a": "y ~ x + x:z", "b": "z ~ g + x"}, show=["x"])
    assert [term for _, term, _ in rows] == ["a$x", "b$x"]


def test_a_column_stands_for_the_terms_that_are_made_from_it_alone(frame):
    formula = "y ~ factor(arm) + exp(x) + I(x^2) + I(x * z)"
    assert picked(frame, formula, show={"arm": "Arm", "x": "Dose"}) == [
        ("terms", "factor(arm)1", "Arm: 1"),
        ("terms", "exp(x)", "Dose: exp(x)"),
        ("terms", "I(x^2)", "Dose: I(x^2)"),
    ]
    rows = picked(frame, models={"a": "y ~ exp(x)", "b": "z ~ exp(x)"}, show={"x": "Dose"})
    assert rows == [("terms", "a$exp(x)", "Dose: exp(x)"), ("terms", "b$exp(x)", "Dose: exp(x)")]


def test_a_name_that_is_no_row_is_refused(frame):
    with pytest.raises(SpecError, match="show names 'xx'"):
        picked(frame, "y ~ x", show=["xx"])


def test_all_effects_and_derived_quantities_are_one_family(frame):
    effects = [{"of": "arm", "by": "g", "model": name} for name in "ab"]
    models = {"a": "y ~ arm * g", "b": "z ~ arm * g"}
    fields = {"effects": effects, "derived": {"m": "mean(y)"}, "simultaneous": True, "replicates": 50}
    result = bootfit.fit(frame, models=models, seed=1, **fields).result
    (family,) = {row.simultaneous.family for row in (*result.effects, *result.derived)}
    assert family != result.terms[1].simultaneous.family
