"""The sentences under a paper's table."""

from collections import Counter
from collections.abc import Iterator, Sequence

from bootfit.contract.results import ModelSummary, Result
from bootfit.contract.spec import Spec
from bootfit.presentation import display
from bootfit.presentation.answer import RATIOS, Row
from bootfit.presentation.digits import MISSING

_METHODS = {"anderson_rubin": "Anderson-Rubin", "bca": "BCa", "conditional": "conditional likelihood ratio"}
_DESIGN = {
    "strata": "within strata of",
    "counts": "counted by",
    "population": "with the finite population correction from",
    "order_by": "in order of",
}


def sentences(rows: Sequence[Row], result: Result, spec: Spec, *, with_sds: bool) -> Iterator[str]:
    yield from _uncertainty(rows, result, spec, with_sds)
    yield from _families(rows, result, spec)
    yield _resampling(result, spec)
    yield from _tests(result)
    yield from _learnt_weights(result, spec)
    yield from _adoption(result)
    yield from _scales(rows, result)
    yield from _definitions(rows, result, spec)
    yield from (note.message for note in result.notes if note.code == "rows_skipped")
    if any(note.code == "weak_instruments" for note in result.notes):
        yield "The instruments are weak."
    intervals = (row.term.intervals[row.term.recommended] for row in rows)
    if any(None in (interval.lower, interval.upper) for interval in intervals):
        yield f"A {MISSING} is a number that the data cannot give."


def _uncertainty(rows: Sequence[Row], result: Result, spec: Spec, with_sds: bool) -> Iterator[str]:
    if with_sds:
        yield "In parentheses, standard errors: the SDs of the replicates."
        if robust := [row.name for row in rows if row.term.sd_type]:
            yield f"For {', '.join(robust)}, the SD is from their interquartile range."
        rows = [row for row in rows if row.ratio]
    methods = dict.fromkeys(row.term.recommended for row in rows if row.term.estimate is not None)
    names = ", ".join(_METHODS.get(method, method) for method in methods)
    if names and result.validation:
        names += ", except for the scores"
    named = f" ({names})" if names else ""
    if methods or result.validation:
        yield f"In brackets, {display.share(spec.level)} intervals{named}."


def _families(rows: Sequence[Row], result: Result, spec: Spec) -> Iterator[str]:
    shown = Counter(row.family for row in rows if row.family is not None)
    if not (spec.simultaneous and shown):
        return
    yield f"In braces, simultaneous {display.share(spec.level)} intervals."
    sizes = Counter(term.simultaneous.family for term in result.quantities() if term.simultaneous)
    for family in sorted(filter(None, shown)):
        hidden = sizes[family] - shown[family]
        rest = f", {hidden:,} not shown" if hidden else ""
        yield f"Those marked #{family} hold together (a family of {sizes[family]:,}{rest})."


def _resampling(result: Result, spec: Spec) -> str:
    if supplied := spec.replicate_weights:
        parts = [f"{result.replicates:,} replicate weights ({display.replication(supplied)})"]
    else:
        parts = [f"{result.replicates:,} {spec.scheme} bootstrap replicates"]
    if spec.cluster:
        fewer = " in the fewer" if spec.is_two_way else ""
        count = f" ({result.units:,} clusters{fewer})" if result.units else ""
        parts.append(f"clustered by {' and '.join(spec.clusters)}{count}")
    parts += [f"{words} {getattr(spec, field)}" for field, words in _DESIGN.items() if getattr(spec, field)]
    return f"{', '.join(parts)}."


def _tests(result: Result) -> Iterator[str]:
    methods = [test.method for test in result.tests or ()]
    if result.comparison:
        methods.append(result.comparison.method)
    names = [_METHODS.get(method, method) for method in methods]
    if len(set(names)) == 1:
        yield f"Method of testing: {names[0]}."
    elif names:
        yield f"Methods of the tests, in order: {', '.join(names)}."


def _learnt_weights(result: Result, spec: Spec) -> Iterator[str]:
    if spec.calibrate:
        yield f"Weights are raked to the totals of {', '.join(spec.calibrate)} in each replicate."
    if spec.propensity:
        target = display.TARGETS[spec.propensity.target]
        yield f"Propensity weights for {target} are refitted in each replicate."
    if display.adds_mean_residuals(result):
        yield "The treatment's effects add each arm's weighted mean residual."


def _adoption(result: Result) -> Iterator[str]:
    if result.staggering:
        yield "Staggered adoption is by imputation (Borusyak, Jaravel and Spiess 2024; Gardner 2022)."
    for prefix, staggering in (result.staggering or {}).items():
        if (test := staggering.earlier_periods) and test.p_value is not None:
            where = f" in {prefix.partition('$')[0]}" if "$" in prefix else ""
            yield f"The joint test of the earlier periods{where} has {display.stated_p(test)}."


def _scales(rows: Sequence[Row], result: Result) -> Iterator[str]:
    if any(row.section == "terms" for row in rows):
        for words in dict.fromkeys(model.vocabulary for model in _fitted(result)):
            if words.linear_predictor:
                yield f"The {words.model} model's coefficients are on {words.linear_predictor}."
    scales = dict.fromkeys(display.predicted_scale(row, result) for row in result.predictions or ())
    if scales.keys() - {"mean"}:
        yield f"A prediction is the row's {' or '.join(scales)}."
    if scales.keys() & RATIOS.values():
        yield "Such a ratio is to a row with each term at its mean, or at 0 if it is 0 or 1."


def _definitions(rows: Sequence[Row], result: Result, spec: Spec) -> Iterator[str]:
    """What the rows alone do not tell: a derived quantity's meaning, hidden terms and instruments."""
    labels = {row.term.term: row.label for row in rows if row.section == "derived"}
    for name, definition in (spec.derived or {}).items():
        if name in labels or (labels and name not in {term.term for term in result.derived or ()}):
            yield f"{labels.get(name, name)} = {definition}."
    if result.shown or any(model.first_stage for model in _fitted(result)):
        for name, own in spec.by_formula().items():
            yield f"The formula{f' of {name}' if name else ''} is {own.formula}."


def _fitted(result: Result) -> Sequence[Result | ModelSummary]:
    return list(result.models.values()) if result.models else [result]
