"""Statistics with no closed form, and columns that are computed again in each resample."""

import json

import numpy as np
import pytest

from bootfit.errors import BootfitError
from bootfit.stats.job import steps
from tests.stats.designs import TESTS, read
from tests.stats.intervals import twins
from tests.stats.trial import TRIAL, enlarged, estimates, replicates, resampled
from tests.stats.twins import codes, ends, finish, result

R = json.loads((TESTS / "reference" / "measures.json").read_text())
DATA = TRIAL.assign(a=1 * (TRIAL.z > 0), called=1 * (TRIAL.x > TRIAL.x.median()))
STATISTICS = {f"s{number}": text for number, text in enumerate(R["statistics"])}
PROPENSITY = {"formula": "a ~ x", "model": "logistic"}
STEPS = {
    "doubly_robust": {
        "models": {"ps": PROPENSITY, "mu": "y ~ a * x"},
        "columns": {"y1": "predict(mu, a = 1)", "y0": "predict(mu, a = 0)", "e": "fitted(ps)"},
        "derived": {"it": "mean(y1 - y0 + a * (y - y1) / e - (1 - a) * (y - y0) / (1 - e))"},
    },
    "weighted": {
        "models": {
            "ps": PROPENSITY,
            "m": {"formula": "y ~ a", "weights": "a / fitted(ps) + (1 - a) / (1 - fitted(ps))"},
        },
        "derived": {"it": "m$a"},
    },
    "control_function": {
        "models": {"first": "y ~ x", "m": {"formula": "count ~ y + residuals(first)", "model": "poisson"}},
        "derived": {"it": "m$y"},
    },
    "oaxaca": {
        "models": {"m": {"formula": "y ~ x", "subset": "a == 0"}},
        "derived": {"it": "mean(residuals(m)[a == 1])"},
    },
    "imputed": {
        "models": {"m": {"formula": "y ~ x | firm", "subset": "a == 0"}},
        "derived": {"it": "mean(residuals(m)[a == 1])"},
    },
}
MORE_STEPS = {
    "a response": {
        "models": {"m": "cost ~ x", "n": "left ~ a + rank(z)"},
        "columns": {"left": "pmin(residuals(m), quantile(residuals(m), 0.9))"},
        "derived": {"it": "n$a", "again": "sd(fitted(n))", "auc": "auc(a, fitted(n))"},
    },
    "a condition": {
        "models": {"m": {"formula": "count ~ x | firm + a", "model": "poisson"}},
        "derived": {"it": "median(y[fitted(m) > mean(count)])"},
    },
}


def copies(finished, k):
    rows = resampled(DATA, finished, k)
    return rows.loc[rows.index.repeat(rows.drawn.astype(int))]


def test_each_statistic_is_rs():
    found = result(DATA, None, derived=STATISTICS, replicates=2)
    assert estimates(found.derived) == pytest.approx(list(R["statistics"].values()))


@pytest.mark.parametrize("name", STEPS)
def test_an_analysis_of_several_steps_is_rs(name):
    found = result(DATA, None, replicates=2, **STEPS[name])
    assert found.derived[0].estimate == pytest.approx(R["steps"][name], rel=1e-6)


@pytest.mark.parametrize("cluster", [None, "firm"])
@pytest.mark.parametrize("name", ["statistics", *STEPS, *MORE_STEPS])
def test_a_replicate_is_the_whole_analysis_of_its_resample(name, cluster):
    asked = {"statistics": {"derived": STATISTICS}, **STEPS, **MORE_STEPS}[name]
    finished = finish(DATA, None, replicates=2, cluster=cluster, scheme="pairs", **asked)
    for k, values in enumerate(replicates(finished, "derived"), 1):
        again = result(copies(finished, k), None, replicates=2, scheme="pairs", **asked)
        assert values == pytest.approx(estimates(again.derived), rel=1e-5)


