"""The closed list of functions. Nothing else can be called from a formula."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import reduce

import numpy as np

from bootfit.arrays import Floats
from bootfit.formula import arithmetic, bases, factors, indicators
from bootfit.formula.deparse import deparse
from bootfit.formula.events import as_event
from bootfit.formula.scope import Arguments
from bootfit.formula.values import KIND_NAMES, Kind, Value, derived, numbers, refuse_recycling
from bootfit.tables.collation import sort_levels


@dataclass(frozen=True)
class Function:
    """`signature` lists the parameters. `?` marks an optional one; those after `...` or `*` need a name."""

    signature: str
    compute: Callable[[Arguments], Value]


def _elementwise(compute: Callable[[Floats], Floats]) -> Function:
    return Function("x", lambda call: derived("number", compute(call.numbers()), call.given["x"]))


def _log(call: Arguments) -> Value:
    refuse_recycling(call.node, *call.given.values())
    x = call.numbers()
    result = arithmetic.logarithm(x, call.numbers("base")) if "base" in call.given else np.log(x)
    return derived("number", result, *call.given.values())


def _round(call: Arguments) -> Value:
    digits = min(call.whole("digits", 0, -300), 300)
    return derived("number", arithmetic.round_to(call.numbers(), digits), call.given["x"])


def _extreme(strict: np.ufunc, lenient: np.ufunc) -> Function:
    def compute(call: Arguments) -> Value:
        refuse_recycling(call.node, *call.rest)
        operands = [numbers(each, call.node, f"{call.node.spelling}()") for each in call.rest]
        return derived(
            "number", reduce(lenient if call.flag("na.rm", False) else strict, operands), *call.rest
        )

    return Function("... na.rm?", compute)


def _alike(call: Arguments, values: list[Value]) -> list[Value]:
    """The values as one kind, and as codes into the same levels if that is text."""
    kinds = {value.kind for value in values if not value.is_na}
    if kinds <= {"number", "boolean", "date"}:
        kind: Kind = "boolean" if kinds <= {"boolean"} else "number"
        return [replace(value, kind=kind) for value in values]
    if kinds != {"text"}:
        found = " and ".join(KIND_NAMES[kind] for kind in sorted(kinds))
        raise call.node.error(f"{call.node.spelling}() needs all numbers or all text, but was given {found}.")
    levels = tuple(sort_levels(list({level for value in values for level in value.levels})))
    texts = [factors.as_labels(value) for value in values]
    return [replace(text, kind="text", data=text.codes_in(levels), levels=levels) for text in texts]


def _combine(call: Arguments) -> Value:
    if not all(value.constant for value in call.rest):
        raise call.node.error("c() takes only constants, not columns.", "Put quotes round a label.")
    call.scope.bound_list(sum(value.data.size for value in call.rest), call.node)
    values = _alike(call, call.rest)
    return replace(values[0], data=np.concatenate([value.data for value in values]), undefined=None)


def _ifelse(call: Arguments) -> Value:
    test, chosen = call.given["test"], call.numbers("test") != 0
    if test.constant:
        raise call.wrong("test", "a condition on a column")
    refuse_recycling(call.node, *call.given.values())
    yes, no = _alike(call, [call.given["yes"], call.given["no"]])
    data = np.where(test.gaps(), -1 if yes.coded else np.nan, np.where(chosen, yes.data, no.data))
    missing = np.where(test.gaps(), test.missing(), np.where(chosen, yes.missing(), no.missing()))
    result = Value(yes.kind, data, yes.levels)
    return replace(result, undefined=result.gaps() & ~missing)


def _cbind(call: Arguments) -> Value:
    events, others = call.given["events"], call.given["others"]
    if events.constant or others.constant:
        raise call.wrong("events" if events.constant else "others", "a column, not a constant")
    counts = np.column_stack([call.numbers("events"), call.numbers("others")])
    counts[np.isnan(counts).any(axis=1)] = np.nan
    return derived("matrix", counts, events, others)


def _surv(call: Arguments) -> Value:
    """Its columns are the start, the stop and the event."""
    *times, event = (name for name in ("time", "time2", "event") if name in call.given)
    if not times or any(value.constant for value in call.given.values()):
        raise call.node.error("Surv() takes columns: a time and an event, or a start, a stop and an event.")
    if any(call.given[name].kind == "date" for name in times):
        raise call.node.error("Surv() takes the time that has passed, and not a date.", "Write end - start.")
    spans = [call.numbers(name) for name in times]
    starts = spans[0] if spans[1:] else np.full(len(spans[0]), -1.0)
    columns = np.column_stack([starts, spans[-1], as_event(call.given[event], call.trees[event]).data])
    columns[np.isnan(columns).any(axis=1)] = np.nan
    return derived("matrix", columns, *call.given.values())


def _is_na(call: Arguments) -> Value:
    return Value("boolean", call.column().gaps().astype(np.float64))


def _tolower(call: Arguments) -> Value:
    x = call.given["x"]
    if not x.coded:
        raise call.wrong("x", f"text, not {KIND_NAMES[x.kind]}")
    lowered = replace(x, kind="text", levels=tuple(level.lower() for level in x.levels), any_case=False)
    levels = tuple(sort_levels(list(set(lowered.levels))))
    return replace(lowered, data=lowered.codes_in(levels), levels=levels)


def _as_numeric(call: Arguments) -> Value:
    x = call.given["x"]
    if x.kind == "factor":
        return derived("number", np.where(x.gaps(), np.nan, x.data + 1.0), x)
    if x.kind == "text" and x.codes and x.codes.keys() >= set(x.levels):
        return derived("number", np.array([*map(x.codes.get, x.levels), np.nan])[x.data], x)
    if x.kind == "text":
        try:
            return derived("number", np.array([*x.levels, "nan"], dtype=np.float64)[x.data], x)
        except ValueError:
            hint = "For the positions of its levels, write as.numeric(factor(x))."
            raise call.failure("is given text that is not a number.", hint) from None
    return derived("number", x.data if x.kind == "date" else call.numbers(), x)


def _summary(compute: Callable[[Floats], float], keeps_dates: bool = True) -> Function:
    def summarise(call: Arguments) -> Value:
        call.measurements()
        kind: Kind = "date" if keeps_dates and call.column().kind == "date" else "number"
        if not call.flag("na.rm", False) and call.column().gaps().any():
            row = call.scope.rows[call.column().gaps().argmax()] + 1
            raise call.failure(f"is missing, as row {row} has no value.", "Add na.rm = TRUE.")
        return call.learn(lambda: Value.scalar(kind, np.nan if call.checking else compute(call.observed())))

    return Function("x * na.rm?", summarise)


def _sd(x: Floats) -> float:
    return float(np.sqrt(np.square(x - arithmetic.mean(x)).sum(dtype=np.longdouble) / (len(x) - 1)))


def _lag(call: Arguments) -> Value:
    if "k" in call.given and "n" in call.given:
        raise call.node.error("lag() takes k or n, not both.")
    x, steps = call.column(), call.whole("k", call.whole("n", 1, 0), 0)
    if call.scope.earlier_rows:
        earlier = call.scope.earlier_rows(steps)
        x = x.take(earlier)
        x.data[earlier < 0] = -1 if x.coded else np.nan
        if x.undefined is not None:
            x.undefined[earlier < 0] = False
    call.scope.lags[deparse(call.node)] = x
    return x


SUMMARIES = {
    "mean": _summary(arithmetic.mean),
    "sd": _summary(_sd, keeps_dates=False),
    "median": _summary(lambda x: float(np.median(x))),
}
FUNCTIONS = {
    "I": Function("x", lambda call: call.given["x"]),
    "c": Function("...", _combine),
    "cbind": Function("events others", _cbind),
    "Surv": Function("time time2? event?", _surv),
    "ordered": Function("x levels? labels?", factors.factor),
    "log": Function("x base?", _log),
    "log2": _elementwise(np.log2),
    "log10": _elementwise(np.log10),
    "log1p": _elementwise(np.log1p),
    "exp": _elementwise(np.exp),
    "sqrt": _elementwise(np.sqrt),
    "abs": _elementwise(np.abs),
    "sin": _elementwise(np.sin),
    "cos": _elementwise(np.cos),
    "floor": _elementwise(np.floor),
    "ceiling": _elementwise(np.ceil),
    "round": Function("x digits?", _round),
    "pmin": _extreme(np.minimum, np.fmin),
    "pmax": _extreme(np.maximum, np.fmax),
    "ifelse": Function("test yes no", _ifelse),
    "is.na": Function("x", _is_na),
    "tolower": Function("x", _tolower),
    "as.numeric": Function("x", _as_numeric),
    "factor": Function("x levels? labels? * ordered?", factors.factor),
    "as.factor": Function("x", factors.factor),
    "i": Function("x var? ref?", indicators.indicators),
    "relevel": Function("x ref", factors.relevel),
    "cut": Function("x breaks labels? include.lowest? right? dig.lab?", factors.cut),
    "poly": Function("x degree? * raw?", bases.poly),
    "scale": Function("x center? scale?", bases.scale),
    "ns": Function("x df? knots? intercept? Boundary.knots?", bases.ns),
    "bs": Function("x df? knots? degree? intercept? Boundary.knots?", bases.bs),
    "offset": Function(
        "object", lambda call: derived("number", call.numbers("object"), call.given["object"])
    ),
    "lag": Function("x k? * n?", _lag),
    **SUMMARIES,
}
