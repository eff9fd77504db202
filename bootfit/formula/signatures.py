"""The functions that look at all the rows, and so are computed again in each resample."""

from collections.abc import Collection
from dataclasses import replace

from bootfit.formula.deparse import deparse
from bootfit.formula.tree import Call, Computed, Node

OF_EVENTS = {
    **dict.fromkeys(("survival", "rmst"), "time event t"),
    "median_survival": "time event",
    "concordance": "time event risk",
}
STATISTICS = {
    **dict.fromkeys(("sum", "length", "sd", "var", "median", "IQR", "mad", "gini"), "x * na.rm?"),
    "mean": "x trim? * na.rm?",
    "quantile": "x probs * na.rm?",
    "cov": "x y * use?",
    "cor": "x y * use? method?",
    **dict.fromkeys(("auc", "average_precision"), "outcome score"),
    **dict.fromkeys(("precision", "recall", "f1", "kappa"), "outcome predicted"),
    "alpha": "...",
    **OF_EVENTS,
}
OF_MODELS = ("fitted", "residuals", "predict")
COMPUTED = (*STATISTICS, *OF_MODELS, "rank")


def with_computed(node: Node, but: Collection[str] = ()) -> Node:
    """With each outermost call of those functions as the name of a column."""
    if isinstance(node, Call) and node.function in COMPUTED and node.function not in but:
        return Computed(node.source, node.position, (), deparse(node))
    children = tuple(with_computed(child, but) for child in node.children)
    return node if children == node.children else replace(node, children=children)