def test_weights_act_as_copies_in_the_statistics_that_count_no_rows():
    smooth = ("auc", "average", "precision", "recall", "f1", "kappa", "cor", "gini", "alpha")
    derived = {name: text for name, text in STATISTICS.items() if text.startswith(smooth)}
    frame = DATA.assign(times=1 + DATA.index % 3)
    weighted, counted = (
        result(frame, None, derived=derived, replicates=2, **{role: "times"})
        for role in ("weights", "counts")
    )
    assert estimates(weighted.derived) == pytest.approx(estimates(counted.derived))


def test_the_jackknife_fits_the_earlier_models_again():
    frame = DATA.head(30)
    finished = finish(frame, None, replicates=300, intervals=["stretched"], **STEPS["weighted"])
    row, drawn = finished.summary.result.derived[0], replicates(finished, "derived")[:, 0]
    tables = (frame.drop(number) for number in frame.index)
    left_out = np.array(
        [result(rows, None, replicates=2, **STEPS["weighted"]).derived[0].estimate for rows in tables]
    )
    assert ends(row, "stretched") == pytest.approx(twins.stretched(row.estimate, drawn, left_out), rel=1e-4)


def test_a_column_of_one_row_at_a_time_is_like_the_tables_own():
    columns = {"logged": "log(cost)", "side": "ifelse(z > 0, 'up', 'down')", "pair": "floor(firm / 2)"}
    made = DATA.assign(logged=np.log(DATA.cost), side=np.where(DATA.z > 0, "up", "down"), pair=DATA.firm // 2)
    fields = {"formula": "logged ~ x + side", "cluster": "pair", "replicates": 50}
    ours, theirs = (
        result(DATA, columns=columns, weights="1 / w", **fields),
        result(made.assign(v=1 / DATA.w), weights="v", **fields),
    )
    for one, other in zip(ours.terms, theirs.terms, strict=True):
        assert (one.term, ends(one, one.recommended)) == (
            other.term,
            pytest.approx(ends(other, one.recommended)),
        )


def test_what_the_weights_are_made_from_is_not_weighted():
    finished = finish(
        DATA, None, derived={"it": "mean(y)"}, weights="pmin(w, quantile(w, 0.8))", replicates=1
    )
    assert finished.summary.result.derived[0].estimate == pytest.approx(capped_mean(DATA))
    drawn = steps.replay(finished.job, 1)
    rows = DATA.iloc[np.repeat(np.array(drawn.rows) - 1, np.array(drawn.multipliers, int))]
    assert replicates(finished, "derived")[0, 0] == pytest.approx(capped_mean(rows))


def capped_mean(rows):
    return np.average(rows.y, weights=np.minimum(rows.w, rows.w.quantile(0.8)))


def test_a_poisson_effect_with_absorbed_effects_is_that_with_dummies():
    frame, asked = read("poisson-absorbed-effect"), {"model": "poisson", "cluster": "f", "replicates": 4}
    effects = ["tr", {"of": "tr", "scale": "ratio"}]
    finished = finish(frame, "y ~ tr + offset(log(pop)) | f + t", effects=effects, **asked)
    untreated, treated = R["absorbed_averages"]
    assert estimates(finished.summary.result.effects) == pytest.approx(
        [treated - untreated, treated / untreated]
    )
    dummies = finish(frame, "y ~ tr + offset(log(pop)) + factor(f) + factor(t)", effects=effects, **asked)
    np.testing.assert_allclose(replicates(finished, "effects"), replicates(dummies, "effects"), rtol=1e-5)


def test_by_gives_each_groups_own_rows_and_leaves_columns_whole():
    derived = {"m": "mean(pmin(y, median(y)))", "gap": "`m, a = 1` - `m, a = 0`", "spread": "IQR(y)"}
    asked = {"tests": ["m = 0"], "simultaneous": ["spread"], "replicates": 200}
    found = result(DATA.assign(a=DATA.a.mask(DATA.index < 3)), None, derived=derived, by="a", **asked)
    groups = DATA[3:].assign(capped=np.minimum(DATA.y, DATA.y.median())).groupby("a")
    means, spreads = groups.capped.mean(), groups.y.quantile(0.75) - groups.y.quantile(0.25)
    assert [row.term for row in found.derived] == [
        "m, a = 0",
        "m, a = 1",
        "gap",
        "spread, a = 0",
        "spread, a = 1",
    ]
    assert estimates(found.derived) == pytest.approx([*means, means[1] - means[0], *spreads])
    assert [row.by for row in found.derived[1:3]] == [{"a": 1}, None]
    assert [bool(row.simultaneous) for row in found.derived] == [False] * 3 + [True] * 2
    assert ("rows_in_no_group", None) in codes(found)


@pytest.mark.parametrize("text", ["auc(a, z)", "recall(a, z > 0)", "f1(a, z > 0)"])
def test_a_perfect_score_is_no_surer_than_its_cases(text):
    (row,) = result(DATA, None, derived={"it": text}, replicates=50).derived
    assert ends(row, row.recommended) == pytest.approx((0.025 ** (1 / DATA.a.sum()), 1))


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"columns": {"u": "v + 1", "v": "u"}, "derived": {"it": "mean(u)"}}, "u uses v uses u"),
        ({"columns": {"u": "fitted(m)"}, "models": {"m": "y ~ u"}}, "circle"),
        ({"models": {"m": "y ~ x"}, "weights": "1 / fitted(m)"}, '"weights": "1"'),
        ({"columns": {"X": "2 * z"}, "formula": "y ~ X"}, "already has a column"),
        ({"columns": {"u": "2 * z"}, "formula": "y ~ x"}, "Nothing uses"),
        ({"columns": {"u": "rank(z)"}, "formula": "y ~ x", "subset": "u > 5"}, "cannot be in subset"),
        ({"columns": {"u": "rank(z)"}, "formula": "y ~ x", "cluster": "u"}, "cannot be the cluster"),
        ({"columns": {"u": "scale(z)"}, "formula": "y ~ u"}, "no resample would redo it"),
        ({"columns": {"u": "log(z)"}, "formula": "y ~ u"}, "not finite"),
        ({"columns": {"u": "x^2"}, "formula": "y ~ x + u", "effects": ["x"]}, "would not follow"),
        ({"formula": "y ~ rank(x)", "scheme": "wild"}, "keeps the rows fixed"),
        ({"formula": "y ~ rank(x)", "kind": "validation"}, "with a validation"),
        ({"formula": "y ~ rank(x)", "derived": {"it": "r_squared"}}, "changes in each resample"),
        ({"formula": "y ~ x", "derived": {"it": "mean(fitted(m))"}}, "Name one in models"),
        ({"models": {"m": "y ~ x"}, "derived": {"it": "mean(predict(m, z = 1))"}}, "cannot set"),
        ({"models": {"m": "y ~ x"}, "derived": {"it": "fitted(m)"}}, "inside a statistic"),
        ({"models": {"m": "y ~ 1 | x ~ w"}, "derived": {"it": "mean(predict(m, x = 1))"}}, "too weak"),
        ({"models": {"m": "y ~ x + lag(x)"}, "derived": {"it": "mean(predict(m, x = 1))"}}, "unclear"),
        (
            {"models": {"m": {"formula": "y ~ g", "subset": "g != 'c'"}}, "derived": {"it": "sd(fitted(m))"}},
            "One has the level 'c'",
        ),
        ({"derived": {"it": "f1(event, x)"}}, "must be 0 or 1"),
        ({"derived": {"it": "mean(x, y)"}}, "trim"),
        ({"formula": "y ~ x", "derived": {"it": "2 * x"}, "by": "a"}, "by has no meaning"),
    ],
    ids=str,
)
def test_what_could_not_be_computed_again_is_refused(fields, message):
    with pytest.raises(BootfitError, match=message):
        result(DATA, **{"formula": None, "replicates": 2} | fields)


