"""A logistic model's rows, taken from log odds to odds ratios and probabilities."""

import numpy as np
from scipy.special import expit

from bootfit.results import Bounds, Classical, Interval, OddsRatio, Prediction, Term
from bootfit.stats.draws import Draws


def with_odds_ratio(term: Term) -> Term:
    interval = term.intervals[term.recommended]
    estimate, lower, upper = np.exp(np.array([term.estimate, interval.lower, interval.upper], float))
    return term.model_copy(update={"odds_ratio": OddsRatio(estimate=estimate, lower=lower, upper=upper)})


def as_probability(term: Term, log_odds: Draws) -> Prediction:
    """Intervals are found on the log odds and then mapped, so they stay within 0 and 1."""
    draws, sound = Draws(expit(log_odds.estimate), expit(log_odds.values)), term.robust.std_error is not None
    slope, classical = draws.estimate * (1 - draws.estimate), term.classical
    lower, upper = expit(np.array([classical.lower, classical.upper], float))
    error, robust = slope * np.array([classical.std_error, term.robust.std_error], float)
    mapped = {
        "estimate": draws.estimate,
        "sd": draws.sd if sound else None,
        "bias": draws.bias if sound else None,
        "intervals": {name: _mapped(interval) for name, interval in term.intervals.items()},
        "p_value": None,
        "against": None,
        "p_value_is_bound": False,
        "sign_share": None,
        "robust": {"type": term.robust.type, "std_error": robust},
        "classical": Classical(std_error=error, statistic=None, p_value=None, lower=lower, upper=upper),
    }
    return Prediction(**(dict(term) | mapped), prediction_interval=Bounds(lower=None, upper=None))


def _mapped(interval: Interval) -> Interval:
    ends = expit(np.array([interval.lower, interval.upper], float))
    low, high = ends * (1 - ends) * np.array(interval.mc_error, float)
    return Interval(lower=ends[0], upper=ends[1], mc_error=(low, high))
