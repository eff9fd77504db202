"""The statistics of times to an event, and their curves."""

import json

import numpy as np
import pandas as pd
import pytest

from bootfit.errors import BootfitError
from tests.plots.test_plots import subject, texts
from tests.stats.designs import TESTS, read
from tests.stats.trial import estimates, replicates, resampled
from tests.stats.twins import codes, ends, finish, result

R = json.loads((TESTS / "reference" / "survival_statistics.json").read_text())
DATA = read("followed")
ALL = {
    "survival": "survival(time, status, 10)",
    "rmst": "rmst(time, status, 15.5)",
    "median": "median_survival(time, status)",
    "concordance": "concordance(time, status, x)",
}
WEIGHTS = {"plain": {}, "weights": {"weights": "w"}, "propensity": {"propensity": "arm ~ x"}}
BY_PICKS = {
    f"{name}{arm}": text.replace("time", f"time[arm == {arm}]")
    .replace("status", f"status[arm == {arm}]")
    .replace("x)", f"x[arm == {arm}])")
    for name, text in ALL.items()
    for arm in (0, 1)
}


def one(frame, text, **fields):
    found = result(pd.DataFrame(frame), None, derived={"it": text}, **fields)
    return found.derived[0], found


def slow_survival(rows, time):
    died = rows[(rows.status == 2) & (rows.time <= time)].groupby("time").weight.sum()
    return np.prod([1 - weight / rows.weight[rows.time >= at].sum() for at, weight in died.items()])


@pytest.mark.parametrize("name", WEIGHTS)
def test_each_statistic_is_rs(name):
    found = result(DATA, None, derived=BY_PICKS, replicates=2, **WEIGHTS[name])
    assert estimates(found.derived) == pytest.approx(R[name], rel=1e-6)


def test_by_gives_the_same_as_picks():
    found = result(DATA, None, derived=ALL, by="arm", replicates=2)
    assert estimates(found.derived) == pytest.approx(R["plain"])


@pytest.mark.parametrize("fields", [{}, {"weights": "w", "cluster": "site"}, WEIGHTS["propensity"]])
def test_a_replicate_is_the_whole_analysis_of_its_resample(fields):
    derived = BY_PICKS | {"fitted": "concordance(time, status, fitted(m))"}
    asked = {"derived": derived, "models": {"m": "status ~ x + w"}, "replicates": 2, **fields}
    finished = finish(DATA, None, scheme="pairs", **asked)
    if not fields:
        assert finished.summary.result.derived[-1].estimate == pytest.approx(R["fitted"])
    rows = resampled(DATA, finished, 2)
    again = result(rows.loc[rows.index.repeat(rows.drawn.astype(int))], None, **asked)
    assert replicates(finished, "derived")[1] == pytest.approx(estimates(again.derived), rel=1e-5)


def test_a_curve_that_rests_on_a_half_has_survfits_median():
    frames = ({"t": [1, 2, 4, 8, 9, 11], "e": [1, 1, 1, 0, last, last]} for last in (1, 0))
    assert [one(frame, "median_survival(t, e)")[0].estimate for frame in frames] == R["on_a_half"]


def test_resamples_that_do_not_reach_the_median_count_as_infinite():
    row, found = one({"t": range(1, 41), "e": [1] * 21 + [0] * 19}, "median_survival(t, e)", replicates=400)
    lower, upper = ends(row, row.recommended)
    assert (row.estimate, row.usable, row.sd, upper) == (20.5, 400, None, None)
    assert 11 < lower < 16
    assert codes(found) >= {("median_not_reached", "it"), ("unbounded_interval", "it")}


def test_a_median_that_the_data_do_not_reach_has_no_value_even_as_a_denominator():
    row, found = one({"t": range(1, 41), "e": [1] * 10 + [0] * 30}, "1 / median_survival(t, e)")
    assert row.estimate is None
    assert "never falls to a half" in found.notes[-1].message


