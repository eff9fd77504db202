"""What a formula's text and its columns' types show about whether its instruments can work."""

from bootfit.errors import SpecError
from bootfit.formula.model import Model
from bootfit.formula.tree import Name, calls


def check_instruments(model: Model) -> None:
    formula, trees = model.formula, model.formula.variables
    instrumented = formula.terms[len(formula.exogenous) :]
    bare = (term[0] for term in instrumented if len(term) == 1 and isinstance(trees[term[0]], Name))
    endogenous = model.inputs(*bare)
    for label in (label for term in formula.exogenous for label in term):
        if (shared := model.inputs(label) & endogenous) and not calls(trees[label], "lag"):
            cause = f"{label} is made from {min(shared)}, which is instrumented, so it cannot be exogenous."
            hint = "Move it before the second ~, and give it an instrument of its own."
            raise trees[label].error(cause, hint)
    if len(formula.instruments) < len(instrumented) and all(
        _is_one_column(model, label) for term in formula.instruments for label in term
    ):
        raise too_few_instruments([":".join(term) for term in instrumented], len(formula.instruments))


def too_few_instruments(names: list[str], instruments: int) -> SpecError:
    cause = f"There are too few instruments for {', '.join(names):.200}: {instruments} of {len(names)}."
    hint = "Add one after the second ~. It does not count if it repeats the other terms or absorbed effects."
    return SpecError(cause, hint=hint)


def _is_one_column(model: Model, label: str) -> bool:
    tree = model.formula.variables[label]
    return isinstance(tree, Name) and all(column.type != "text" for column in model.columns.within(tree))
