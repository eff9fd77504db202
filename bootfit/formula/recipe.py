"""The columns that a job computes: what each is made from, and the order in which they can be found."""

from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace
from typing import cast

from bootfit.contract.spec import Spec
from bootfit.errors import SpecError, near_or_all
from bootfit.formula.columns import Columns, ComputedProfile
from bootfit.formula.evaluate import evaluate, evaluate_entries, match_arguments, refuse_unknown_functions
from bootfit.formula.model import CALIBRATED, PROPENSITY, Model, read_rows, without_rows
from bootfit.formula.new_rows import Cell
from bootfit.formula.parse import parse_quantity
from bootfit.formula.reweighting import Reweighting, read_calibration, read_propensity
from bootfit.formula.signatures import COMPUTED, OF_MODELS, with_computed
from bootfit.formula.statistics import Statistic, check_elementwise
from bootfit.formula.tree import PICK, Call, Name, Node, calls
from bootfit.formula.values import numbers
from bootfit.settings import Limits
from bootfit.tables import Profile
from bootfit.tables.table import ColumnType

_LABELLING = ("factor", "as.factor", "relevel", "cut")
_REWEIGHTINGS = {CALIBRATED: read_calibration, PROPENSITY: read_propensity}


@dataclass(frozen=True)
class Prediction:
    model: str
    setting: Mapping[str, Cell]
    is_residual: bool


Step = Node | Statistic | Prediction | Reweighting
"""Row by row; a statistic of all the rows, or their ranks; from a model; or new weights."""


@dataclass(frozen=True)
class Recipe:
    steps: Mapping[str, Step] = field(default_factory=dict)
    """By the name of its column, each after all that it needs."""
    needs: Mapping[str, frozenset[str]] = field(default_factory=dict)
    """The columns that each reads."""
    varying: frozenset[str] = frozenset()
    """Those that change from one resample to the next."""
    unweighted: frozenset[str] = frozenset()
    """Those that the job's weights are made from, which cannot take them."""

    @property
    def statistics(self) -> dict[str, Statistic]:
        return {name: step for name, step in self.steps.items() if isinstance(step, Statistic)}

    @property
    def reweightings(self) -> dict[str, Reweighting]:
        return {name: step for name, step in self.steps.items() if isinstance(step, Reweighting)}

    @property
    def predicting_models(self) -> set[str]:
        return {step.model for step in self.steps.values() if isinstance(step, Prediction)}

    def in_table(self, names: Iterable[str]) -> frozenset[str]:
        """The table's own columns that those, and all the steps, need."""
        return frozenset(names).union(*self.needs.values()).difference(self.steps)

    def behind(self, names: Iterable[str]) -> list[Step]:
        """The steps that those columns are made from, their own among them."""
        wanted = set(names)
        for name in reversed(list(self.steps)):
            wanted |= self.needs[name] if name in wanted else set()
        return [step for name, step in self.steps.items() if name in wanted]

    def refuse_varying(self, names: Iterable[str], what: str) -> None:
        for name in sorted(self.varying.intersection(names)):
            cause = f"{name:.200} changes in each resample, so it cannot be {what}."
            raise SpecError(cause, hint="It may be in a model's terms, in weights or in a statistic.")


def with_columns(spec: Spec, profile: Profile, limits: Limits) -> Profile:
    """With those of the spec's `columns`, whose types follow from their expressions."""
    texts, table = spec.columns or {}, Columns(profile)
    for name in texts:
        if taken := table.find(name):
            raise SpecError(
                f"The table already has a column {taken.name!r:.80}.", hint="Choose another name."
            )
        if not name.strip() or "(" in name:
            raise SpecError(f"A column cannot be named {name!r:.80}.", hint="Give it a name with no bracket.")
    trees = {name: with_computed(parse_quantity(text, limits)) for name, text in texts.items()}

    def named(name: str) -> list[str]:
        return [node.name for node in trees[name].walk() if isinstance(node, Name) and node.name in trees]

    for name in _in_order(trees, named, limits):
        kind = _type_of(trees[name], Columns(profile), limits)
        added = ComputedProfile(name=name, type=kind, missing=0)
        profile = profile.model_copy(update={"columns": [*profile.columns, added]})
    return profile


def read_recipe(
    spec: Spec, wanted: Collection[str], models: Mapping[str, Model], columns: Columns, limits: Limits
) -> Recipe:
    """For the `wanted` columns. One that is not in the table or in `columns` is named by its expression."""
    steps: dict[str, Step] = {}
    needs: dict[str, frozenset[str]] = {}

    def computed(names: Iterable[str]) -> list[str]:
        texts = spec.columns or {}
        return sorted(name for name in names if name in (*texts, *_REWEIGHTINGS) or name not in columns.exact)

    def read(name: str) -> list[str]:
        if name not in steps:
            if name in _REWEIGHTINGS:
                steps[name] = _REWEIGHTINGS[name](spec, columns, limits)
            else:
                steps[name] = _step((spec.columns or {}).get(name, name), name, models, columns, limits)
            needs[name] = _needs(steps[name], models, columns)
        return computed(needs[name])

    if not computed(wanted):
        return _refuse_unused(spec, Recipe())
    weights = computed(read_rows(spec, {}, columns, limits).roles.get("weights", ()))
    unweighted = _in_order(weights, read, limits)

    specs = (spec, *spec.by_model().values())
    choosing = [
        computed(
            replace(
                rows, roles={role: names for role, names in rows.roles.items() if role != "weights"}
            ).needs
        )
        for rows in (read_rows(model_spec, {}, columns, limits) for model_spec in specs)
    ]
    first = _in_order((name for names in choosing for name in names), read, limits)

    def read_weighted(name: str) -> list[str]:
        return read(name) + (weights if isinstance(steps[name], Statistic) and name not in unweighted else [])

    order, varying = _in_order([*first, *computed(wanted)], read_weighted, limits), set[str]()
    limits.enforce("max_questions", len(order), f"The job computes {len(order):,} columns.")
    for name in order:
        if not isinstance(steps[name], Node) or varying & needs[name]:
            varying.add(name)
    recipe = Recipe({name: steps[name] for name in order}, needs, frozenset(varying), frozenset(unweighted))
    for name, step in recipe.steps.items():
        if (
            name in varying
            and name in columns.exact
            and columns.exact[name].type not in ("number", "boolean")
        ):
            cause = f"{name} changes in each resample, so it must be a number or a condition."
            raise SpecError(cause, hint="Write a column for each group, such as e > 0.2 & e <= 0.4.")
        if isinstance(step, Reweighting):
            recipe.refuse_varying(step.needs - {*step.earlier_weights}, "in propensity or calibrate")
        elif not isinstance(step, Prediction):
            check_rowwise(step.trees if isinstance(step, Statistic) else [step], recipe, columns)
    return _refuse_unused(spec, recipe)


