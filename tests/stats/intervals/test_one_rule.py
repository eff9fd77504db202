"""One number has one interval and one p-value, however it is written."""

from itertools import product

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from tests.stats.designs import read
from tests.stats.twins import autoregression, ends, result

RESPONSES = {
    "normal": lambda random, level: 5 + level + random.normal(size=len(level)),
    "lognormal": lambda random, level: np.exp(level + random.normal(size=len(level))),
    "revenue": lambda random, level: (random.random(len(level)) < 0.2) * random.lognormal(level),
    "binary": lambda random, level: 1.0 * (random.random(len(level)) < 0.2 * np.exp(level / 2)),
    "refund": lambda random, level: np.append(-0.01, random.lognormal(level[1:])),
}
DESIGNS = {
    "rows": {},
    "weights": {"weights": "w"},
    "whole clusters": {"cluster": "whole"},
    "split clusters": {"cluster": "split"},
    "arms as strata": {"strata": "t"},
    "survey": {"cluster": "split", "strata": "s", "weights": "w"},
    "two-way": {"cluster": ["split", "other"]},
    "series": {"order_by": "time", "scheme": "block", "block_length": 5},
    "bayesian": {"scheme": "bayesian"},
}
A, B = "mean(y[t == 0])", "mean(y[t == 1])"
TWO = {"a": {"formula": "y ~ 1", "subset": "t == 0"}, "b": {"formula": "y ~ 1", "subset": "t == 1"}}


def table(response, seed=0, rows=300):
    """A fifth of the rows are treated."""
    random, time = np.random.default_rng(seed), np.arange(rows)
    whole, split = time // 6, random.integers(30, size=rows)
    level = 0.2 * (whole < 10) + 0.3 * random.normal(size=30)[split] + 0.1 * autoregression(rows, 0.5, seed)
    columns = {"t": 1 * (whole < 10), "whole": whole, "split": split, "s": split % 3, "time": time}
    others = {"other": random.integers(12, size=rows), "w": random.lognormal(0, 0.6, rows)}
    return pd.DataFrame({"y": RESPONSES[response](random, level), **columns, **others})


def spellings(frame, fields, scale):
    """The rows that each way of writing it gives."""
    written = {"difference": "{b} - {a}", "ratio": "{b} / {a}", "lift": "({b} - {a}) / {a}"}[scale].format
    effects, fields = [{"of": "t", "scale": scale}], {"replicates": 1000, **fields}
    in_coefficients = {"it": written(a="(Intercept)", b="((Intercept) + t)")}
    linear = result(frame, "y ~ t", effects=effects, derived=in_coefficients, **fields)
    yield from (*linear.effects, *linear.derived, *linear.terms[1:][: scale == "difference"])
    sums = written(a="(sum(y[t == 0]) / length(y[t == 0]))", b=B)
    yield from result(frame, None, derived={"it": written(a=A, b=B), "sums": sums}, **fields).derived
    across = {"it": written(a="a$(Intercept)", b="b$(Intercept)")}
    yield from result(frame, None, models=TWO, derived=across, **fields).derived
    if frame.y.min() >= 0:
        in_logs = {
            "difference": "exp((Intercept) + t) - exp((Intercept))",
            "ratio": "exp(t)",
            "lift": "exp(t) - 1",
        }
        poisson = result(
            frame, "y ~ t", model="poisson", effects=effects, derived={"it": in_logs[scale]}, **fields
        )
        yield from (*poisson.effects, *poisson.derived)
    if frame.y.isin([0, 1]).all():
        yield from result(frame, "y ~ t", model="logistic", effects=effects, **fields).effects


def assert_alike(rows):
    first, *others = rows
    lower, upper = ends(first, first.recommended)
    for row in others:
        assert row.estimate == pytest.approx(first.estimate)
        assert ends(row, row.recommended) == pytest.approx((lower, upper), abs=0.02 * (upper - lower)), (
            row.term
        )
        assert row.against == first.against
        assert row.p_value == pytest.approx(first.p_value, rel=0.1, abs=0.002), row.term


@pytest.mark.parametrize(("place", "case"), list(enumerate(product(RESPONSES, DESIGNS))), ids=str)
def test_a_comparison_of_two_means_has_one_interval(place, case):
    (response, design), other = case, ("ratio", "lift")[place % 2]
    for scale in ("difference", other):
        assert_alike(spellings(table(response, seed=place), DESIGNS[design], scale))


