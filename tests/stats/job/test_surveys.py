"""Calibration, the finite population correction and published replicate weights, against survey."""

import numpy as np
import pandas as pd
import pytest
from scipy import special, stats

import bootfit
from bootfit.errors import BootfitError
from tests.stats.trial import estimates, fitted, matrix, mean, replicates, resampled
from tests.stats.twins import ends, finish, result
from tests.stats.weighting import GAP, OBSERVED, TOTALS, R, gap, raked, weighed

QUICK = {"replicates": 3, "intervals": ["percentile"]}
STATISTICS = {"mean": "mean(y)", "ratio": "sum(cost) / sum(x)"}
RAKED = {"weights": "w", "calibrate": TOTALS}


def four(frame, **fields):
    """The mean, the ratio, and the linear and logistic slopes."""
    statistics = result(frame, None, derived=STATISTICS, **fields).derived
    linear, logistic = (
        result(frame, "y ~ x", **fields),
        result(frame, "event ~ x", model="logistic", **fields),
    )
    return [*statistics, linear.terms[1], logistic.terms[1]]


def published(kind, **more):
    """The table with a kind of replicate weights, and the fields that name them."""
    case = R["supplied"][kind]
    weights = np.array(case["multipliers"])[OBSERVED.firm - 1] * OBSERVED.w.to_numpy()[:, None]
    frame = OBSERVED.join(pd.DataFrame(weights).rename(columns=lambda k: f"rep{k + 1}"))
    return frame, {"weights": "w", "replicate_weights": {"columns": "rep*", **case["fields"], **more}}


@pytest.mark.parametrize(
    ("name", "fields"), [("whole", {}), ("domain", {"subset": "z > 0"}), ("unweighted", {"weights": None})]
)
def test_calibration_is_surveys_raking_of_the_whole_table(name, fields):
    rows = four(OBSERVED, replicates=600, **RAKED | fields)
    assert estimates(rows) == pytest.approx(R["calibrated"][name]["estimates"])
    assert [row.sd for row in rows] == pytest.approx(R["calibrated"][name]["errors"], rel=0.15)


def test_a_missing_outcome_does_not_change_the_raking():
    found = result(OBSERVED, "m ~ 1", derived={"total": "sum(y)"}, **RAKED, **QUICK)
    expected = [R["calibrated"][name] for name in ("missing", "total")]
    assert estimates([*found.terms, *found.derived]) == pytest.approx(expected)


@pytest.mark.parametrize("fields", [{}, {"strata": "s", "cluster": "firm"}], ids=str)
def test_a_replicate_is_raked_again(fields):
    derived = {"total": "sum(y)", "known": "sum(x)"}
    finished = finish(OBSERVED, "y ~ z", derived=derived, **RAKED, **QUICK, **fields)
    for k in range(3):
        rows = raked(resampled(OBSERVED, finished, k + 1))
        assert replicates(finished, "derived")[k] == pytest.approx([rows.weight @ rows.y, 8200])
        expected = fitted("linear", matrix(rows.z), rows.y, rows.weight)
        assert replicates(finished, "terms")[k] == pytest.approx(expected, abs=1e-6)


def test_resamples_that_cannot_be_raked_are_noted():
    frame = OBSERVED.assign(g=np.where(OBSERVED.firm == 1, "a", "b"))
    fields = {"weights": "w", "cluster": "firm", "calibrate": {"g": {"a": 100, "b": 2500}}}
    assert "calibration_failed" in {
        note.code for note in result(frame, "y ~ x", replicates=50, **fields).notes
    }


@pytest.mark.parametrize(
    ("totals", "cause"),
    [
        (TOTALS | {"g": {"a": 1000, "b": 1000}}, "2,?000"),
        (TOTALS | {"(Intercept)": 3000}, "3,?000"),
        (TOTALS | {"x": 26_000}, "x"),
        ({"region": {"east": 700, "north": 900}}, "south"),
        ({"region": TOTALS["region"] | {"west": 5}}, "west"),
        ({"region": 2600}, "region"),
        ({"g": {"a": -5, "b": 1000}}, "g"),
        ({"absent": 1}, "absent"),
        ({"(Intercept)": 2600, "m": 15_000}, "m"),
    ],
    ids=str,
)
def test_totals_that_disagree_or_cannot_be_reached_are_refused_with_the_cause(totals, cause):
    with pytest.raises(BootfitError, match=rf"\b{cause}\b"):
        result(OBSERVED, "y ~ x", weights="w", calibrate=totals, **QUICK)


@pytest.mark.parametrize(
    ("name", "fields"),
    [
        ("rows", {"population": "people", "weights": "w"}),
        ("clusters", {"population": "firms", "weights": "whole", "cluster": "firm"}),
    ],
)
def test_a_finite_population_has_surveys_errors(name, fields):
    rows = four(OBSERVED.eval("whole = firms / 8"), strata="s", replicates=2000, **fields)
    assert estimates(rows) == pytest.approx(R["population"][name]["estimates"])
    assert [row.sd for row in rows] == pytest.approx(R["population"][name]["errors"], rel=0.07)


def test_the_interval_shrinks_with_the_share_that_was_sampled():
    def width(**fields):
        row = result(OBSERVED.assign(size=320), "y ~ x", replicates=1000, **fields).terms[1]
        return np.ptp(ends(row, row.recommended))

    assert width(population="size") / width() == pytest.approx(0.5, rel=0.1)


