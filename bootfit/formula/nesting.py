"""What the text alone shows about whether `compare` lies within the formula."""

from bootfit.errors import SpecError
from bootfit.formula.deparse import deparse
from bootfit.formula.model import Model
from bootfit.formula.tree import Name


def check_nested(larger: Model, smaller: Model) -> None:
    """The rest needs the data: one factor can lie within another, and I(a + b) within a + b."""
    big, small = (_Reading(model) for model in (larger, smaller))
    if big.response != small.response:
        cause = (
            f"The formulas are not nested: compare models {small.response}, but the formula {big.response}."
        )
        raise SpecError(cause, hint="Give both the same response.")
    if smaller.formula.instrumented:
        raise SpecError("compare cannot have instruments.", hint="Fit both formulas in models.")
    if big.absorbed != small.absorbed:
        raise SpecError(
            "compare must absorb the same factors as the formula.", hint="To test one, write it as a term."
        )
    if big.terms <= small.terms and larger.formula.intercept <= smaller.formula.intercept:
        cause = "compare must be the smaller model, but it has every term of the formula."
        raise SpecError(cause, hint="Swap the two, or leave a term out of compare.")
    for name in sorted(small.numbers - big.columns):
        cause = f"The formulas are not nested: compare uses {name!r}, which the formula does not."
        raise SpecError(cause, hint=f"Add {name} to the formula, or take it out of compare.")


class _Reading:
    """A formula in the table's own names, however it spells them."""

    def __init__(self, model: Model) -> None:
        formula, columns = model.formula, model.columns

        def exact(node: Name) -> str:
            return column.name if (column := columns.named(node)) else node.name

        labels = {label: deparse(tree, exact) for label, tree in formula.variables.items()}
        right = [formula.variables[label] for label in (*formula.predictors, *formula.offsets)]
        self.response = labels[formula.response]
        self.absorbed = {labels[label] for label in formula.absorbed}
        self.terms = {frozenset(labels[label] for label in term) for term in formula.terms}
        self.columns = {column.name for tree in right for column in columns.within(tree)}
        bare = (column for tree in right if isinstance(tree, Name) for column in columns.within(tree))
        self.numbers = {column.name for column in bare if column.type == "number"}
