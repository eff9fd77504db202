"""What is said of a result in sentences: what was fitted and how, what is left out, and the notes."""

import re
from collections.abc import Iterator, Sequence

from bootfit.contract.results import (
    Bounds,
    Note,
    Result,
)
from bootfit.contract.spec import IntervalName, Spec
from bootfit.presentation import answer
from bootfit.presentation.answer import Row
from bootfit.presentation.wording import (
    absorbed,
    absorbed_as,
    counted,
    figures,
    listed,
    share,
)

_MODELS = {"cox": "Cox", "poisson": "Poisson", "negative_binomial": "negative binomial"}
_METHODS: dict[IntervalName, str] = {
    "percentile": "the replicates' percentiles",
    "basic": "the basic bootstrap",
    "normal": "the normal curve and the replicates' SD",
    "bca": "percentiles corrected for bias and skew (BCa)",
    "studentized": "the studentized bootstrap",
    "calibrated": "percentiles calibrated by a double bootstrap",
    "inverted": "the inverted wild bootstrap test",
    "jackknife": "the jackknife",
    "envelope": "a widened jackknife or bootstrap (envelope)",
    "profile": "the profile likelihood",
    "saddlepoint": "the likelihood, corrected for small samples (saddlepoint)",
    "grid": "the grid bootstrap",
    "order": "the order of the values",
    "anderson_rubin": "a test that allows for weak instruments (Anderson–Rubin)",
    "conditional": "a test that allows for weak instruments (conditional)",
    "dithered": "percentiles widened for ties (dithered)",
    "stretched": "percentiles stretched for small samples",
    "t": "the t distribution and the replicates' SD",
    "placebo": "placebo contrasts on the untreated units",
}
_MOST_EXCEPTIONS = 3
_FIGURE = re.compile(r"(?<=[\s(])-?\d[\d,.]*(e[-+]\d+)?")
_IN_MODEL = re.compile(r"In the model ([\w.]+): ")


def title(spec: Spec) -> str:
    """What kind of job it is, for a heading."""
    models = spec.by_model().values()
    if not models:
        return "Statistics"
    # `linear` also covers mixed and instrumented models, so it is not named.
    kinds = {own.model for own in models}
    kind = kinds.pop() if len(kinds) == 1 else "linear"
    what = "regression" if kind == "linear" else f"{_MODELS.get(kind, kind)} regression"
    what += "s" * (len(models) > 1) + f": {spec.kind}" * (spec.kind != "bootstrap")
    return what[0].upper() + what[1:]


def headline(result: Result, spec: Spec) -> str:
    """What was fitted, to which rows, and where the intervals come from."""
    sentences = [_fitted(result, spec), _sample(result, spec)]
    sentences += [figures(result.fit, spec)] if result.fit else []
    sentences += [f"{absorbed_as(result)}: {absorbed(result)}"] if result.absorbed else []
    sentences.append(_method(answer.asked(result, spec)))
    return " ".join(f"{sentence}." for sentence in sentences if sentence)


def _fitted(result: Result, spec: Spec) -> str:
    if spec.formula is None:
        return ""
    if result.models:
        quantiles = [f"{own.quantile:g}" for own in spec.by_model().values()]
        return f"Quantile model {spec.formula} at {listed(quantiles)}"
    kind = result.vocabulary.model
    return f"{kind[0].upper()}{kind[1:]} model {spec.formula}"


def _sample(result: Result, spec: Spec) -> str:
    rows = f"{result.rows.used:,} rows"
    rows += f" ({result.rows.dropped:,} dropped)" if result.rows.dropped else ""
    rows += f" where {spec.subset}" if spec.subset else ""
    if spec.is_two_way:
        rows += f", clustered by {' and by '.join(spec.clusters)}"
    elif spec.cluster:
        rows += f" in {counted(result.units, 'cluster') if result.units else 'clusters'} of {spec.cluster}"
    parts = [rows]
    parts += [f"in strata of {spec.strata}"] if spec.strata else []
    parts += [f"weighted by {spec.weights}"] if spec.weights else []
    parts += [f"raked to the totals of {listed(list(spec.calibrate))}"] if spec.calibrate else []
    parts += [f"with propensity weights from {spec.propensity.formula}"] if spec.propensity else []
    scheme = f"{spec.scheme} " if spec.scheme not in (None, "pairs", "rescaled") else ""
    replicates = "replicate weights" if spec.replicate_weights else f"{scheme}replicates"
    return ", ".join([*parts, f"{result.replicates:,} {replicates}"])


def _method(rows: Sequence[Row]) -> str:
    used: dict[IntervalName, list[str]] = {}
    for row in rows:
        if _has_limits(row.term.intervals[row.term.recommended]):
            used.setdefault(row.term.recommended, []).append(row.name)
    if not used:
        return ""
    usual, *rarer = sorted(used, key=lambda name: -len(used[name]))
    if (count := sum(len(used[name]) for name in rarer)) > _MOST_EXCEPTIONS:
        others = " or ".join(_METHODS[name] for name in rarer)
        return f"Intervals are from {_METHODS[usual]}; for {count:,} rows, from {others} (see the details)"
    exceptions = "".join(f"; for {listed(used[name])}, from {_METHODS[name]}" for name in rarer)
    return f"Intervals are from {_METHODS[usual]}{exceptions}"


