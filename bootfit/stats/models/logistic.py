"""R's `glm` with the binomial family."""

from bootfit.errors import FitError
from bootfit.formula import Design
from bootfit.results import Vocabulary
from bootfit.stats.capabilities import Capability
from bootfit.stats.models.estimator import Estimator
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.glm.fit import fit_logistic
from bootfit.stats.models.links import LOGIT
from bootfit.stats.models.sample import Sample


def _fit(sample: Sample, design: Design) -> Fit:
    _refuse_other_outcomes(design)
    return fit_logistic(sample, design.names)


def _refuse_other_outcomes(design: Design) -> None:
    y, name = design.response, design.response_name
    if (other := (y != 0) & (y != 1)).any():
        cause = (
            "A logistic model needs a response of 0 and 1, "
            f"but {name} is {y[other][0]:g} in row {design.rows[other][0] + 1}."
        )
        raise FitError(cause, hint=f"Name the event, as in I({name} > 0). For grouped data, use counts.")
    if y.min() == y.max():
        raise FitError(
            f"{name} is the same in every row that is used.", hint="A logistic model needs both outcomes."
        )


ESTIMATOR = Estimator(
    fit=_fit,
    link=LOGIT,
    offers=frozenset({Capability.BINARY, Capability.LIKELIHOOD, Capability.CANONICAL_LINK}),
    vocabulary=Vocabulary(
        model="logistic",
        fitted_by="maximum likelihood",
        mean="probability",
        linear_predictor="the log odds",
        residual="Pearson residual",
        residual_advice="Residuals of 0 and 1 lie on two curves, and are not normal.",
        comparison="likelihood ratio",
    ),
)
