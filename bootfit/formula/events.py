"""Whether a row's time ends in the event, or is censored."""

from dataclasses import replace

import numpy as np

from bootfit.errors import FitError
from bootfit.formula.deparse import deparse
from bootfit.formula.tree import Node
from bootfit.formula.values import KIND_NAMES, Value

_MOST_LISTED = 5


def as_event(value: Value, tree: Node) -> Value:
    """0 or 1, from TRUE and FALSE, 0 and 1, or 1 and 2. Give it the whole column: 1s alone are events."""
    name = f"{deparse(tree):.200}"
    if value.kind not in ("number", "boolean"):
        cause = f"An event must be TRUE or FALSE, 0 or 1, or 1 or 2, but {name} is {KIND_NAMES[value.kind]}."
        way_out = f"!is.na({name})" if value.kind == "date" else f'{name} == "died"'
        raise tree.error(cause, f"Say which rows are events, as in {way_out}.")
    codes = np.unique(value.data[~value.gaps()])
    censored = int(len(codes) > 0 and codes[-1] == 2)
    if not np.isin(codes, (censored, censored + 1)).all():
        listed = ", ".join(f"{code:g}" for code in codes[:_MOST_LISTED]) + ", …" * (len(codes) > _MOST_LISTED)
        hint = f"Say which is the event, as in {name} == {codes[-1]:g}."
        if len(codes) > 2:
            hint += " Competing events then count as censored, so 1 less the survival overstates the risk."
        raise FitError(f"An event must be 0 or 1, or 1 or 2, but {name} has the values {listed}.", hint=hint)
    return replace(value, kind="number", data=value.data - float(censored), codes=None)