def test_a_rate_ratio_is_the_ratio_of_means():
    frame = table("revenue")
    (ratio,) = result(frame, None, derived={"it": f"{B} / {A}"}, replicates=20).derived
    found = result(frame, "y ~ t", model="poisson", replicates=20).terms[1]
    assert (found.rate_ratio.lower, found.rate_ratio.upper) == pytest.approx(ends(ratio, ratio.recommended))
    assert found.p_value == pytest.approx(ratio.p_value, rel=1e-4)


@pytest.mark.parametrize("design", [name for name in DESIGNS if name != "two-way"])
def test_an_effect_that_varies_is_its_sum_of_coefficients_and_means(design):
    derived = {"sum": "t + t:w * mean(w)"}
    found = result(
        table("lognormal"), "y ~ t * w", effects=["t"], derived=derived, replicates=1000, **DESIGNS[design]
    )
    assert_alike([*found.effects, *found.derived])


def test_an_instrumented_effect_has_the_interval_of_its_coefficients_sum():
    frame = read("iv-average")
    derived = {"sum": "(d:sizel + d:sizem + d:sizes) / 3"}
    found = result(
        frame,
        "y ~ 1 | firm | d:size ~ z:size",
        cluster="firm",
        effects=["d"],
        derived=derived,
        replicates=200,
    )
    (effect,), (fixed,) = found.effects, found.derived
    assert effect.recommended == fixed.recommended == "anderson_rubin"
    assert ends(effect, "anderson_rubin") == pytest.approx(ends(fixed, "anderson_rubin"), rel=0.1)


def test_an_arm_with_no_events_is_no_evidence_of_a_difference():
    derived = {"gap": "mean(bought[arm == 'B']) - mean(bought[arm == 'A'])", "a": "mean(bought[arm == 'A'])"}
    frame = read("arm-without-events")
    gap, share = result(frame, None, derived=derived, replicates=1000).derived
    assert ends(gap, gap.recommended)[0] < 0 < ends(gap, gap.recommended)[1]
    assert gap.p_value > 0.1
    assert ends(share, share.recommended) == pytest.approx((0, 1 - 0.025 ** (1 / (frame.arm == "A").sum())))


def test_a_statistic_on_its_bound_has_an_interval_within_it():
    (row,) = result(
        read("bounded-statistic"), None, derived={"it": "pmax(mean(v), 0)"}, replicates=2000
    ).derived
    assert ends(row, row.recommended) == pytest.approx((0, 0.11), abs=0.02)


@pytest.mark.parametrize("sizes", [(20, 20), (15, 12), (7, 23)])
def test_a_group_with_no_events_has_a_mean_of_exactly_zero(sizes):
    arm = np.repeat([0, 1], sizes)
    frame = pd.DataFrame({"arm": arm, "y": 1 * (np.arange(len(arm)) >= len(arm) - 5)})
    effects = [{"of": "arm", "scale": scale} for scale in ("mean", "ratio")]
    found = result(frame, "y ~ arm", effects=effects, derived={"it": "arm / (Intercept)"}, replicates=200)
    for row in (found.terms[0], found.effects[0]):
        assert (row.estimate, row.p_value or 1) == (0, 1)
        assert ends(row, row.recommended) == pytest.approx((0, 1 - 0.025 ** (1 / sizes[0])))
    assert (found.effects[2].estimate, found.derived[0].estimate) == (None, None)


@pytest.mark.parametrize(("events", "rows"), [(5, 100), (3, 200), (20, 300), (95, 100)])
def test_a_small_share_ends_near_its_exact_interval(events, rows):
    frame = pd.DataFrame({"y": 1 * (np.arange(rows) < events)})
    (row,) = result(frame, None, derived={"share": "mean(y)"}, replicates=20).derived
    exact = np.array(stats.binomtest(events, rows).proportion_ci())
    near = 1 * (events > rows / 2)
    assert abs(ends(row, row.recommended)[near] - near) == pytest.approx(abs(exact[near] - near), rel=0.25)


def test_an_odds_ratio_of_few_events_keeps_its_likelihood():
    frame = pd.DataFrame({"arm": np.arange(200) // 100, "y": 1 * np.isin(np.arange(200), [*range(10), 100])})
    slope = result(frame, "y ~ arm", model="logistic", replicates=20).terms[1]
    expected = stats.chi2_contingency([[10, 90], [1, 99]], False, "log-likelihood").pvalue
    assert slope.p_value == pytest.approx(expected, rel=1e-4)
