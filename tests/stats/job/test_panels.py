import numpy as np
import pandas as pd
import pytest

from bootfit.errors import BootfitError
from tests.stats.designs import R, read
from tests.stats.twins import autoregression, codes, ends, finish, result

GAPS, VISITS = read("panel-gaps"), read("visits")
FIRMS = {"cluster": "firm", "order_by": "year"}
PATIENTS = {"formula": "y ~ lag(x) | patient", "cluster": "clinic", "order_by": "day"}


@pytest.mark.parametrize(
    ("name", "frame", "fields"),
    [
        ("by_time", GAPS, {"formula": "y ~ lag(x)", **FIRMS}),
        ("by_time", GAPS, {"formula": "y ~ lag(x)", "panel": "firm", "order_by": "year", "cluster": "year"}),
        ("two_years", GAPS, {"formula": "y ~ lag(x, 2)", **FIRMS}),
        ("by_row", GAPS, {"formula": "y ~ lag(x)", "gaps": "ignore", **FIRMS}),
        ("visits", VISITS, PATIENTS | {"panel": "patient"}),
        ("singletons", read("singletons"), {"formula": "y ~ x | id", "cluster": "id"}),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_panels_slope_is_rs(name, frame, fields):
    found = result(frame, **fields, replicates=9)
    assert {"estimate": found.terms[-1].estimate, "rows": found.rows.used} == pytest.approx(R["panels"][name])
    assert (("time_gaps", None) in codes(found)) == (frame is GAPS)


@pytest.mark.parametrize(
    "fields",
    [
        {},
        {"cluster": None},
        {"formula": "y ~ lag(x) | patient + clinic"},
        {"formula": "y ~ lag(x) + factor(patient)"},
    ],
    ids=str,
)
def test_a_lag_needs_panel_where_the_effects_suggest_other_units_than_the_clusters(fields):
    with pytest.raises(BootfitError, match=r"[sS]et panel"):
        result(VISITS, **PATIENTS | fields)


@pytest.mark.parametrize("effects", ["| firm", "+ factor(firm)", "| year + name", "+ name"])
@pytest.mark.parametrize("unit", ["cluster", "panel"])
def test_a_lagged_response_with_unit_effects_is_corrected_unless_its_bias_is_accepted(effects, unit):
    frame = GAPS.assign(name="firm " + GAPS.firm.astype(str))
    job = {"formula": f"y ~ lag(y) {effects}", unit: "firm", "order_by": "year", "replicates": 9}
    corrected, biased = finish(frame, **job), result(frame, **job, bias_correction="none")
    assert corrected.spec.bias_correction == "moments"
    assert ("bias_corrected", None) in codes(corrected.summary.result)
    assert ("nickell_bias", None) in codes(biased)


def test_a_lagged_response_may_have_effects_for_the_years():
    found = result(GAPS, "y ~ lag(y) | year", panel="firm", order_by="year")
    assert ("nickell_bias", None) not in codes(found)


@pytest.mark.parametrize("effects", ["| id", "+ factor(id)"])
def test_singletons_do_not_hide_how_few_the_clusters_are(effects):
    frame = read("singletons")
    found = result(frame, f"y ~ x {effects}", cluster="id", replicates=500)
    informative = result(
        frame[frame.id.duplicated(keep=False)], f"y ~ x {effects}", cluster="id", replicates=500
    )
    assert {each for each in codes(informative) if each[1] in (None, "x")} <= codes(found)
    assert any(note.code == "few_clusters" and "only 6 clusters" in note.message for note in found.notes)


def test_one_series_can_be_picked_from_a_panel():
    frame = pd.concat([persistent().assign(firm=firm) for firm in (1, 2)])
    job = {"formula": "y ~ lag(x)", "order_by": "t", "replicates": 99}
    with pytest.raises(BootfitError, match="set scheme: sieve"):
        result(frame, **job, panel="firm", subset="firm == 2")
    picked = result(frame, **job, panel="firm", subset="firm == 2", scheme="sieve")
    assert picked.terms == result(persistent(), **job).terms


def test_a_lag_that_reaches_across_a_factors_runs_has_a_note():
    frame = GAPS.sort_values(["firm", "year"])
    assert ("lag_across_levels", None) in codes(result(frame, "y ~ lag(x) + factor(firm)", replicates=9))


def persistent(rows=80, lost=()):
    frame = pd.DataFrame({"y": autoregression(rows, 0.95, 3) + 5, "t": np.arange(rows)})
    return frame.assign(x=autoregression(rows, 0, 4), w=1 + frame.t % 3).drop(list(lost))


def test_a_grid_pivot_is_the_t_of_a_series_drawn_at_that_value():
    frame, fields = persistent(30, lost=[9]), {"order_by": "t", "weights": "w", "replicates": 2}
    series = finish(frame, "y ~ x + lag(y)", **fields).job.study.autoregressive
    used = frame.assign(lag=frame.set_index("t").y.reindex(frame.t - 1).to_numpy()).dropna()
    root, signs = np.sqrt(used.w.to_numpy()), np.random.default_rng(0).choice([-1.0, 1.0], len(used))
    x = np.column_stack([np.ones(len(used)), used.x, used.lag])
    hat = x * root[:, None] @ np.linalg.pinv(x * root[:, None])
    errors = signs * (used.y * root - hat @ (used.y * root)) / np.sqrt(1 - np.diag(hat)) / root
    value = series.estimate + 2 * series.error
    rest = x[:, :2] @ np.linalg.lstsq(x[:, :2] * root[:, None], (used.y - value * used.lag) * root)[0]
    drawn = {}
    for row, (t, lag, error) in enumerate(zip(used.t, used.lag, errors, strict=True)):
        x[row, 2] = drawn.get(t - 1, lag)
        drawn[t] = rest[row] + value * x[row, 2] + error
    x, y = x * root[:, None], np.array(list(drawn.values())) * root
    pull = np.linalg.pinv(x)
    expected = (pull[2] @ y - value) / np.linalg.norm(pull[2] * (y - x @ pull @ y))
    assert series.pivots(signs[None])[0, 5] == pytest.approx(expected)


def test_a_persistent_lag_gets_the_grid_interval_and_its_test():
    job = {"formula": "y ~ lag(y)", "order_by": "t", "replicates": 2000, "derived": {"speed": "1 - lag(y)"}}
    found = result(persistent(), **job)
    lower, upper = ends(found.terms[1], "grid")
    assert found.terms[1].recommended == "grid"
    assert upper > ends(found.terms[1], "jackknife")[1]
    assert ends(found.derived[0], "grid") == pytest.approx((1 - upper, 1 - lower))
    assert ("near_unit_root", None) in codes(found)
    tests = [f"lag(y) = {lower}", {"hypothesis": f"lag(y) = {upper}", "alternative": "less"}]
    assert [test.p_value for test in result(persistent(), **job, tests=tests).tests] == pytest.approx(
        [0.05, 0.025]
    )
