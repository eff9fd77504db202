"""The values b at which the instruments do not explain y − b·d (Anderson and Rubin, 1949)."""

from bootfit.arrays import Floats
from bootfit.stats.capabilities import Capability
from bootfit.stats.intervals.curve import ConfidenceCurve
from bootfit.stats.intervals.mapped import through_function
from bootfit.stats.intervals.method import Bootstrapped, IntervalMethod
from bootfit.stats.intervals.weak_instruments import Evidence, Inverted, facing, not_instrumented
from bootfit.stats.variance.effective_df import hotelling


def _curve(subject: Bootstrapped) -> ConfidenceCurve:
    form, error = facing(subject)

    def p_values(angles: Floats) -> Floats:
        return hotelling(Evidence.against(form, angles).statistic, form.spare + 1, form.df)

    return through_function(subject.quantity, Inverted(subject.quantity.estimate, error, p_values))


METHOD = IntervalMethod(
    description=lambda _: "Anderson and Rubin's (1949), which hold with weak instruments",
    curve=_curve,
    needs=frozenset({Capability.INSTRUMENTS}),
    uses_replicates=False,
    refuses=not_instrumented,
)
