"""A spec, checked as far as a table's profile allows."""

import re
from dataclasses import dataclass

import numpy as np

from bootfit.contract.spec import WITH_BASELINE, Spec
from bootfit.errors import SpecError
from bootfit.formula.coding import lay_out, width
from bootfit.formula.columns import Columns
from bootfit.formula.deparse import deparse
from bootfit.formula.evaluate import evaluate, evaluate_condition, refuse_unknown_functions
from bootfit.formula.functions import FUNCTIONS
from bootfit.formula.multipart import Parts
from bootfit.formula.parse import parse_expression, parse_formula
from bootfit.formula.scope import Scope
from bootfit.formula.signatures import with_computed
from bootfit.formula.terms import Formula, expand
from bootfit.formula.tree import Call, Combined, Name, Node, calls
from bootfit.formula.values import Value
from bootfit.settings import Limits
from bootfit.tables.collation import sort_levels
from bootfit.tables.table import ColumnProfile, Profile

ROLES = ("weights", "counts", "cluster", "strata", "order_by", "panel", "population")
GROUPINGS = ("cluster", "strata", "panel")
SETTLE_CASE = ("tolower", "factor", "as.factor", "is.na")
CALIBRATED, PROPENSITY = "weights(calibrate)", "weights(propensity)"
"""The columns that hold the job's weights after each of those steps."""
_EXPRESSION = re.compile(r"[-+*/^(`]|^\s*1\s*$")
"""Weights that are an expression become a column of that name. Weights of 1 are none."""


@dataclass(frozen=True)
class RowSpec:
    """Which rows are wanted, how they were sampled, and what is to be evaluated on them."""

    subset: Node | None
    roles: dict[str, tuple[str, ...]]
    """The column behind each of the spec's fields that names one, or the several of `a^b`."""
    ways: tuple[tuple[str, ...], ...]
    """The same for each of two-way clusters. The role `cluster` is then their cells."""
    columns: Columns
    variables: dict[str, Node]
    """The variables to evaluate. As in R, one that `-` removed still costs its missing rows."""

    @property
    def trees(self) -> list[Node]:
        return [*self.variables.values(), *([self.subset] if self.subset else [])]

    @property
    def needs(self) -> frozenset[str]:
        named = (column.name for tree in self.trees for column in self.columns.within(tree))
        return frozenset(named).union(*self.roles.values())

    @property
    def lags(self) -> list[Call]:
        return [lag for tree in self.trees for lag in calls(tree, "lag")]

    @property
    def series(self) -> str | None:
        """The role whose groups a lag stays within."""
        return next((role for role in ("panel", "cluster") if role in self.roles), None)


@dataclass(frozen=True)
class Model(RowSpec):
    formula: Formula
    is_ordinal: bool = False

    @property
    def response_lags(self) -> list[str]:
        """The variables of the right side that hold a lag of a column of the response."""
        formula, response = self.formula, self.inputs(self.formula.response)
        return [
            label
            for label in (*formula.predictors, *formula.offsets)
            for lag in calls(formula.variables[label], "lag")
            if any(column.name in response for column in self.columns.within(lag))
        ]

    def may_have_levels(self, count: int) -> bool:
        """Whether some factor could have that many levels, as far as the profile tells."""
        trees = [self.formula.variables[term[0]] for term in self.formula.terms if len(term) == 1]
        made = any(calls(tree, name) for tree in trees for name in ("factor", "as.factor", "cut", "i"))
        labels = (column.distinct or 0 for tree in trees for column in self.columns.within(tree))
        return bool(self.formula.absorbed) or made or max(labels, default=0) >= count

    def may_be_a_factor(self, label: str) -> bool:
        """Whether that variable could have many levels, in some table with these columns."""
        tree = self.formula.variables[label]
        made = any(calls(tree, name) for name in ("factor", "as.factor", "cut", "i"))
        return made or any(column.type not in ("number", "boolean") for column in self.columns.within(tree))

    def inputs(self, *labels: str) -> frozenset[str]:
        """The columns that these variables are made from."""
        trees = (self.formula.variables[label] for label in labels)
        return frozenset(column.name for tree in trees for column in self.columns.within(tree))


def read_model(spec: Spec, profile: Profile, limits: Limits) -> Model:
    columns = Columns(profile)
    formula = _formula(spec, columns, limits)
    used = set(formula.used)
    for label, tree in formula.variables.items():
        if label in used:
            refuse_doubtful_columns(tree, columns, as_labels=label in formula.absorbed)
    readable = {
        label: tree
        for label, tree in formula.variables.items()
        if not any(column.problem for column in columns.within(tree))
    }
    model = Model(
        **vars(read_rows(spec, readable, columns, limits)),
        formula=formula,
        is_ordinal=spec.model == "ordinal",
    )
    scope = without_rows(columns, limits)
    _check_sizes(model, {label: evaluate(tree, scope) for label, tree in readable.items()}, limits)
    return model


