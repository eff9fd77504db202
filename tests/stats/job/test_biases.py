import numpy as np
import pandas as pd
import pytest
from scipy.special import expit

from bootfit import tables
from bootfit.contract.spec import Spec
from bootfit.errors import FitError, SpecError
from bootfit.settings import Settings
from bootfit.stats.job import steps
from tests.stats.twins import codes, result

QUICK = {"replicates": 2}


def grouped(count, size, slope=0.5):
    """Each group has an event and a row without, so that none is separated."""
    random, (group, place) = np.random.default_rng(0), np.divmod(np.arange(count * size), size)
    x = random.normal(size=len(group))
    event = np.where(place < 2, place, random.random(len(group)) < expit(slope * x))
    amount = np.exp(x / 2) * random.gamma(2, size=len(group))
    return pd.DataFrame({"id": group, "x": x, "event": event, "amount": amount}).assign(
        name="no. " + group.astype(str).astype(object), a=group // 10, b=group % 10, n=np.ceil(3 * amount)
    )


def instrumented(count, strength, size=1):
    """`strength` is the first stage's expected F. Clusters of `size` rows share instruments and errors."""
    random, cluster = np.random.default_rng(0), np.arange(1000) // size
    z = random.normal(size=(1000, count))[cluster]
    v, u = random.normal(size=(2, 1000))[:, cluster] + random.normal(size=(2, 1000)) / 10
    frame = pd.DataFrame(z).add_prefix("z")
    formula = f"y ~ 1 | d ~ {' + '.join(frame.columns)}"
    return frame.assign(
        d=z.sum(axis=1) * np.sqrt((strength - 1) * size / 1000) + v, y=v + u, g=cluster
    ), formula


def assert_refused_unless_accepted(frame, formula, code, **fields):
    with pytest.raises(FitError, match="bias_correction: none"):
        result(frame, formula, **fields, **QUICK)
    assert (code, None) in codes(result(frame, formula, bias_correction="none", **fields, **QUICK))


@pytest.mark.parametrize(
    ("model", "formula"),
    [
        ("gamma", "amount ~ x | id"),
        ("gamma", "amount ~ x | a^b"),
        ("gamma", "amount ~ x + factor(id)"),
        ("logistic", "event ~ x + factor(id)"),
        ("logistic", "event ~ x + name"),
        ("logistic", "event ~ x + factor(a) * factor(b)"),
        ("probit", "event ~ x + i(id)"),
        ("negative_binomial", "n ~ x + factor(a):factor(b)"),
    ],
)
def test_many_small_groups_are_refused_however_they_are_spelt(model, formula):
    assert_refused_unless_accepted(grouped(60, 6), formula, "small_group_bias", model=model)


def test_larger_groups_are_refused_if_the_table_is_large_and_the_slope_strong():
    job = {"formula": "event ~ x + factor(id)", "model": "logistic"}
    assert_refused_unless_accepted(grouped(120, 40, slope=2), code="small_group_bias", **job)
    assert result(grouped(120, 40, slope=0.2), **job, **QUICK).terms


@pytest.mark.parametrize(
    ("frame", "formula", "fields"),
    [
        (grouped(10, 20), "event ~ x + factor(id)", {"model": "logistic"}),
        (grouped(50, 40), "event ~ x + factor(id)", {"model": "logistic"}),
        (grouped(50, 40), "amount ~ x | id", {"model": "gamma"}),
        (grouped(60, 6), "event ~ factor(id)", {"model": "logistic"}),
        (grouped(60, 6), "cbind(10 * n, 20 * n + a) ~ x + factor(id)", {"model": "logistic"}),
        (grouped(60, 6).assign(copies=10), "amount ~ x | id", {"model": "gamma", "counts": "copies"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_groups_of_ample_rows_are_fitted_whether_or_not_bias_is_accepted(frame, formula, fields):
    for accepted in ({}, {"bias_correction": "none"}):
        assert ("small_group_bias", None) not in codes(result(frame, formula, **fields, **accepted, **QUICK))


def test_many_weak_instruments_are_refused():
    assert_refused_unless_accepted(*instrumented(40, 8), "instrument_bias")


def test_instruments_that_look_strong_by_row_are_refused_if_they_are_weak_by_cluster():
    frame, formula = instrumented(20, 3, size=10)
    assert result(frame, formula, **QUICK).terms
    assert_refused_unless_accepted(frame, formula, "instrument_bias", cluster="g")


def test_dummies_that_are_clustered_by_their_own_groups_are_refused():
    random, group = np.random.default_rng(0), np.arange(800) // 20
    v = random.normal(size=800)
    frame = pd.DataFrame({"g": group, "d": 0.6 * random.normal(size=40)[group] + v, "y": v + np.sin(v * 99)})
    assert_refused_unless_accepted(frame, "y ~ 1 | d ~ factor(g)", "instrument_bias", cluster="g")


@pytest.mark.parametrize(("count", "strength"), [(3, 2), (3, 50), (20, 60)])
def test_few_or_strong_instruments_are_fitted(count, strength):
    assert result(*instrumented(count, strength), **QUICK).first_stage


@pytest.mark.parametrize(
    ("formula", "model"),
    [("n ~ x | id", "poisson"), ("event ~ x", "logistic"), ("amount ~ 1 | x ~ a + b", "linear")],
)
def test_accepting_a_bias_that_no_rows_could_bring_is_refused(formula, model):
    with pytest.raises(SpecError, match="no meaning"):
        result(grouped(60, 6), formula, model=model, bias_correction="none")


def test_a_stored_result_that_would_now_be_refused_still_replays():
    table, spec = (
        tables.from_frame(grouped(60, 6), Settings()),
        {"formula": "amount ~ x | id", "model": "gamma"},
    )
    job = steps.prepare(steps.check(Spec.parse(spec), table.profile, Settings()), table, Settings())
    assert steps.replay(job, 1).rows
