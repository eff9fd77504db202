"""For an effect on very few units: a t interval from the same contrast on untreated ones.

It takes the two kinds to have equal spreads (Conley and Taber, 2011). Where the treated can be resampled
too, it also holds their own interval, which allows for effects that differ between them.
"""

from bootfit.stats.intervals.curve import ConfidenceCurve
from bootfit.stats.intervals.hull import Hull
from bootfit.stats.intervals.jackknife import StudentT
from bootfit.stats.intervals.method import Bootstrapped, IntervalMethod
from bootfit.stats.intervals.stretched import stretched
from bootfit.stats.quantities.quantity import Quantity


def _curve(subject: Bootstrapped) -> ConfidenceCurve:
    quantity = subject.quantity
    assert quantity.placebo
    borrowed = StudentT(quantity.estimate, quantity.placebo)
    if not quantity.is_resampled:
        return borrowed
    own = (
        StudentT(quantity.estimate, quantity.variance) if quantity.resampling.supplied else stretched(subject)
    )
    return Hull([borrowed, own])


def _refuses(quantity: Quantity) -> str | None:
    return None if quantity.placebo else "it is only for a staggered treatment's effect on very few units"


METHOD = IntervalMethod(
    description=lambda _: "t intervals from the same contrast on untreated units",
    curve=_curve,
    uses_replicates=False,
    refuses=_refuses,
)
