"""The linear model with instruments, refusing any that cannot identify what they stand for."""

from dataclasses import replace

import numpy as np

from bootfit.contract.results import Vocabulary
from bootfit.contract.spec import Spec
from bootfit.errors import FitError
from bootfit.formula import Design
from bootfit.formula.instruments import too_few_instruments
from bootfit.stats.capabilities import Capability
from bootfit.stats.models.estimator import Estimator
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.least_squares.fit import fit_linear
from bootfit.stats.models.links import IDENTITY
from bootfit.stats.models.sample import Sample
from bootfit.stats.models.two_stage.fit import fit_two_stage
from bootfit.stats.models.two_stage.leave_one_out import left_out_instruments


def _fit(sample: Sample, design: Design, spec: Spec) -> Fit:
    fit = fit_two_stage(sample)
    names = [design.names[j] for j in design.instrumented]
    if fit.stage.whole.df_residual < 1:
        cause = f"The instruments and terms leave no residual degrees of freedom in {len(sample.y):,} rows."
        raise FitError(cause, hint="Drop instruments or add rows.")
    if np.isin(design.instrumented, fit.kept).all():
        if spec.bias_correction == "leave_one_out":
            return fit_two_stage(replace(sample, instruments=left_out_instruments(fit)))
        return fit
    distinct = [design.names[j] for j in fit_linear(sample).kept if j in design.instrumented]
    if not distinct:
        cause = f"{', '.join(names):.200} is a combination of the other terms or the absorbed effects."
        raise FitError(cause, hint="That leaves nothing for the instruments to move.")
    if fit.stage.instruments < len(distinct):
        raise too_few_instruments(distinct, fit.stage.instruments)
    if len(distinct) > (fit.kept >= sample.exogenous).sum():
        listed = ", ".join(distinct)
        cause = f"The instruments do not move {listed:.200} apart from each other and the other terms."
        raise FitError(cause, hint="Each instrumented term needs an instrument that predicts it.")
    return fit


TWO_STAGE = Estimator(
    fit=_fit,
    link=IDENTITY,
    offers=frozenset(
        {
            Capability.LINEAR_PREDICTIONS,
            Capability.SMOOTH,
            Capability.GEOMETRY,
            Capability.ABSORPTION,
            Capability.INSTRUMENTS,
        }
    ),
    vocabulary=Vocabulary(
        model="two-stage",
        fitted_by="two-stage least squares",
        residual_advice="A slope on the left is expected with instruments. A fan shows uneven spread.",
    ),
)
