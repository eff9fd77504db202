"""The one rule that picks each quantity's interval, from its properties, before any replicate is drawn."""

from dataclasses import dataclass

from bootfit.contract.spec import IntervalName
from bootfit.stats.intervals import order
from bootfit.stats.intervals.grid import multiple_of_lag
from bootfit.stats.intervals.method import interval_named
from bootfit.stats.intervals.weak_instruments import reduced_form
from bootfit.stats.listing import Listing
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.study import Study
from bootfit.stats.variance.tail import MATERIAL

_MANY_TERMS, _EVENTS_A_TERM = 12, 20
_CONCENTRATION, _FEW_DECIDING = 2.0, 30


@dataclass(frozen=True)
class Choice:
    interval: IntervalName
    reason: str


def recommend(listing: Listing, quantity: Quantity) -> Choice:
    for name in listing.spec.intervals or ():
        if not interval_named(name).refuses(quantity):
            return Choice(name, "It is the first interval that the spec asks for.")
    return by_rule(listing, quantity)


def by_rule(listing: Listing, quantity: Quantity) -> Choice:
    study, sampling = listing.study_of(quantity), quantity.resampling.sampling
    if quantity.placebo:
        return Choice("placebo", "Too few units are treated to show their own noise, so the others' is used.")
    if quantity.resampling.supplied:
        if order.suits(quantity, listing.spec.level):
            return Choice("order", "Replicates of the share below a quantile are steadier than its own.")
        return Choice("t", "The survey's own replicates give its standard error.")
    if quantity.is_opaque:
        return Choice("stretched", "Only its values are known, which is all that this interval needs.")
    if quantity.flaw:
        return Choice("stretched", "No interval can be given; a note says why.")
    if form := reduced_form(listing, quantity):
        name: IntervalName = "conditional" if form.spare else "anderson_rubin"
        return Choice(name, "It is instrumented, and this interval holds however weak the instruments are.")
    if study and study.autoregressive and study.autoregressive.is_biased and multiple_of_lag(study, quantity):
        return Choice(
            "grid", "A lagged response's coefficient is biased in a series this short or persistent."
        )
    if order.suits(quantity, listing.spec.level):
        return Choice("order", "It is made from quantiles, whose intervals the ranks of the data give.")
    compares_means = quantity.of_group_means and len(quantity.inputs) > 1
    if study and study.has_plain_trials and quantity.has_geometry and not compares_means:
        return _by_likelihood(study)
    if quantity.has_geometry and sampling.is_series:
        return Choice("envelope", "The rows are a series, where the percentile interval is too narrow.")
    if abs(quantity.tail.skewness) > MATERIAL:
        return Choice(
            "envelope", "The errors are skewed enough to skew it, so a symmetric interval would miss."
        )
    if quantity.has_geometry and quantity.is_log_linear:
        return Choice("envelope", "In a log-linear model, the jackknife alone misses some of the long tail.")
    if quantity.has_geometry and _is_concentrated(quantity):
        return Choice("envelope", "The spread is widest in the few rows or clusters that matter most.")
    df, unit = quantity.variance.df, quantity.resampling.sampled_unit
    worth = f"{df:,.0f}" if df >= 100 else f"{df:.3g}"
    reason = f"It allows for how many {unit}s decide it ({worth} effective degrees of freedom)."
    return Choice(
        "jackknife" if quantity.has_geometry and not quantity.trials_on_bound else "stretched", reason
    )


def _by_likelihood(study: Study) -> Choice:
    events = study.design.response.sum()
    rarer = min(events, len(study.design.response) - events)
    if study.fit.rank >= _MANY_TERMS and rarer < _EVENTS_A_TERM * study.fit.rank:
        return Choice(
            "saddlepoint", "There are many terms for the events, which biases the estimates away from 0."
        )
    return Choice("profile", "Each row is one independent trial, so the likelihood is the best guide.")


def _is_concentrated(quantity: Quantity) -> bool:
    """Whether far fewer units make its variance than the design alone would suggest."""
    return quantity.variance.observed_df < min(quantity.variance.df / _CONCENTRATION, _FEW_DECIDING)
