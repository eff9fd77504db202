"""Which jobs go by tiles. It rests on the spec and the table's profile alone."""

from collections.abc import Iterator

from bootfit.contract.spec import Spec
from bootfit.formula.statistics import has_fixed_breaks
from bootfit.formula.submission import Reading
from bootfit.formula.tree import Call, Node
from bootfit.settings import Limits
from bootfit.stats.job.offers import has_additive_errors, model_name
from bootfit.stats.job.repeats import LEARNING, methods_of, obstacle
from bootfit.stats.statistics.measures import MEASURES

_LONG = 10_000_000
_FIELDS = (
    "counts",
    "strata",
    "order_by",
    "panel",
    "population",
    "replicate_weights",
    "effects",
    "predict",
    "wild_weights",
)
_FACTORS = ("factor", "as.factor")
_METHODS = {"percentile", "basic", "normal", "bca", "jackknife", "stretched", "envelope"}


def goes_by_tiles(spec: Spec, reading: Reading) -> bool:
    return reading.rows.columns.profile.rows >= _LONG and not obstacle_to_tiles(spec, reading)


def refuse_too_long(spec: Spec, reading: Reading, limits: Limits) -> None:
    rows = reading.rows.columns.profile.rows
    if spec.scheme != "buckets":
        what = obstacle_to_tiles(spec, reading) or "any scheme but buckets"
        limits.enforce("max_held_rows", rows, f"A job with {what} must hold all its {rows:,} rows in memory.")


def obstacle_to_tiles(spec: Spec, reading: Reading) -> str | None:
    """What needs more of a bucket than the sums of its columns and of their products."""
    return next(_obstacles(spec, reading), None) or obstacle(spec, reading)


def _obstacles(spec: Spec, reading: Reading) -> Iterator[str]:
    for name, model_spec in spec.by_model().items():
        formula = reading.models[name].formula
        yield from ["a | in its formula"] * bool(formula.absorbed or formula.instrumented or formula.group)
        yield from [f"the {model_name(model_spec)} model"] * (not has_additive_errors(model_spec))
    yield from (field for field in _FIELDS if getattr(spec, field))
    yield from ["two-way clusters"] * spec.is_two_way
    yield from (f"the {method} method" for method in sorted(methods_of(spec) - _METHODS))
    for statistic in reading.questions.statistics.values():
        yield from [f"{statistic.function}()"] * (not MEASURES[statistic.measure].of_sums)
    steps = list(reading.recipe.steps.values())
    yield from ["a column that is made from other rows"] * any(not isinstance(step, Node) for step in steps)
    readers = (reading.rows, *reading.models.values())
    terms = {id(tree) for model in reading.models.values() for tree in model.variables.values()}
    for tree in (*(tree for reader in readers for tree in reader.trees), *steps):
        for node in tree.walk() if isinstance(tree, Node) else ():
            if isinstance(node, Call) and _learns(node, is_term=id(node) in terms):
                is_factor = node.function in _FACTORS
                yield f"{node.spelling}() {'that is not a plain term' if is_factor else 'as it is used here'}"


def _learns(call: Call, is_term: bool) -> bool:
    """A tile may lack a level. That does no harm to a plain factor that is a term, whose labels are kept."""
    if call.function in _FACTORS:
        return not ("levels" in call.keywords or (is_term and len(call.children) == 1))
    return call.function in (*LEARNING, "i") and not has_fixed_breaks(call)
