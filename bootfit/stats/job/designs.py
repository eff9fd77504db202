"""What does not go with two-way clusters, instruments or absorbed effects."""

from collections.abc import Sequence

from bootfit.contract.spec import SchemeName, Spec, Test
from bootfit.errors import SpecError
from bootfit.formula import Model
from bootfit.stats.capabilities import Capabilities, Capability
from bootfit.stats.job.offers import model_name
from bootfit.stats.resampling.scheme import Weights, scheme_named


def check_two_way(spec: Spec, scheme: SchemeName) -> None:
    refused = {
        f"the {scheme} scheme": (not issubclass(scheme_named(scheme), Weights), "Leave scheme out."),
        "strata": (spec.strata, "Drop strata, which errs wide, or cluster one way."),
        "compare": (spec.compare, "Test the extra terms together in tests, or fit both in models."),
        "a validation": (spec.kind == "validation", "Cluster by the groups that new rows will come from."),
    }
    for what, (asked, hint) in refused.items():
        if asked:
            raise SpecError(f"Two-way clusters do not go with {what}.", hint=hint)


def check_instrumented(spec: Spec, offered: Capabilities) -> None:
    if Capability.INSTRUMENTS not in offered:
        cause = f"Instruments do not go with the {model_name(spec)} model."
        raise SpecError(cause, hint="Use the linear one, which suits a response of 0 and 1 too.")
    if spec.compare:
        hint = "Test the extra terms together in tests, or fit both in models."
        raise SpecError("compare goes by the fit, which instruments do not try to improve.", hint=hint)
    if spec.kind != "bootstrap":
        cause = f"A {spec.kind} judges predictions, which instruments do not try to improve."
        raise SpecError(cause, hint="Leave out the instruments, or kind.")


def check_absorbing(spec: Spec, model: Model, offered: Capabilities, tests: Sequence[Test]) -> None:
    """These need the levels' own effects, or a standard error in each reweighted refit."""
    scheme = scheme_named(spec.scheme or "pairs")
    methods = {*(spec.intervals or ()), *(test.method for test in tests)}
    studentizes = "studentized" in methods and issubclass(scheme, Weights)
    refused = {
        f"a {spec.kind}": spec.kind != "bootstrap",
        "predict": bool(spec.predict) and Capability.CONDITIONAL not in offered,
        f"a bootstrap-t under the {spec.scheme} scheme": studentizes,
    }
    if scheme.is_for_series() and Capability.CONDITIONAL not in offered:
        cause = f"The {spec.scheme} scheme is for one series, not for a panel with absorbed effects."
        raise SpecError(cause, hint="Set panel to the column that names each series.")
    if Capability.CHECK_LOSS in offered:
        cause = (
            f"Effects cannot be absorbed in the {model_name(spec)} model, as no mean can be taken out of it."
        )
        raise SpecError(cause, hint=f"Levels with dozens of rows are safe. {as_terms(model)}")
    if Capability.ABSORPTION not in offered:
        cause = f"Absorbed effects do not go with the {model_name(spec)} model, whose slopes they would bias."
        raise SpecError(
            cause,
            hint=f"Use a linear or Poisson model. Levels that are few or large are safe. {as_terms(model)}",
        )
    for what in (what for what, asked in refused.items() if asked):
        raise SpecError(f"Absorbed effects do not go with {what}.", hint=as_terms(model))


def as_terms(model: Model) -> str:
    return f"Write them as terms: + {' + '.join(as_term(label) for label in model.formula.absorbed)}."


def as_term(absorbed: str) -> str:
    return ":".join(part if part.startswith("factor(") else f"factor({part})" for part in absorbed.split("^"))