def read_rows(spec: Spec, variables: dict[str, Node], columns: Columns, limits: Limits) -> RowSpec:
    subset = read_condition(spec.subset, columns, limits) if spec.subset and spec.subset.strip() else None
    roles = _roles(spec, columns)
    ways = tuple(_columns_of("cluster", text, columns) for text in spec.clusters) if spec.is_two_way else ()
    rows = RowSpec(subset, roles, ways, columns, variables)
    if ways and set(ways[0]) == set(ways[1]):
        raise SpecError("cluster names the same groups twice.", hint="Give them once.")
    if ways and rows.lags and not spec.panel:
        hint = "Set panel to the column that names each series."
        raise rows.lags[0].error("With two-way clusters, it is not clear which rows make a series.", hint)
    if "counts" in rows.roles and rows.lags:
        raise rows.lags[0].error(
            "lag() cannot be used with counts: the copies of a row have no order but the alphabet's."
        )
    return rows


def read_condition(text: str, columns: Columns, limits: Limits) -> Node:
    tree = parse_expression(text, limits)
    refuse_unknown_functions(tree)
    refuse_doubtful_columns(tree, columns)
    evaluate_condition(tree, without_rows(columns, limits))
    return tree


def _formula(spec: Spec, columns: Columns, limits: Limits) -> Formula:
    sides = [with_computed(side, but=FUNCTIONS) for side in parse_formula(spec.formula or "", limits)]
    parts = Parts.of(*sides, stratified=spec.model == "cox")
    others = [
        parts.terms,
        *parts.absorbed,
        *(parts.instrumenting or ()),
        *parts.random,
        *filter(None, [parts.group]),
    ]
    for call in calls(parts.terms, "strata") if spec.model == "cox" else ():
        raise call.error("strata() must be a term of its own.", "For a slope in each, write x:g + strata(g).")
    for tree in (parts.response, *others):
        refuse_unknown_functions(tree)
    for node in (node for tree in others for node in tree.walk() if isinstance(node, Call)):
        if node.function == "Surv":
            raise node.error("Surv() is only for the response, as in Surv(time, event) ~ x.")
        flags = (
            deparse(flag)
            for word, flag in zip(node.keywords, node.children, strict=True)
            if word == "ordered"
        )
        if node.function == "ordered" or not {"FALSE", "F"}.issuperset(flags):
            raise node.error("Ordered factors are not supported as terms.", "Use factor(), or poly().")
    for call in (call for side in sides[1:] for call in calls(side, "cbind")):
        raise call.error(
            "cbind() is only for the response, as in cbind(events, others) ~ x.", "Join terms with +."
        )
    return expand(parts, columns, limits, spec.model in WITH_BASELINE)


def without_rows(columns: Columns, limits: Limits) -> Scope:
    values = {
        name: Value(
            column.type, np.empty(0, np.int32 if column.type == "text" else np.float64), zone=column.zone
        )
        for name, column in columns.exact.items()
    }
    return Scope("check", columns, values, limits, np.arange(0))


def refuse_doubtful_columns(
    node: Node, columns: Columns, case_settled: bool = False, as_labels: bool = False
) -> None:
    if isinstance(node, Name) and (column := columns.named(node)):
        if column.problem:
            raise node.error(column.problem)
        if column.case_clash and not case_settled:
            hint = f"Write tolower({node.name}) if they are the same, or factor({node.name}) if they differ."
            raise node.error(_clash(column), hint)
        if column.number_clash and as_labels:
            raise node.error(_merged(column), f"If they are one, write factor(as.numeric({node.name})).")
    function = node.function if isinstance(node, Call) else None
    for place, child in enumerate(node.children):
        labels = isinstance(node, Combined) or (function in ("factor", "as.factor", "i") and not place)
        refuse_doubtful_columns(child, columns, function in SETTLE_CASE, labels)


def _merged(column: ColumnProfile) -> str:
    return (
        f"The column {column.name!r} holds {' and '.join(column.number_clash or ())}, which are one number "
        "but may be two labels. If they are two, upload the file with that column in the option 'text'."
    )


def _clash(column: ColumnProfile) -> str:
    codes = " and ".join(map(repr, column.case_clash or ()))
    return f"The column {column.name!r} has the codes {codes}, which differ only in case."


def _roles(spec: Spec, columns: Columns) -> dict[str, tuple[str, ...]]:
    named = {role: [name] for role in ROLES if (name := getattr(spec, role)) is not None}
    named |= {"cluster": spec.clusters} if spec.clusters else {}
    if "counts" in named and "order_by" in named:
        raise SpecError(
            "counts cannot be used with order_by: the copies of a row have no order but the alphabet's."
        )
    expression = {}
    if spec.propensity or spec.calibrate:
        named.pop("weights", None)
        expression = {"weights": (PROPENSITY if spec.propensity else CALIBRATED,)}
    elif spec.weights is not None and not columns.find(spec.weights) and _EXPRESSION.search(spec.weights):
        del named["weights"]
        expression = {} if spec.weights.strip() == "1" else {"weights": (spec.weights,)}
    return expression | {
        role: tuple(name for text in texts for name in _columns_of(role, text, columns))
        for role, texts in named.items()
    }