@pytest.mark.parametrize(
    ("model", "response"), [("linear", "y"), ("logistic", "event"), ("poisson", "count")]
)
def test_the_calibration_slope_is_that_of_a_refit_on_the_predictor(model, response):
    asked = {"model": model, "kind": "validation", "holdout": "z <= -0.5", "replicates": 200}
    found = result(DATA, f"{response} ~ x + cost", **asked).validation
    assert found.holdout.calibration_slope == pytest.approx(R["slopes"][model], rel=1e-4)
    assert found.apparent.calibration_slope == pytest.approx(1)
    for name, score in found.optimism_corrected:
        assert found.intervals[name].lower < score < found.intervals[name].upper
    assert np.mean([part.observed for part in found.calibration]) == pytest.approx(
        DATA[response].mean(), rel=0.02
    )


def test_a_linear_scores_interval_is_that_of_refitting_each_resample():
    finished = finish(DATA.head(60), "y ~ x + z + cost", kind="validation", weights="w", replicates=40)
    frame, ratios, slopes = DATA.head(60), [], []
    for k, coefficients in enumerate(replicates(finished, "terms"), 1):
        losses = []
        for rows in (frame.assign(weight=frame.w), resampled(frame, finished, k)):
            predicted = coefficients[0] + rows[["x", "z", "cost"]] @ coefficients[1:]
            covariance = np.cov(predicted, rows.y, aweights=rows.weight, ddof=0)
            error = np.average((rows.y - predicted) ** 2, weights=rows.weight)
            losses.append([error, error / covariance[1, 1], covariance[0, 1] / covariance[0, 0]])
        ratios.append(np.divide(*losses)[:2])
        slopes.append(losses[0][2])
    found, (low, high) = finished.summary.result.validation, np.quantile(ratios, [0.025, 0.975], axis=0)
    rmse, r_squared, slope = ((bounds.lower, bounds.upper) for bounds in found.intervals.values())
    assert rmse == pytest.approx(found.apparent.rmse * np.sqrt([low[0], high[0]]))
    assert r_squared == pytest.approx(1 - (1 - found.apparent.r_squared) * np.array([high[1], low[1]]))
    (least, most), mean = np.quantile(slopes, [0.025, 0.975]), np.mean(slopes)
    assert found.optimism_corrected.calibration_slope == pytest.approx(mean)
    assert slope == pytest.approx((2 - 1 / least, mean + (most - mean) / mean))


