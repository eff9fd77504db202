import numpy as np
import pandas as pd
import pytest
from scipy.stats import binom, norm

from bootfit.errors import FitError, FormulaError, SeparationError, SpecError
from tests.stats.twins import codes, result

GROUPED = "cbind(events, trials - events) ~ x"


def table(rows=60):
    random = np.random.default_rng(0)
    x, trials = random.normal(size=rows), random.integers(5, 30, rows)
    numbers = {
        "x": x,
        "trials": trials,
        "events": random.binomial(trials, norm.cdf(x / 2)),
        "exposure": random.uniform(10, 4000, rows),
    }
    return pd.DataFrame(numbers, dtype=float).assign(f=np.resize(["a", "b", "c"], rows))


DATA = table()


def fitted(frame=DATA, formula=GROUPED, model="probit"):
    return result(frame, formula, model=model, replicates=20)


def estimates(found):
    return [term.estimate for term in found.terms]


def with_fifth_row(**cells):
    frame = DATA.copy()
    frame.loc[4, list(cells)] = list(cells.values())
    return frame


@pytest.mark.parametrize(
    ("events", "trials", "cause"),
    [
        (-1, 9, "negative.* -1 and 10 in row 5"),
        (12, 9, "negative.* 12 and -3 in row 5"),
        (1, np.inf, "not finite in row 5"),
    ],
)
def test_an_impossible_cell_of_cbind_is_refused_by_its_row(events, trials, cause):
    with pytest.raises(FitError, match=cause):
        fitted(with_fifth_row(events=events, trials=trials))


@pytest.mark.parametrize(
    ("events", "trials", "note"),
    [(np.nan, 9, "rows_dropped"), (1, np.nan, "rows_dropped"), (0, 0, "zero_trials")],
)
def test_a_row_with_a_missing_cell_or_no_trials_is_left_out_with_a_note(events, trials, note):
    found = fitted(with_fifth_row(events=events, trials=trials))
    assert estimates(found) == pytest.approx(estimates(fitted(DATA.drop(index=4))))
    assert found.rows.used == len(DATA) - 1
    assert (note, None) in codes(found)


@pytest.mark.parametrize(
    ("formula", "error", "cause"),
    [
        ("cbind(events) ~ x", FormulaError, "others"),
        ("cbind(events, trials, x) ~ x", FormulaError, "too many"),
        ("cbind(f, trials) ~ x", FormulaError, "needs a number"),
        ("I(x > 0) ~ cbind(events, trials)", FormulaError, "only for the response"),
        ("cbind(0 * events, trials) ~ x", FitError, "both outcomes"),
        ("cbind(0 * events, 0 * trials) ~ x", FitError, "no trials"),
    ],
)
def test_a_cbind_that_is_not_events_and_others_is_refused(formula, error, cause):
    with pytest.raises(error, match=cause):
        fitted(formula=formula)


@pytest.mark.parametrize("model", ["linear", "poisson", "negative_binomial", "gamma"])
def test_cbind_is_only_for_a_model_of_events(model):
    with pytest.raises(SpecError, match="model: logistic"):
        fitted(model=model)


def test_only_whole_events_and_trials_have_a_likelihood():
    found = fitted()
    intercept, slope = estimates(found)
    chances = binom.logpmf(DATA.events, DATA.trials, norm.cdf(intercept + slope * DATA.x))
    assert found.fit.log_lik == pytest.approx(chances.sum())
    assert fitted(with_fifth_row(events=1.5)).fit.aic is None
    assert fitted(with_fifth_row(events=1, trials=9.5)).fit.aic is None


@pytest.mark.parametrize(
    ("level", "model", "response", "share", "how"),
    [
        ("a", "poisson", "events", 0, "the counts are all 0"),
        ("a", "negative_binomial", "events", 0, "the counts are all 0"),
        *((level, "probit", "cbind(events, trials - events)", 0, "no events") for level in "ac"),
        *((level, "logistic", "cbind(events, trials - events)", 1, "only events") for level in "ac"),
    ],
)
def test_a_separated_level_is_named_even_if_it_is_the_baseline(level, model, response, share, how):
    frame = DATA.assign(events=DATA.events.mask(DATA.f == level, share * DATA.trials))
    with pytest.raises(SeparationError, match=f"{how} where f is {level},"):
        fitted(frame, f"{response} ~ x + f", model)


@pytest.mark.parametrize("scale", [0.1, 1, 100])
@pytest.mark.parametrize("model", ["poisson", "negative_binomial", "gamma", "logistic", "probit"])
def test_an_exposure_without_its_log_is_refused(model, scale):
    response = "cbind(events, trials - events)" if model in ("logistic", "probit") else "trials"
    with pytest.raises(FitError, match=r"The offset runs from.*offset\(log\(exposure\)\)"):
        fitted(formula=f"{response} ~ f + offset({scale} * exposure)", model=model)


def test_a_wide_offset_that_a_term_undoes_only_moves_that_term():
    plain, moved = (
        fitted(formula=f"events ~ x{offset}", model="poisson") for offset in ("", " + offset(500 * x)")
    )
    assert estimates(moved) == pytest.approx(np.subtract(estimates(plain), [0, 500]))


def test_a_wide_offset_that_makes_a_row_certain_of_its_outcome_only_leaves_it_out():
    frame = with_fifth_row(events=0).assign(o=np.where(DATA.index == 4, -500, 0))
    found = fitted(frame, f"{GROUPED} + offset(o)")
    assert estimates(found) == pytest.approx(estimates(fitted(DATA.drop(index=4))))
