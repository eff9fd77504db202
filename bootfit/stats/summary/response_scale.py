"""A model's rows, taken from its linear predictor to ratios and to the response's own scale."""

import numpy as np

from bootfit.contract.results import Bounds, Classical, Interval, Prediction, Ratio, Simultaneous, Term
from bootfit.stats.models.links import Link
from bootfit.stats.resampling.draws import Draws


def with_ratio(term: Term, link: Link) -> Term:
    if not link.ratio:
        return term
    interval = term.intervals[term.recommended]
    estimate, lower, upper = np.exp(np.array([term.estimate, interval.lower, interval.upper], float))
    return term.model_copy(update={link.ratio: Ratio(estimate=estimate, lower=lower, upper=upper)})


def as_mean(term: Term, linear: Draws, link: Link) -> Prediction:
    """Intervals are found on the linear predictor and then mapped, so they stay within the mean's range."""
    at, sound = np.array(linear.estimate), term.sd is not None or term.robust.std_error is not None
    draws = Draws(float(link.mean(at)), link.mean(linear.values), linear.scale)
    are_resamples = term.sign_share is not None
    slope, classical = link.slope(at), term.classical
    lower, upper = link.mean(np.array([classical.lower, classical.upper], float))
    error, robust = slope * np.array([classical.std_error, term.robust.std_error], float)
    mapped = {
        "estimate": draws.estimate,
        "sd": draws.spread if sound else None,
        "sd_type": "interquartile" if sound and draws.is_wild else None,
        "bias": draws.bias if are_resamples else None,
        "intervals": {name: _mapped(interval, link) for name, interval in term.intervals.items()},
        "simultaneous": term.simultaneous and _mapped_together(term.simultaneous, link),
        "p_value": None,
        "against": None,
        "p_value_is_bound": False,
        "sign_share": None,
        "robust": {"type": term.robust.type, "std_error": robust},
        "classical": Classical(std_error=error, statistic=None, p_value=None, lower=lower, upper=upper),
    }
    return Prediction(**(dict(term) | mapped), prediction_interval=Bounds(lower=None, upper=None))


def _mapped_together(together: Simultaneous, link: Link) -> Simultaneous:
    lower, upper = link.mean(np.array([together.lower, together.upper], float))
    return Simultaneous(lower=lower, upper=upper, p_value=None, family=together.family)


def _mapped(interval: Interval, link: Link) -> Interval:
    linear = np.array([interval.lower, interval.upper], float)
    ends = link.mean(linear)
    low, high = link.slope(linear) * np.array(interval.mc_error, float)
    return Interval(lower=ends[0], upper=ends[1], mc_error=(low, high))
