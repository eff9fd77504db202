"""The rule that picks each quantity's interval, before any replicate is drawn."""

from dataclasses import dataclass

from bootfit.spec import IntervalName
from bootfit.stats.capabilities import Capability
from bootfit.stats.estimands.coefficients import ModelQuantity
from bootfit.stats.estimands.composite import Composite
from bootfit.stats.estimands.estimand import Quantity
from bootfit.stats.intervals.grid import multiple_of_lag
from bootfit.stats.intervals.weak_instruments import not_instrumented
from bootfit.stats.listing import Listing
from bootfit.stats.models.shared import SharedResampling
from bootfit.stats.registry import interval_named
from bootfit.stats.resampling.design import SamplingDesign
from bootfit.stats.study import Study
from bootfit.stats.variance.skew import FEWEST_CLUSTERS, MATERIAL, Skew

_MANY_TERMS, _EVENTS_A_TERM = 12, 20


@dataclass(frozen=True)
class Choice:
    interval: IntervalName
    reason: str


_NONE = Choice("percentile", "No interval can be given; a note says why.")
_SERIES = Choice("envelope", "The rows are a series, where the percentile interval is too narrow.")
_REGRESSION_QUANTILE = Choice(
    "percentile", "It comes from a quantile's fit, for which the jackknife is not valid."
)
_TIED = Choice("dithered", "Many responses tie at the fitted quantile, so the replicates move in steps.")


def recommend(listing: Listing, quantity: Quantity) -> Choice:
    for name in listing.spec.intervals or ():
        if not interval_named(name).refuses(quantity):
            return Choice(name, "It is the first interval that the spec asks for.")
    return by_rule(listing, quantity)


def by_rule(listing: Listing, quantity: Quantity) -> Choice:
    if not (quantity.has_influence or quantity.flaw):
        return _TIED if quantity.is_tied else _REGRESSION_QUANTILE
    if isinstance(quantity, ModelQuantity):
        return _for_a_model(listing.studies[quantity.model], quantity)
    assert isinstance(quantity, Composite)
    if listing.denominators.get(quantity) and not (
        quantity.flaw or listing.resampling.scheme.is_for_series()
    ):
        return Choice("percentile", "It divides by an uncertain amount, so a symmetric interval would miss.")
    return _for_a_composite(listing.resampling, quantity)


def _for_a_composite(resampling: SharedResampling, quantity: Composite) -> Choice:
    is_a_series, alone = resampling.scheme.is_for_series(), quantity.alone
    if quantity.flaw:
        return _NONE
    if alone and alone.quantile and not (is_a_series or resampling.sampling.views):
        return Choice("order", "It is one quantile, whose interval the ranks of the data give.")
    if not quantity.smooth:
        return Choice("percentile", "It is made from quantiles, for which the jackknife is not valid.")
    if is_a_series:
        return _SERIES
    if alone and alone.squared_terms and alone.range == (0, 1):
        return Choice("jackknife", "It allows for the R² that chance alone gives, and can reach 0.")
    if abs(quantity.skewness) > MATERIAL:
        return Choice("envelope", "Its distribution is skewed, so a symmetric interval would miss.")
    # Two-way replicates spread too far, so the envelope would be far too wide.
    if quantity.bends and not resampling.sampling.views:
        return Choice(
            "envelope", "It is far from linear in its estimates, which the jackknife alone would miss."
        )
    return _jackknife(quantity, resampling.sampling)


def _jackknife(quantity: Quantity, sampling: SamplingDesign) -> Choice:
    df, units = quantity.adjustment.df, "clusters" if sampling.clustered else "rows"
    worth = f"{df:,.0f}" if df >= 100 else f"{df:.3g}"
    return Choice(
        "jackknife", f"It allows for how many {units} decide it ({worth} effective degrees of freedom)."
    )


def _for_a_model(study: Study, quantity: ModelQuantity) -> Choice:
    if not (quantity.inferable and quantity.smooth):
        return _NONE
    if study.reduced_form and not not_instrumented(quantity):
        name: IntervalName = "conditional" if study.reduced_form.spare else "anderson_rubin"
        return Choice(name, "It is instrumented, and this interval holds however weak the instruments are.")
    if study.is_a_series:
        return _SERIES
    if study.sampling.views:
        return _jackknife(quantity, study.sampling)
    if study.autoregressive and study.autoregressive.is_biased and multiple_of_lag(study, quantity):
        return Choice(
            "grid", "A lagged response's coefficient is biased in a series this short or persistent."
        )
    if study.is_a_mean and (not study.sampling.clustered or study.fit.informative_units >= FEWEST_CLUSTERS):
        return Choice(
            "envelope", "This is a mean, whose percentile interval falls short if the data are skewed."
        )
    if study.pools_residuals and study.fit.likelihood:
        return Choice("envelope", "Such a response may be skewed, and vary more than its model allows.")
    if abs(study.skewness(quantity)) > MATERIAL:
        return Choice(
            "envelope", "The errors are skewed enough to skew it, so a symmetric interval would miss."
        )
    if likelihood_holds(study) and _is_crowded(study):
        return Choice(
            "saddlepoint", "There are many terms for the events, which biases the estimates away from 0."
        )
    if likelihood_holds(study):
        return Choice("profile", "Each row is one independent trial, so the likelihood is the best guide.")
    if study.pools_residuals and _spread_concentrates(study, quantity):
        return Choice("envelope", "The spread is widest in the few rows that matter most.")
    return _jackknife(quantity, study.sampling)


def likelihood_holds(study: Study) -> bool:
    """Whether each row is one independent trial, so that the model's own variance is right."""
    plain_rows = study.design.weights is None and not (study.sampling.clustered or study.sampling.strata)
    return plain_rows and study.offers(Capability.BINARY, Capability.LIKELIHOOD)


def _is_crowded(study: Study) -> bool:
    events = study.design.response.sum()
    rarer = min(events, len(study.design.response) - events)
    return bool(study.fit.rank >= _MANY_TERMS and rarer < _EVENTS_A_TERM * study.fit.rank)


def _spread_concentrates(study: Study, quantity: ModelQuantity) -> bool:
    concentrates = isinstance(study.part.skew, Skew) and study.part.skew.concentrates(quantity.loadings)
    return concentrates and bool(study.clear_spread.features)