@pytest.mark.parametrize(
    "fields", [{}, {"strata": "g"}, {"cluster": ["firm", "g"]}, {"order_by": "time"}], ids=str
)
def test_statistics_with_and_without_a_closed_form_combine(fields):
    derived = {"welfare": "mean(cost) * (1 - gini(cost))", "auc": "auc(event, x)", "mean": "mean(y)"}
    named = ["envelope"] if "order_by" in fields else ["jackknife", "envelope"]
    tests = [["welfare = 1", "auc = 0.5", "mean = 5"]]
    found = result(
        enlarged(2).assign(time=range(300)),
        None,
        derived=derived,
        intervals=named,
        tests=tests,
        replicates=400,
        **fields,
    )
    for row in found.derived[:2]:
        assert 3.5 < np.ptp(ends(row, named[0])) / row.sd < 9
    assert 0 <= found.tests[0].p_value <= 1


def test_a_row_that_a_resample_newly_picks_is_skipped_if_it_lacks_a_value():
    frame = DATA.assign(y=DATA.y.mask(DATA.index % 4 == 0))
    (row,) = result(frame, None, derived={"it": "mean(y[x > mean(x)])"}, replicates=100).derived
    assert row.usable == 100


def test_an_interval_does_not_depend_on_what_else_is_asked():
    asked, alone = (
        {"models": {"m": "cost ~ x"}, "cluster": "g", "replicates": 200},
        {"it": "mean(residuals(m)^2)"},
    )
    one, other = (
        result(DATA, None, derived=derived, **asked).derived[0]
        for derived in (alone, alone | {"poor": "mean(cost < median(cost))"})
    )
    assert one == other
