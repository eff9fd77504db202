import numpy as np
import pandas as pd
import pytest
from scipy import optimize

from bootfit.errors import BootfitError
from bootfit.stats.job import steps
from tests.stats.twins import codes, coefficients, finish, result

PANEL = {"panel": "firm", "order_by": "year", "replicates": 3}


def simulate(firms=24, years=9, persistence=0.5, slope=1.0, lost=0.0, seed=0):
    random = np.random.default_rng(seed)
    level, y, frames = random.normal(size=firms), np.zeros(firms), []
    for year in range(-30, years):
        x = random.normal(size=firms)
        y = level + persistence * y + slope * x + random.normal(size=firms)
        frames.append(pd.DataFrame({"firm": np.arange(firms), "year": year, "x": x, "y": y}))
    frame = pd.concat(frames).query("year >= 0").sample(frac=1 - lost, random_state=0)
    return frame.reset_index(drop=True).assign(
        w=random.uniform(1, 3, len(frame)), region=lambda rows: rows.firm // 3
    )


def equations(frame, steps, by_year, weights):
    """The moment conditions, firm by firm, with each expected product written as the trace of a matrix."""
    known = frame.set_index(["firm", "year"]).y
    lags = [f"lag{step}" for step in steps]
    for name, step in zip(lags, steps, strict=True):
        earlier = pd.MultiIndex.from_arrays([frame.firm, frame.year - step])
        frame = frame.assign(**{name: known.reindex(earlier).to_numpy()})
    frame = frame.assign(weight=weights).dropna().query("weight > 0")
    years = pd.get_dummies(frame.year, drop_first=True, dtype=float).iloc[:, : 99 * by_year]
    x, shifts = np.hstack([frame[[*lags, "x"]], years]), [np.eye(12, k=-step) for step in steps]

    def moments(theta):
        impulses = np.linalg.inv(np.eye(12) - sum(map(np.multiply, theta, shifts)))
        total = np.zeros(len(theta))
        for rows in frame.groupby("firm").indices.values():
            w, times = frame.weight.to_numpy()[rows], frame.year.to_numpy()[rows]
            errors, within = frame.y.to_numpy()[rows] - x[rows] @ theta, np.diag(w) - np.outer(w, w) / w.sum()
            variances = errors @ within @ errors / max(len(rows) - 1, 1) / w
            total += x[rows].T @ within @ errors
            for lag, shift in enumerate(shifts):
                total[lag] -= np.trace(within @ (shift @ impulses)[np.ix_(times, times)] * variances)
        return total

    return moments, x.shape[1]


def twin(frame, steps, by_year, weights):
    moments, size = equations(frame, steps, by_year, weights)
    return optimize.fsolve(moments, np.zeros(size), xtol=1e-11)[: len(steps) + 1]


@pytest.mark.parametrize(
    ("formula", "lags", "fields"),
    [
        ("y ~ lag(y) + x | firm", [1], {}),
        ("y ~ lag(y) + x | year + firm", [1], {"weights": "w", "scheme": "bayesian"}),
        ("y ~ lag(y) + x + factor(year) + factor(firm)", [1], {"cluster": "region"}),
        ("y ~ lag(y) + lag(y, k = 2) + x | firm", [1, 2], {"strata": "region"}),
        ("y ~ lag(y, 2) + x + i(firm)", [2], {}),
    ],
    ids=str,
)
def test_the_corrected_moments_are_solved_in_the_fit_and_in_a_replayed_resample(formula, lags, fields):
    frame, by_year = simulate(lost=0.1), "year" in formula
    weights = frame.w if "weights" in fields else np.ones(len(frame))
    finished = finish(frame, formula, **PANEL, **fields)
    own = slice("|" not in formula, ("|" not in formula) + len(lags) + 1)
    assert finished.spec.bias_correction == "moments"
    found = [term.estimate for term in finished.summary.result.terms[own]]
    assert found == pytest.approx(twin(frame, lags, by_year, weights), abs=1e-7)
    resample = steps.replay(finished.job, 2)
    drawn = np.bincount(np.array(resample.rows) - 1, resample.weights, len(frame))
    assert coefficients(finished)[1, own] == pytest.approx(twin(frame, lags, by_year, drawn), abs=1e-7)


