"""The value of a quantity that means "no effect"."""

import numpy as np

from bootfit.stats.quantities.quantity import Quantity


def no_effect(quantity: Quantity) -> float | None:
    """1 for a ratio of like things, 0 for what may have either sign, and otherwise none."""
    means, expression = quantity.of_group_means, quantity.expression
    if means and not expression.linear() and (null := means.null()) is not None:
        return null
    if all(source.statistic.linked for source in quantity.inputs):
        return expression.against()
    kinds = [source.kind for source in quantity.inputs]
    if_alike = expression(np.array([[0.3 + 0.4 / (np.pi + kinds.index(kind)) for kind in kinds]]))[0]
    if np.isinf(if_alike) or kinds == ["adj_r_squared"]:
        return None
    if len(set(kinds)) < len(kinds) and np.isclose(if_alike, 1):
        return 1.0
    if quantity.range[0] < 0 < quantity.range[1]:
        return 0.0
    return expression.against() or None