def _columns_of(role: str, text: str, columns: Columns) -> tuple[str, ...]:
    return tuple(column_for(role, name, columns).name for name in _parts(role, text, columns))


def with_cluster_list(spec: Spec, profile: Profile) -> Spec:
    """A flag or a form gives two-way clusters as text, with a comma that a column's name may have too."""
    text = spec.cluster
    if not isinstance(text, str) or "," not in text:
        return spec
    if all(map(Columns(profile).find, _parts("cluster", text, Columns(profile)))):
        return spec
    names = [name.strip(" \"'`") for name in text.strip("[] ").split(",")]
    return Spec.parse(spec.model_dump(exclude_unset=True) | {"cluster": names})


def _parts(role: str, text: str, columns: Columns) -> list[str]:
    if role not in GROUPINGS or "^" not in text or text in columns.exact:
        return [text]
    return [part.strip().strip("`") for part in text.split("^")]


def column_for(role: str, name: str, columns: Columns) -> ColumnProfile:
    column = columns.find(name)
    if column is None:
        raise SpecError(f"{role} must name a column. {columns.why_not(name)}")
    if column.problem:
        raise SpecError(column.problem)
    if role in ("weights", "counts", "population") and column.type != "number":
        raise SpecError(f"{role} needs a column of numbers, but {column.name!r} is of type {column.type}.")
    if column.number_clash and role in GROUPINGS:
        raise SpecError(_merged(column), hint="If they are one, spell them alike in the file.")
    if column.case_clash:
        raise SpecError(_clash(column), hint=f"For {role}, give each group one distinct code in the file.")
    return column


def _check_sizes(model: Model, values: dict[str, Value], limits: Limits) -> None:
    formula = model.formula
    response, tree = values[formula.response], formula.variables[formula.response]
    if response.kind == "matrix" and not (formula.counts_events or formula.has_times):
        raise tree.error("The response must be a single column, or cbind(events, others).")
    if model.is_ordinal:
        _refuse_unordered(model, tree, limits)
    elif response.coded and (count := _least_levels(model, tree)) > 2:
        hint = (
            f'To model one, write I({formula.response} == "..."). If they have an order, set model: ordinal.'
        )
        raise tree.error(f"The response {formula.response} is text with {count:,} levels.", hint)
    for label in (label for label in formula.absorbed if values[label].kind == "matrix"):
        raise formula.variables[label].error("An absorbed factor must be a single column.")
    for stage in (formula, formula.first_stage) if formula.instrumented else (formula,):
        _check_width(model, stage, values, limits)


def _refuse_unordered(model: Model, tree: Node, limits: Limits) -> None:
    """The alphabet would put high before low. Labels have an order only if the file or the formula gives
    it.
    """
    while isinstance(tree, Call) and tree.function in ("factor", "as.factor", "ordered", "I"):
        if any(word is None or word.startswith("le") for word in tree.keywords[1:]):
            return
        tree = tree.children[0]
    column = model.columns.named(tree) if isinstance(tree, Name) else None
    levels = (column and column.levels) or []
    # pandas and R sort a category's labels unless they are told an order.
    by_default = levels == sort_levels(levels) and not (
        levels and all(re.search(r"\d", level) for level in levels)
    )
    is_text = evaluate(tree, without_rows(model.columns, limits)).kind == "text"
    if is_text and by_default and not (column and column.codes):
        hint = (
            f'Give it, lowest first, as in factor({deparse(tree):.80}, levels = c("low", "medium", "high")).'
        )
        raise tree.error(f"The labels of {deparse(tree):.80} have no order but the alphabet's.", hint)


def _check_width(model: Model, formula: Formula, values: dict[str, Value], limits: Limits) -> None:
    factors = {
        label for label in formula.predictors if values[label].coded or values[label].kind == "boolean"
    }
    widths = {
        label: _least_levels(model, formula.variables[label]) if label in factors else width(values[label])
        for label in formula.predictors
    }
    lay_out(formula, widths, factors, limits)


def _least_levels(model: Model, tree: Node) -> int:
    """The levels that the profile promises. Under a subset, only the values can tell."""
    if isinstance(tree, Call) and tree.function in ("factor", "as.factor") and len(tree.children) == 1:
        tree = tree.children[0]
    column = model.columns.named(tree) if isinstance(tree, Name) and not model.subset else None
    return max(2, column.distinct or 0) if column else 2