def test_a_stratum_that_was_taken_whole_is_not_resampled():
    frame = OBSERVED.assign(people=OBSERVED.people.replace(100, 80))
    finished = finish(frame, "y ~ x", strata="s", population="people", weights="w", **QUICK)
    rows = resampled(frame, finished, 1)
    assert rows.drawn[rows.s == 1].to_numpy() == pytest.approx(np.ones(80))
    assert rows.drawn[rows.s == 2].min() == pytest.approx(1 - np.sqrt(0.5))
    assert replicates(finished, "terms")[0] == pytest.approx(
        fitted("linear", matrix(rows.x), rows.y, rows.weight)
    )


@pytest.mark.parametrize(
    "fields",
    [
        {"population": "firms"},
        {"population": "uneven"},
        {"population": "region"},
        {"population": "firms", "cluster": "firm", "weights": "w"},
        {"population": "people", "scheme": "pairs"},
        {"population": "people", "scheme": "wild", "strata": None},
        {"calibrate": TOTALS, "scheme": "wild", "strata": None},
        {"scheme": "supplied", "strata": None},
    ],
    ids=str,
)
def test_a_design_that_does_not_fit_its_table_or_scheme_is_refused(fields):
    with pytest.raises(BootfitError):
        result(OBSERVED.eval("uneven = people + firm"), "y ~ x", **{"strata": "s", **QUICK} | fields)


@pytest.mark.parametrize("kind", R["supplied"])
def test_replicate_weights_have_surveys_errors_and_a_t_interval(kind):
    (frame, fields), expected = published(kind), R["supplied"][kind]
    rows = four(frame, **fields)
    assert estimates(rows) == pytest.approx(expected["estimates"])
    assert [row.sd for row in rows] == pytest.approx(expected["errors"], rel=1e-4)
    for row, estimate, error in zip(rows, expected["estimates"], expected["errors"], strict=True):
        assert row.recommended == "t"
        assert ends(row, "t") == pytest.approx(
            stats.t.interval(0.95, expected["df"], estimate, error), abs=1e-4
        )
        assert (row.intervals["percentile"].lower is not None) == (kind == "bootstrap")


def test_replicate_weights_serve_a_domain_with_the_degrees_of_freedom_that_are_given():
    (frame, fields), expected = published("fay", df=5), R["supplied"]["fay"]["domain"]
    widths = [np.ptp(ends(row, "t")) for row in four(frame, subset="z > 0", **fields)]
    assert widths == pytest.approx(2 * stats.t.ppf(0.975, 5) * np.array(expected["errors"]), rel=1e-4)


def test_replicate_k_is_column_k_with_every_step_repeated():
    frame, fields = published("fay")
    plain = finish(frame, None, derived={"mean": "mean(y)", "median": "median(y)"}, **fields)
    stepped = finish(frame, None, derived={"gap": GAP}, calibrate=TOTALS, propensity="t ~ x + z", **fields)
    assert plain.summary.result.derived[1].recommended == "order"
    assert len(replicates(plain, "derived")) == 16
    for k in (1, 2, 10, 16):
        rows = frame.assign(weight=frame[f"rep{k}"])
        assert replicates(plain, "derived")[k - 1, 0] == pytest.approx(mean(rows, rows.y))
        assert replicates(stepped, "derived")[k - 1, 0] == pytest.approx(gap(weighed(raked(rows))), rel=1e-5)


def test_a_function_gets_the_replicate_weights():
    def average(frame, weights):
        return np.average(frame.y, weights=weights)

    frame, fields = published("jk1")
    (row,) = bootfit.fit(frame, derived={"it": average}, progress=False, **fields).result.derived
    assert row.sd == pytest.approx(R["supplied"]["jk1"]["errors"][0])


@pytest.mark.parametrize(
    "changed",
    [
        {"weights": None},
        {"cluster": "firm"},
        {"strata": "s"},
        {"population": "people"},
        {"scheme": "pairs"},
        {"replicates": 500},
        {"intervals": ["percentile"]},
        {"intervals": ["bca"]},
        {"tests": [{"hypothesis": "x = 0", "method": "wild"}]},
        {"replicate_weights": {"columns": "absent*", "type": "jk1"}},
        {"replicate_weights": {"columns": ["rep1", "region"], "type": "jk1"}},
        {"replicate_weights": {"columns": ["rep1", "m"], "type": "jk1"}},
        {"replicate_weights": {"columns": "rep*"}},
        {"replicate_weights": {"columns": "rep*", "type": "fay"}},
    ],
    ids=str,
)
def test_what_does_not_go_with_replicate_weights_is_refused(changed):
    frame, fields = published("jk1")
    with pytest.raises(BootfitError):
        result(frame, "y ~ x", **fields | changed)


@pytest.mark.parametrize("kind", R["supplied"])
def test_a_predicted_chance_has_the_scale_of_the_replicate_weights(kind):
    frame, fields = published(kind)
    (row,) = result(frame, "event ~ x", model="logistic", predict=[{"x": 3}], **fields).predictions
    fits = np.array(
        [fitted("logistic", matrix(frame.x), frame.event, frame[w]) for w in ["w", *frame.filter(like="rep")]]
    )
    slopes, chances = fits[:, 1], special.expit(fits @ [1, 3])
    factor = R["supplied"][kind]["errors"][3] / np.linalg.norm(slopes - slopes[0])
    assert row.sd == pytest.approx(factor * np.linalg.norm(chances - chances[0]), rel=1e-4)
    assert (row.bias is None) == (kind != "bootstrap")