def test_a_survival_of_1_or_0_has_the_binomial_interval():
    frame = {"t": range(1, 31), "e": [0] * 10 + [1] * 20}
    assert ends(one(frame, "survival(t, e, 10.5)")[0], "stretched") == pytest.approx((0.025 ** (1 / 20), 1))
    assert ends(one(frame, "survival(t, e, 30)")[0], "stretched") == pytest.approx((0, 1 - 0.025 ** (1 / 20)))


def test_an_event_is_read_from_its_whole_column():
    row, _ = one(DATA, "survival(time[status == 1], status[status == 1], 10)")
    assert row.estimate == 1


def test_replicate_weights_give_the_error_of_their_own_curves():
    sets = {f"r{k}": DATA.w * (DATA.site != k) * 24 / 23 for k in range(1, 25)}
    survey = {"weights": "w", "replicate_weights": {"columns": "r*", "type": "jk1"}}
    row, _ = one(DATA.assign(**sets), ALL["survival"], **survey)
    each = np.array([slow_survival(DATA.assign(weight=weights + 1e-300), 10) for weights in sets.values()])
    assert row.sd == pytest.approx(np.sqrt(23 / 24 * np.square(each - row.estimate).sum()))
    with pytest.raises(BootfitError, match="they are a jackknife"):
        one(DATA.assign(**sets), ALL["median"], **survey)
    unharmed, _ = one(DATA.assign(**sets), "survival(time, status, 0.5)", **survey)
    assert ends(unharmed, "t")[0] < 0.99


@pytest.mark.parametrize(
    ("text", "fields", "message"),
    [
        ("rmst(time - 2, status, 5)", {}, rf"is -1 in row {(DATA.time == 1).argmax() + 1}\."),
        ("survival(time, status, 99)", {}, "followed to the time 99"),
        ("survival(time, status, 30)", {"by": "site"}, r"no row with site = \d+ is followed"),
        ("survival(time, status, x)", {}, "takes one time"),
        ("median_survival(time, status - arm)", {}, "has the values 0, 1, 2"),
        ("median_survival(time, ifelse(arm == 1, 'a', 'b'))", {}, "is text"),
    ],
)
def test_bad_input_is_refused_with_its_cause(text, fields, message):
    with pytest.raises(BootfitError, match=message):
        one(DATA, text, **fields)


@pytest.mark.parametrize("name", WEIGHTS)
def test_a_curve_and_its_band_are_those_of_the_jobs_own_replicates(name):
    finished = finish(DATA, None, derived=BY_PICKS, replicates=60, **WEIGHTS[name])
    (panel,) = finished.summary.sketch.survival
    assert [curve.label for curve in panel.curves] == ["arm == 0", "arm == 1"]
    for arm, curve in enumerate(panel.curves):
        band = np.quantile(replicates(finished, "derived")[:, arm], [0.025, 0.975])
        at_ten = curve.steps[1:, curve.steps[0] <= 10][:, -1]
        assert at_ten == pytest.approx([R[name][arm], *band], rel=1e-5)


def test_a_long_curve_is_thinned_but_stays_near_the_whole():
    times = np.sort(np.random.default_rng(0).lognormal(0, 2, 3000))
    finished = finish(pd.DataFrame({"t": times}), None, derived={"it": "rmst(t, t > 0, 1)"}, replicates=2)
    steps = finished.summary.sketch.survival[0].curves[0].steps
    drawn = steps[1, steps[0].searchsorted(times, "right") - 1]
    assert steps.shape[1] <= 201
    assert drawn == pytest.approx(1 - np.arange(1, 3001) / 3000, abs=0.011)


def test_a_cox_models_curves_allow_for_late_entry_and_say_that_they_are_not_adjusted():
    finished = finish(DATA, "Surv(start, time, status) ~ x + arm", weights="w", replicates=20)
    curve = finished.summary.sketch.survival[0].curves[1]
    assert curve.label == "arm = 1"
    np.testing.assert_allclose(curve.steps[:2, 1:-1], [R["late"]["time"], R["late"]["survival"]], atol=1e-9)
    assert "not adjusted" in texts("survival", subject(finished))
