"""Cox, ordinal, mixed and conditional models, and leave-one-out instruments, against R's likelihoods.json."""

import json

import numpy as np
import pytest

from bootfit.errors import BootfitError
from bootfit.stats.job import steps
from tests.stats.designs import TESTS, read
from tests.stats.trial import estimates, replicates
from tests.stats.twins import finish, result

R = json.loads((TESTS / "reference" / "likelihoods.json").read_text())
PATIENTS = read("patients")
QUICK = {"replicates": 2, "intervals": ["percentile"]}
ORDINAL, LOGISTIC = {"model": "ordinal"}, {"model": "logistic"}
COX_EFFECTS = [
    *({"of": "arm", "time": 8, "scale": scale} for scale in ("difference", "ratio", "mean")),
    {"of": "arm", "time": 10.5, "scale": "rmst"},
]
INSTRUMENTED = {"formula": "outcome ~ x | dose ~ factor(judge)", "bias_correction": "leave_one_out"}


def close(expected):
    return pytest.approx(expected, rel=1e-6, abs=1e-6)


def refitted(expected):
    """A replicate stops sooner than the estimate does."""
    return pytest.approx(expected, rel=1e-5, abs=1e-5)


def parameters(found):
    return [*found.terms, *(found.components or ())]


def errors(found):
    return {row.term: row.classical.std_error for row in found.terms}


def effects_for(fields):
    return ["arm"] if fields.get("model") == "ordinal" else COX_EFFECTS


def replay(case):
    """Each replicate's parameters by name, its effects and R's refit, once it is known to be R's resample."""
    fields, drawn = {"scheme": "pairs"} | case["fields"], R["draws"][case["drawn"]]
    asked = {"effects": effects_for(fields)} if "effects" in case["refits"][0] else {}
    finished = finish(PATIENTS, **fields, **asked, **QUICK | {"replicates": len(drawn)})
    found = finished.summary.result
    values = np.hstack(
        [replicates(finished, name) for name in ("terms", "components") if getattr(found, name)]
    )
    for k, refit in enumerate(case["refits"]):
        resample = steps.replay(finished.job, k + 1)
        assert resample.multipliers == close([drawn[k][row - 1] for row in resample.rows])
        named = dict(zip((row.term for row in parameters(found)), values[k], strict=True))
        yield named, replicates(finished, "effects")[k] if asked else None, refit


@pytest.mark.parametrize("name", R["fits"])
def test_estimates_errors_and_likelihood_are_rs(name):
    expected = R["fits"][name]
    found = result(PATIENTS, **expected["fields"], **QUICK)
    assert {row.term: row.estimate for row in parameters(found)} == close(expected["estimates"])
    assert list(errors(found)) == list(expected["errors"])
    assert errors(found) == close(expected["errors"])
    assert (found.fit.log_lik, found.fit.aic) == close((expected["log_lik"], expected["aic"]))


def test_a_groups_weight_multiplies_its_terms_in_the_mixed_likelihood():
    found = result(PATIENTS, "y ~ x + (1 | id)", weights="copies", **QUICK)
    assert estimates(parameters(found)) == close(R["weighted_reml"])


def test_a_cox_model_takes_propensity_weights():
    (row,) = result(PATIENTS, "Surv(time, event) ~ arm", propensity="arm ~ x + z", **QUICK).terms
    assert (row.estimate, row.hazard_ratio.estimate) == close((R["propensity"], np.exp(R["propensity"])))


@pytest.mark.parametrize("event", [PATIENTS.event + 1, PATIENTS.event == 1], ids=["1 and 2", "logical"])
def test_an_event_may_be_coded_as_surv_takes_it(event):
    found = result(PATIENTS.assign(event=event), "Surv(days, event) ~ x + arm", **QUICK)
    assert {row.term: row.estimate for row in found.terms} == close(R["fits"]["cox"]["estimates"])


@pytest.mark.parametrize(("name", "fields"), [("plain", {}), ("weights", {"weights": "w"})])
def test_leave_one_out_instruments_are_those_of_a_first_stage_without_each_row(name, fields):
    found, expected = result(PATIENTS, **INSTRUMENTED, **fields, **QUICK), R["instruments"][name]
    assert {row.term: row.estimate for row in found.terms} == close(expected["estimates"])
    assert errors(found) == close(expected["errors"])


@pytest.mark.parametrize("name", R["effects"])
def test_effects_are_averages_of_rs_predictions(name):
    fields = R["effects"][name]["fields"]
    found = result(PATIENTS, **fields, effects=effects_for(fields), **QUICK)
    assert estimates(found.effects) == close(R["effects"][name]["effects"])


def test_an_ordinal_effect_may_pick_one_level_for_later_use():
    expected, effects = R["effects"]["ordinal"], [{"of": "arm", "level": 3, "name": "third"}]
    found = result(PATIENTS, **expected["fields"], effects=effects, derived={"twice": "2 * third"}, **QUICK)
    assert [row.level for row in found.effects] == ["3"]
    assert estimates(found.derived) == close([2 * expected["effects"][2]])


@pytest.mark.parametrize(
    ("name", "formula", "fields"),
    [
        ("hazard_ratio", "Surv(time, event) ~ x + arm + g", {}),
        ("stratified", "Surv(time, event) ~ x + arm + g + strata(site)", {}),
        ("survival", "Surv(time, event) ~ x + arm + g", {}),
        ("ordinal", "grade ~ x + arm + g", ORDINAL),
        ("mixed", "y ~ x + arm + g + (1 | id)", {}),
    ],
)
def test_predictions_are_rs(name, formula, fields):
    columns = ["x", "arm", "g", *["time"] * (name == "survival")]
    rows = [{column: row[column] for column in columns} for row in R["predictions"]["rows"]]
    found = result(PATIENTS, formula, predict=rows, **fields, **QUICK).predictions
    assert estimates(found) == close(R["predictions"][name])
    assert [row.level for row in found] == (list("12341234") if name == "ordinal" else [None, None])


