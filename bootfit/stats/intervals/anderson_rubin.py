"""The values b at which the instruments do not explain y − b·d (Anderson and Rubin, 1949)."""

from bootfit.arrays import Floats
from bootfit.stats.capabilities import Capability
from bootfit.stats.intervals.method import IntervalMethod
from bootfit.stats.intervals.weak_instruments import Evidence, inverted, not_instrumented
from bootfit.stats.resampling.variance import hotelling
from bootfit.stats.variance.reduced_form import ReducedForm


def _p_values(form: ReducedForm, angles: Floats) -> Floats:
    return hotelling(Evidence.against(form, angles).statistic, form.spare + 1, form.df)


METHOD = IntervalMethod(
    description=lambda _: "Anderson and Rubin's (1949), which hold with weak instruments",
    curve=lambda subject: inverted(subject, _p_values),
    needs=frozenset({Capability.INSTRUMENTS}),
    uses_replicates=False,
    refuses=not_instrumented,
)