def test_leaving_out_a_cluster_solves_the_moments_again():
    frame = simulate(lost=0.1)
    finished = finish(frame, "y ~ lag(y) + x | firm + year", **PANEL, cluster="region")
    whole = twin(frame, [1], True, 1.0)
    expected = np.array([twin(frame, [1], True, 1.0 * (frame.region != j)) - whole for j in range(8)])
    for term, changes in zip(finished.job.listing.sections["terms"], expected.T, strict=True):
        assert np.sort(term.left_out()) == pytest.approx(np.sort(changes), abs=1e-7)


def test_without_a_root_the_estimate_is_where_the_equation_comes_nearest_to_one():
    frame = simulate(20, 5, 0.9, 0, seed=2)
    found = result(frame, "y ~ lag(y) + x | firm", **PANEL | {"replicates": 50})
    moments, _ = equations(frame, [1], False, 1.0)

    def gap(lag):
        return moments(np.array([lag, optimize.brentq(lambda x: moments(np.array([lag, x]))[1], -5, 5)]))[0]

    nearest = optimize.minimize_scalar(gap, bounds=(0.3, 1.3), method="bounded")
    assert nearest.fun > 0
    assert found.terms[0].estimate == pytest.approx(nearest.x, abs=1e-4)
    assert (found.terms[0].usable, found.terms[0].recommended) == (50, "stretched")
    assert ("no_root", None) in codes(found)


def test_derived_quantities_tests_and_other_models_use_the_corrected_coefficients():
    frame = simulate()
    late = {"formula": "y ~ lag(y) + x | firm", "subset": "firm > 5"}
    found = result(
        frame,
        None,
        models={"static": "y ~ x | firm", "late": late},
        derived={"long_run": "late$x / (1 - late$lag(y))"},
        tests=["late$lag(y) = 0.5", ["late$lag(y) = 0", "late$x = 1"]],
        **PANEL | {"replicates": 400},
    )
    lag, x = twin(frame, [1], False, 1.0 * (frame.firm > 5))
    assert found.derived[0].estimate == pytest.approx(x / (1 - lag))
    assert found.terms[1].robust.std_error == pytest.approx(found.terms[1].sd, rel=0.2)
    assert found.tests[0].p_value > 0.05 > found.tests[1].p_value


def test_a_term_that_a_resample_loses_is_missing_there_and_costs_the_others_nothing():
    formula = "y ~ lag(y) + I(x * (firm < 2)) | firm"
    lag, rare = result(simulate(), formula, **PANEL | {"replicates": 200}).terms
    assert lag.usable == 200
    assert 150 < rare.usable < 195


@pytest.mark.parametrize(
    ("formula", "fields", "cause"),
    [
        ("exp(y) ~ lag(y) | firm", {"model": "poisson"}, "a Poisson model"),
        ("exp(y) ~ lag(y) | firm", {"model": "gamma"}, "gamma model"),
        ("y ~ lag(y) | firm | x ~ I(x + w)", {}, "instruments"),
        ("y ~ lag(y) | firm", {"cluster": "year"}, "split a series"),
        ("y ~ lag(y) | firm", {"cluster": ["firm", "year"]}, "split a series"),
        ("y ~ lag(y) * x | firm", {}, "function of a lag"),
        ("y ~ I(lag(y)^2) | firm", {}, "function of a lag"),
        ("I(y - lag(y)) ~ lag(y) | firm", {}, "function of a lag"),
        ("y ~ lag(y) + factor(firm):year | firm", {}, "more than one level"),
        ("y ~ lag(y) + i(firm, year) | firm", {}, "more than one level"),
    ],
    ids=str,
)
def test_short_series_that_no_correction_suits_are_refused_unless_the_bias_is_accepted(
    formula, fields, cause
):
    with pytest.raises(BootfitError, match=f"Nickell.*{cause}"):
        result(simulate(), formula, **PANEL, **fields)
    accepted = result(simulate(), formula, **PANEL, **fields, bias_correction="none")
    assert ("nickell_bias", None) in codes(accepted)


def test_long_series_that_the_moments_do_not_suit_get_the_half_panel_jackknife():
    job = {"formula": "exp(y / 4) ~ lag(y) | firm", "model": "poisson", **PANEL}
    assert finish(simulate(10, 40), **job).spec.bias_correction == "half_panel"
    with pytest.raises(BootfitError, match="Poisson"):
        finish(simulate(10, 40), **job, bias_correction="moments")


def test_a_lag_may_be_transformed_as_the_response_is():
    frame = simulate().assign(sales=lambda rows: np.exp(rows.y))
    found = result(frame, "log(sales) ~ log(lag(sales)) + x | firm", **PANEL)
    assert [term.estimate for term in found.terms] == pytest.approx(twin(frame, [1], False, 1.0))
