"""The scale on which an expression takes a model's coefficients."""

from collections.abc import Iterator
from itertools import permutations

from bootfit.contract.results import Note
from bootfit.contract.spec import Spec, Test, qualified
from bootfit.formula import Design, Expression
from bootfit.stats.capabilities import Capability
from bootfit.stats.intervals.method import needs_one_model
from bootfit.stats.job.fitting import FittedJob
from bootfit.stats.models.estimator import estimator_for
from bootfit.stats.testing.methods import procedure_named


def holds_scales_fixed(spec: Spec, test: Test) -> bool:
    """Whether a test draws in one model's own coordinates, and so cannot learn the SDs in scale() again."""
    method = test.method or ("wild" if spec.wild_weights else None)
    return method is not None and procedure_named(method).refuses is needs_one_model


def mixed_scales(job: FittedJob) -> Iterator[Note]:
    """A product of paths is an indirect effect only if the first path is in the mediator's own units."""
    for name, expression in job.questions.derived.items():
        for first, second in permutations(job.models, 2) if not expression.linear() else ():
            mediator, estimator = job.models[first].design, estimator_for(job.models[first].spec)
            response = mediator.model.inputs(mediator.response_name)
            if (
                Capability.LINEAR_PREDICTIONS not in estimator.offers
                and (causes := _columns_behind(expression, first, mediator))
                and response & _columns_behind(expression, second, job.models[second].design)
            ):
                message = (
                    f"{name} mixes scales: the coefficients of {first} move "
                    f"{estimator.vocabulary.linear_predictor}, but {second} takes "
                    f"{mediator.response_name} itself. For an indirect effect, add the effect "
                    f'{{"of": "{min(causes)}", "model": "{first}", "name": "path"}} '
                    f"and write path in place of the coefficient of {first}."
                )
                yield Note(code="mixed_scales", message=message, term=name)


def _columns_behind(expression: Expression, model: str, design: Design) -> frozenset[str]:
    """The columns in those of a model's terms whose coefficients it names."""
    used = (
        term
        for term in design.terms
        if any(qualified(model, design.names[j]) in expression.names for j in term.columns)
    )
    return design.model.inputs(*(label for term in used for label in term.variables))