def seed(spec: Spec) -> str:
    """A sentence to append, if anything was drawn."""
    return "" if spec.replicate_weights else f" Seed {spec.seed}."


def remarks(result: Result, spec: Spec) -> list[str]:
    """Lines for under the tables."""
    rows = answer.asked(result, spec)
    lines = [*_definitions(rows, spec), *_disagreements(rows)]
    if any(row.family is not None for row in rows):
        lines.append(
            f"Together: all of a family's intervals hold at once, with {share(spec.level)} confidence."
        )
    return lines


def _definitions(rows: Sequence[Row], spec: Spec) -> Iterator[str]:
    derived = [row for row in rows if row.section == "derived"]
    for name, definition in (spec.derived or {}).items():
        own = [row for row in derived if re.match(rf"{re.escape(name)}($|[,:$\[])", row.term.term)]
        if own:
            label = own[0].label if own[0].term.term == name else name
            yield f"{label} = {definition}"


def _disagreements(rows: Sequence[Row]) -> Iterator[str]:
    alike: dict[tuple[bool, str], list[Row]] = {}
    for row in rows:
        term = row.term
        recommended, percentile = term.intervals[term.recommended], term.intervals["percentile"]
        if term.p_value is None or term.against is None or term.term.endswith("(Intercept)"):
            continue
        if _has_limits(recommended) and _has_limits(percentile):
            allowed = _holds(recommended, term.against)
            if allowed != _holds(percentile, term.against):
                alike.setdefault((allowed, term.recommended), []).append(row)
    for (allowed, _), found in alike.items():
        one, other = ("percentile", "recommended") if allowed else ("recommended", "percentile")
        reasons = list(dict.fromkeys(re.sub(r" \(.*?\)", "", row.term.reason) for row in found))
        reason = found[0].term.reason if len(found) == 1 else " ".join(reasons)
        yield (
            f'For {listed([row.name for row in found])}, the {one} interval rules out "no effect" '
            f"and the {other} one does not. Go by the recommended one. {reason}"
        )


def _has_limits(bounds: Bounds) -> bool:
    return bounds.lower is not None or bounds.upper is not None


def _holds(bounds: Bounds, value: float) -> bool:
    return (bounds.lower is None or bounds.lower <= value) and (bounds.upper is None or value <= bounds.upper)


def not_shown(result: Result, spec: Spec) -> str:
    """With no full stop, so that each view can add its way to them."""
    if not (rows := answer.others(result, spec)):
        return ""
    what = counted(len(rows), "coefficient" if all(row.section == "terms" for row in rows) else "row")
    if count := len(list(messages(other_notes(result, spec)))):
        return f"{what} and {counted(count, 'note')} are not shown"
    return f"{what} {'is' if len(rows) == 1 else 'are'} not shown"


def notes(result: Result, spec: Spec) -> list[Note]:
    """Those on the whole job, or on a row that is shown."""
    hidden = _hidden_names(result, spec)
    return [note for note in result.notes if not _is_hidden(note, hidden)]


def other_notes(result: Result, spec: Spec) -> list[Note]:
    hidden = _hidden_names(result, spec)
    return [note for note in result.notes if _is_hidden(note, hidden)]


def _is_hidden(note: Note, hidden: set[str]) -> bool:
    return bool(note.rows) and hidden.issuperset(note.rows)


def _hidden_names(result: Result, spec: Spec) -> set[str]:
    hidden = {row.term.term for row in answer.others(result, spec)}
    hidden -= {row.term.term for row in answer.asked(result, spec)}
    return hidden - {shift.term for shift in (result.comparison.shifts if result.comparison else ())}


def messages(notes: Sequence[Note]) -> Iterator[str]:
    """A note that several rows or models share is spelt out for the first, and the rest are named."""
    alike: dict[tuple[str, str], list[Note]] = {}
    for note in notes:
        alike.setdefault((note.code, _pattern(note)), []).append(note)
    for first, *rest in alike.values():
        names = list(dict.fromkeys(name for name in map(_subject, rest) if name != _subject(first)))
        same = [note for note in rest if _subject(note) == _subject(first) and note.message != first.message]
        are_equal = all(_unnamed(note) == _unnamed(first) for note in rest)
        too = f" {'The' if are_equal else 'Much the'} same goes for {listed(names)}."
        yield first.message + too * bool(names)
        yield from dict.fromkeys(note.message for note in same)


def _subject(note: Note) -> str:
    model = _IN_MODEL.match(note.message)
    return note.term or (f"the model {model[1]}" if model else "")


def _pattern(note: Note) -> str:
    """Its message without what differs from row to row: the name and the figures."""
    return _FIGURE.sub("", _unnamed(note)) if _subject(note) else note.message


def _unnamed(note: Note) -> str:
    text = note.message
    if model := _IN_MODEL.match(text):
        text = text[model.end() :].replace(f"{model[1]}$", "")
    for name in filter(None, (note.term, (note.term or "").partition("$")[2])):
        text = re.sub(rf"(?<!\w){re.escape(name)}(?!\w)", "", text)
    return text