@pytest.mark.parametrize("name", R["replays"])
def test_a_replicate_is_rs_fit_of_its_resample(name):
    for named, effects, refit in replay(R["replays"][name]):
        assert named == refitted(refit["estimates"])
        assert effects is None or effects == refitted(refit["effects"])


@pytest.mark.parametrize(("name", "place"), [("inner", 2), ("outer", 4)])
def test_a_level_that_a_resample_lacks_has_no_chance_and_the_rest_is_rs_fit(name, place):
    for named, effects, refit in replay(R["lacking"][name]):
        expected, chances = refit["estimates"], refit["effects"]
        if len(chances) == 4:
            chances = np.insert(chances, place, 0)
            if name == "inner":
                threshold = expected["2|3"]
                expected = {key: expected[key] for key in expected.keys() - {"2|3"}}
                expected |= {"2|2.5": threshold, "2.5|3": threshold}
            else:
                expected = expected | {"4|5": np.inf}
        assert named == refitted(expected)
        assert effects == refitted(chances)


@pytest.mark.parametrize("name", ["cox", "ordinal_offset", "mixed", "conditional_offset"])
def test_a_model_gets_a_stretched_interval_a_derived_quantity_and_a_test(name):
    expected = R["fits"][name]
    slope, error = expected["estimates"]["x"], expected["errors"]["x"]
    tests = [f"x = {slope + error / 2}", f"x = {slope + 8 * error}"]
    found = result(PATIENTS, **expected["fields"], derived={"ratio": "exp(x)"}, tests=tests, replicates=199)
    row = next(row for row in found.terms if row.term == "x")
    interval = row.intervals[row.recommended]
    assert row.recommended == "stretched"
    assert error < slope - interval.lower < 5 * error
    assert error < interval.upper - slope < 5 * error
    assert estimates(found.derived) == close([np.exp(slope)])
    assert [test.p_value < 0.05 for test in found.tests] == [False, True]


def test_a_variance_estimated_at_zero_has_an_interval_that_reaches_above_it():
    found = result(PATIENTS, "flat ~ x + (1 | id)", replicates=199)
    icc = found.components[-1]
    assert (found.units, icc.term, icc.usable) == (PATIENTS.id.nunique(), "icc", 199)
    assert icc.intervals[icc.recommended].lower == 0
    assert 0.01 < icc.intervals[icc.recommended].upper < 1


@pytest.mark.parametrize(
    ("formula", "fields", "cause"),
    [
        ("Surv(time - 2, event) ~ x", {}, "time cannot be negative"),
        ("Surv(time, site) ~ x", {}, "(?i)event.*(3|three)|(3|three).*event"),
        ("Surv(time, event * (g != 'c')) ~ g", {}, "no events where g is c"),
        ("Surv(time, 0 * event) ~ x", {}, "No row that is used has an event"),
        ("Surv(time, start, event) ~ x", {}, "must stop after it starts"),
        ("Surv(time, event) ~ x + I(-time)", {}, "no finite estimate"),
        ("Surv(time, event) ~ arm", {"effects": ["arm"]}, "needs a time"),
        ("Surv(time, event) ~ arm", {"effects": [{"of": "arm", "time": 99}]}, "followed to the time 99"),
        ("Surv(time, event) ~ x", {"model": "poisson"}, "Cox model go only with each other"),
        ("time ~ x", {"model": "cox"}, "needs a time and an event"),
        ("y ~ arm", {"effects": [{"of": "arm", "time": 5}]}, "for a Cox model"),
        ("label ~ x", ORDINAL, "labels of label have no order"),
        ("factor(label) ~ x", ORDINAL, "have no order"),
        ("grade ~ arm", ORDINAL | {"effects": [{"of": "arm", "level": 9}]}, "has no level '9'"),
        ("y ~ x + (1 | days)", {}, "a group for every row"),
        ("y ~ x + (1 | id) + (1 | site)", {}, "(?s)only one grouping factor.*cluster"),
        ("y ~ x + (1 | ward/id)", {}, "(?s)only one grouping factor.*cluster"),
        ("y ~ x + (1 | id)", {"weights": "w"}, "rows within a group of id unequally"),
        ("y ~ arm + (1 | id)", {"propensity": "arm ~ x"}, "does not go with propensity"),
        ("y ~ x + (1 | id)", {"cluster": "site"}, "clusters split them"),
        ("case ~ x + (1 | id)", LOGISTIC, "Random effects are for a linear model"),
        ("case ~ x | id", LOGISTIC | {"weights": "w"}, "rows within a group of id unequally"),
        ("I(id > 9) ~ x | id", LOGISTIC, "never differs within a set"),
        ("y ~ x", {"bias_correction": "leave_one_out"}, "without instruments"),
    ],
)
def test_bad_input_is_told_its_cause(formula, fields, cause):
    with pytest.raises(BootfitError, match=cause):
        result(PATIENTS, formula, **fields, **QUICK)


@pytest.mark.parametrize("name", ["cox", "ordinal", "mixed", "conditional"])
@pytest.mark.parametrize("asked", ["compare", "validation", "selection"])
def test_what_needs_a_loss_for_each_row_is_refused(name, asked):
    fields = R["fits"][name]["fields"]
    more = {"compare": fields["formula"].replace("x", "z")} if asked == "compare" else {"kind": asked}
    with pytest.raises(BootfitError, match=f"(?i){asked[:6]}"):
        result(PATIENTS, **fields, **more, replicates=2)