def check_rowwise(trees: Collection[Node], recipe: Recipe, columns: Columns) -> None:
    """Refuse what cannot be evaluated on many resamples at once."""
    if any(column.name in recipe.varying for tree in trees for column in columns.within(tree)):
        for call in (call for tree in trees for name in (*_LABELLING, "lag") for call in calls(tree, name)):
            cause = f"{call.spelling}() cannot be used here, beside a column that changes in each resample."
            raise call.error(cause, "Write conditions, such as e > 0.2 & e <= 0.4.")


def _refuse_unused(spec: Spec, recipe: Recipe) -> Recipe:
    for name in (name for name in spec.columns or () if name not in recipe.steps):
        raise SpecError(f"Nothing uses the column {name!r:.80}.", hint="Use it in a formula or a statistic.")
    return recipe


def _in_order(names: Iterable[str], needs: Callable[[str], Iterable[str]], limits: Limits) -> list[str]:
    """Those and all that they need, each after its own needs."""
    done: dict[str, None] = {}

    def visit(name: str, path: list[str]) -> None:
        if name in path:
            circle = " uses ".join([*path[path.index(name) :], name])
            hint = 'If a model takes weights that are made from it, give it "weights": "1".'
            raise SpecError(f"The columns go in a circle: {circle:.300}.", hint=hint if "(" in circle else "")
        if name not in done:
            limits.enforce("max_formula_depth", len(path), "The columns are nested too deeply.")
            for needed in needs(name):
                visit(needed, [*path, name])
            done[name] = None

    for name in names:
        visit(name, [])
    return list(done)


def _type_of(tree: Node, columns: Columns, limits: Limits) -> ColumnType:
    for call in (*calls(tree, "lag"), *calls(tree, PICK)):
        raise call.error(
            "A column has a value for every row, from that row alone and from statistics.",
            "Write lag() in the formula. Pick rows afterwards, as in mean(rank(x)[g == 1]).",
        )
    check_elementwise(tree, columns)
    kind = evaluate(tree, without_rows(columns, limits)).kind
    return "text" if kind == "factor" else cast(ColumnType, kind)


def _step(text: str, name: str, models: Collection[str], columns: Columns, limits: Limits) -> Step:
    tree = parse_quantity(text, limits)
    if not (isinstance(tree, Call) and tree.function in COMPUTED):
        tree = with_computed(tree)
        if _type_of(tree, columns, limits) != "number" and name not in columns.exact:
            raise tree.error("Weights must be numbers.", "To keep some rows, use subset.")
        return tree
    if tree.function in OF_MODELS:
        return _prediction(tree, models, columns, limits)
    for call in calls(tree, "lag"):
        raise call.error(f"lag() cannot be inside {tree.spelling}() here.")
    if tree.function != "rank":
        return Statistic.read(tree, columns, limits)
    argument = with_computed(match_arguments(tree, ["x"])[0]["x"])
    _type_of(argument, columns, limits)
    numbers(evaluate(argument, without_rows(columns, limits)), tree, "rank()")
    return Statistic("rank", (argument,), ())


def _prediction(call: Call, models: Collection[str], columns: Columns, limits: Limits) -> Prediction:
    model, values = next(iter(call.children), None), call.children[1:]
    named = [name for name in models if name]
    if not (isinstance(model, Name) and model.name in named and call.keywords[0] is None):
        hint = near_or_all(getattr(model, "name", ""), named, "models") if named else "Name one in models."
        raise call.error(f"{call.spelling}() takes the name of one of the job's models.", hint)
    setting: dict[str, Cell] = {}
    for keyword, tree in zip(call.keywords[1:], values, strict=True):
        if call.function != "predict" or keyword is None or keyword in setting:
            raise tree.error("Only predict() takes more, and each column once.", "Write predict(m, x = 1).")
        refuse_unknown_functions(tree)
        value = evaluate_entries(tree, without_rows(columns, limits))
        if not value.constant or value.data.size != 1 or value.gaps().any():
            raise tree.error(f"predict() sets {keyword} to one value, the same in every row.")
        entry = value.data[0].item()
        setting[keyword] = (
            value.levels[entry] if value.coded else bool(entry) if value.kind == "boolean" else entry
        )
    return Prediction(model.name, setting, call.function == "residuals")


def _needs(step: Step, models: Mapping[str, Model], columns: Columns) -> frozenset[str]:
    if isinstance(step, Prediction):
        return models[step.model].needs
    if isinstance(step, Reweighting):
        return step.needs
    trees = step.trees if isinstance(step, Statistic) else [step]
    return frozenset(column.name for tree in trees for column in columns.within(tree))
