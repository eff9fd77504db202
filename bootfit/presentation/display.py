"""A result as titled tables of text, which the terminal, a notebook and the pages all show."""

import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace

from bootfit.contract.resources import Anytime, Dataset, Estimate
from bootfit.contract.results import (
    Balance,
    Bounds,
    Comparison,
    Description,
    FitStatistics,
    ModelSummary,
    Note,
    Prediction,
    Result,
    Selection,
    Shift,
    Staggering,
    Term,
    TestResult,
    Validation,
)
from bootfit.contract.spec import PropensityTarget, ReplicateWeights, Spec

MISSING = "–"
PLOT_TITLES = {
    "adoption": "The effect by time since the start",
    "inclusion": "How often each term is chosen",
    "calibration": "Calibration",
    "intervals": "Estimates and intervals",
    "survival": "Survival curves",
    "balance": "Balance before and after weighting",
    "overlap": "Overlap of the propensities",
    "quantiles": "Coefficients across the quantiles",
    "distributions": "Bootstrap distributions",
    "levels": "A term's levels",
    "lines": "Fitted lines",
    "residuals": "Residuals",
    "predicted": "Fitted against actual",
    "added-variable": "Each term's own effect",
    "pairs": "The variables in pairs",
}
RATIOS = {"odds_ratio": "odds ratio", "rate_ratio": "rate ratio", "hazard_ratio": "hazard ratio"}
TARGETS: dict[PropensityTarget, str] = {
    "all": "all the rows",
    "treated": "the treated",
    "overlap": "the rows where the arms overlap",
}
_REPLICATIONS = {
    "bootstrap": "bootstrap",
    "jk1": "jackknife",
    "brr": "balanced repeated replication",
    "fay": "Fay's method",
    "sdr": "successive differences",
}
_SCORES = {
    "rmse": "RMSE",
    "r_squared": "R²",
    "auc": "AUC",
    "brier": "Brier score",
    "deviance": "mean deviance",
    "calibration_slope": "calibration slope",
}
_CRITERIA = {"aic": "AIC", "bic": "BIC", "adj_r_squared": "adjusted R²", "sigma": "σ"}
_CONDITIONED_ON = {"Cox": "Strata", "conditional logistic": "Sets"}
_NOTES_ALIKE = 3
_SMALLEST_P = 1e-16


@dataclass(frozen=True)
class Sheet:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: Sequence[int] = (0,)
    """The columns that hold words rather than numbers."""


def plot_title(name: str, model: str | None) -> str:
    return f"{PLOT_TITLES[name]}: {model}" if model else PLOT_TITLES[name]


def plain(text: str) -> str:
    """A control character in a user's name is shown, not obeyed."""
    return re.sub(r"[\x00-\x1f\x7f-\x9f]", lambda found: repr(found[0])[1:-1], text)


def inert(cell: str) -> str:
    """A spreadsheet would run a cell that starts like a formula; after an apostrophe it is text."""
    return f"'{cell}" if cell.lstrip(" ").startswith(("=", "+", "-", "@", "\t", "\r")) else cell


def number(value: float | str | None, digits: int = 5) -> str:
    if value is None or isinstance(value, str):
        return value or MISSING
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:,.{digits}g}"


def p_value(value: float | None, is_bound: bool = False) -> str:
    """Never 0: what the draws or the arithmetic cannot resolve is shown as a bound."""
    if value is not None and value < _SMALLEST_P:
        return f"< {_SMALLEST_P:g}"
    return "≤ " * is_bound + number(value, 2)


def stated_p(test: TestResult) -> str:
    shown = p_value(test.p_value, test.p_value_is_bound)
    return f"p {shown}" if shown.startswith(("<", "≤")) else f"p = {shown}"


def cell(value: float | bool | str | None) -> str:
    """A value of the user's own, in full."""
    if isinstance(value, bool):
        return str(value).upper()
    return f"{value:.15g}" if isinstance(value, float) else MISSING if value is None else str(value)


def new_row(row: Mapping[str, float | bool | str | None]) -> str:
    return ", ".join(f"{name} = {cell(value)}" for name, value in row.items())


def predicted(result: Result, spec: Spec) -> Iterator[tuple[Prediction, str]]:
    """Each prediction with its new row. In an older result they have no numbers, and come in turn."""
    rows = spec.predict or ()
    for place, each in enumerate(result.predictions or ()):
        yield each, new_row(rows[each.row - 1 if each.row else place % len(rows)])


def with_level(row: str, prediction: Prediction) -> str:
    return row if prediction.level is None else f"{row}; level {prediction.level}"


def model_of(row: Term, result: Result) -> str | None:
    name, dollar, _ = row.term.partition("$")
    return name if dollar and name in (result.models or ()) else None


def predicted_scale(row: Prediction, result: Result) -> str:
    model = (result.models or {}).get(model_of(row, result) or "", result)
    return "survival" if row.time is not None else model.vocabulary.mean or "mean"


def ratio_name(field: str, result: Result) -> str:
    """A model may have its own name for a ratio of means."""
    return (field == "rate_ratio" and result.vocabulary.ratio) or RATIOS[field]


def share(value: float) -> str:
    return f"{100 * value:.4g}%"


def span(bounds: Bounds | Estimate | Anytime, digits: int = 5) -> str:
    if bounds.lower is None and bounds.upper is None:
        return MISSING
    return f"{number(bounds.lower, digits)} to {number(bounds.upper, digits)}"


def source(dataset: Dataset | None) -> str:
    """A dataset as its user knows it."""
    if dataset is None:
        return "a deleted dataset"
    return f"{dataset.name}, version {dataset.version}" if dataset.name else dataset.filename or dataset.id


def reading(dataset: Dataset) -> str:
    """How a dataset was read."""
    options = dataset.options.model_dump(exclude_none=True, exclude={"encoding"}) if dataset.options else {}
    parts = [
        f"{name}: {', '.join(value) if isinstance(value, list) else value}" for name, value in options.items()
    ]
    parts += [f"encoding: {dataset.encoding}"] if dataset.encoding else []
    return f"Read with {'; '.join(parts)}." if parts else ""


def replication(weights: ReplicateWeights) -> str:
    """Which columns they are, and how they were made."""
    columns = weights.columns
    if isinstance(columns, list):
        columns = ", ".join(columns if len(columns) <= 3 else [*columns[:2], "…", columns[-1]])
    figures = {"rho": weights.rho, "scale": weights.scale, "df": weights.df}
    how = [_REPLICATIONS[weights.type]] if weights.type else []
    how += [f"{name} = {cell(value)}" for name, value in figures.items() if value is not None]
    return f"{columns}; {', '.join(how)}"


def adds_mean_residuals(result: Result) -> bool:
    """Whether an effect is that of the propensity's own treatment, on the response's mean."""
    treatment = result.balance and result.balance.treatment.strip("`")
    of_means = (row for row in result.effects or () if row.level is None and row.time is None)
    return any(row.of.strip("`") == treatment for row in of_means)


def seed(spec: Spec) -> str:
    """A sentence to append, if anything was drawn."""
    return "" if spec.replicate_weights else f" Seed {spec.seed}."


def headline(result: Result, spec: Spec) -> str:
    dropped = f" ({result.rows.dropped:,} dropped)" if result.rows.dropped else ""
    figures = f" {_figures(result.fit)}." if result.fit else ""
    effects = f" {absorbed_as(result)}: {absorbed(result)}." if result.absorbed else ""
    replicates = "replicate weights" if spec.replicate_weights else "replicates"
    return f"{result.rows.used:,} rows{dropped}, {result.replicates:,} {replicates}.{figures}{effects}"


def _figures(fit: FitStatistics) -> str:
    figures: dict[str, float | None] = {"Events": fit.events, "Groups": fit.groups}
    figures |= {"Quantile": fit.quantile, "check loss": fit.check_loss, "pseudo-R²": fit.pseudo_r_squared}
    figures |= {"R²": fit.r_squared, "σ": fit.sigma, "Deviance": fit.deviance, "θ": fit.theta, "AIC": fit.aic}
    return ", ".join(f"{name} {number(value, 4)}" for name, value in figures.items() if value is not None)


def absorbed_as(model: Result | ModelSummary) -> str:
    """What the model calls the factors in `absorbed`."""
    return _CONDITIONED_ON.get(model.vocabulary.model, "Absorbed")


def absorbed(result: Result | ModelSummary) -> str:
    factors = (result.absorbed or {}).items()
    return ", ".join(f"{name} ({levels:,} level{'s' * (levels > 1)})" for name, levels in factors)


def messages(notes: Sequence[Note]) -> Iterator[str]:
    """A note that many terms share is spelt out for the first few, and the rest are named."""
    for code in dict.fromkeys(note.code for note in notes):
        alike = [note for note in notes if note.code == code]
        rest = [note.term for note in alike[_NOTES_ALIKE:] if note.term]
        yield from (note.message for at, note in enumerate(alike) if at < _NOTES_ALIKE or not note.term)
        if rest:
            yield (
                f"The same goes for {', '.join(rest[:10])}"
                + f" and {len(rest) - 10:,} more" * (len(rest) > 10)
                + "."
            )


def by_time_since(result: Result, prefix: str) -> dict[int, Term]:
    """The rows of one staggered treatment in order of time, with the earlier periods below 0."""
    start = f"{prefix}$since::"
    rows = (row for row in result.section("adoption") if row.term.startswith(start))
    return dict(sorted((int(row.term.removeprefix(start)), row) for row in rows))


def sheets(result: Result, spec: Spec) -> Iterator[Sheet]:
    """What the job was asked for."""
    return map(_without_empty_percentile, _sheets(result, spec))


def _without_empty_percentile(sheet: Sheet) -> Sheet:
    """Most kinds of replicate weights have no percentiles."""
    if "percentile" not in sheet.headings:
        return sheet
    at = sheet.headings.index("percentile")
    if any(row[at] != MISSING for row in sheet.rows):
        return sheet
    headings, *rows = ([*row[:at], *row[at + 1 :]] for row in (sheet.headings, *sheet.rows))
    return replace(sheet, headings=headings, rows=rows)


def _sheets(result: Result, spec: Spec) -> Iterator[Sheet]:
    interval = f"{100 * spec.level:g}% interval"
    for prefix, staggering in (result.staggering or {}).items():
        yield from _adoption(result, prefix, staggering, interval)
    if result.selection:
        yield from _selection(result.selection, _CRITERIA[spec.criterion or "aic"])
    if result.validation:
        yield _validation(result.validation, spec.holdout, interval)
    if result.standardized:
        yield _quantities("Standardized coefficients", result.standardized, interval)
    if result.effects:
        yield _quantities("Average effects", result.effects, interval)
    if result.terms:
        yield _quantities("Coefficients", result.terms, interval)
    if result.components:
        yield _quantities("Variance components", result.components, interval)
    fitted: list[Result | ModelSummary] = [result, *(result.models or {}).values()]
    if stages := [row for each in fitted for row in each.first_stage or ()]:
        strengths = [(each.term, number(each.statistic, 4)) for each in stages]
        yield Sheet("First stage", ("instrumented term", "robust F"), strengths)
    for field in RATIOS:
        if ratios := [(term.term, ratio) for term in result.terms if (ratio := getattr(term, field))]:
            rows = [(term, number(ratio.estimate), span(ratio)) for term, ratio in ratios]
            own = ratio_name(field, result)
            yield Sheet(own.replace("ratio", "ratios").capitalize(), ("term", own, interval), rows)
    if result.derived:
        yield _quantities("Derived quantities", result.derived, interval)
    if result.predictions:
        yield _predictions(result, spec, interval)
    if spec.simultaneous:
        yield from _bands(result, interval)
    others = result.quantities()[len(result.section("adoption")) :]
    yield from _together("Intervals that hold together", others, interval)
    if result.tests:
        tested = [_test(each) for each in result.tests]
        yield Sheet("Tests", ("hypothesis", "alternative", "method", "statistic", "p"), tested, (0, 1, 2))
    if result.comparison:
        yield from _comparison(result.comparison, interval, result.vocabulary.comparison, spec.compare)
    if result.balance:
        yield from _balance(result.balance)
    if result.models:
        fits = [
            (
                name,
                each.vocabulary.model,
                f"{each.rows.used:,}",
                _figures(each.fit)
                + (f"; {absorbed_as(each).lower()} {absorbed(each)}" if each.absorbed else ""),
            )
            for name, each in result.models.items()
        ]
        yield Sheet("Models", ("name", "model", "rows", "fit"), fits, (0, 1, 3))


def details(result: Result, spec: Spec) -> Iterator[Sheet]:
    """What every job has besides."""
    if not spec.simultaneous:
        yield from _bands(result, f"{share(spec.level)} interval")
    yield from map(_without_empty_percentile, _details(result))


def _details(result: Result) -> Iterator[Sheet]:
    shown = result.quantities()
    names = list(dict.fromkeys(name for term in shown for name in term.intervals))
    rows = [
        (term.term, *(span(term.intervals[name]) if name in term.intervals else "" for name in names),
         span(Bounds(lower=term.classical.lower, upper=term.classical.upper)), number(term.effective_df, 3))
        for term in shown
    ]  # fmt: skip
    yield Sheet("All intervals", ("term", *names, "classical", "effective df"), rows)
    reasons = [(term.term, term.recommended, term.reason) for term in shown]
    yield Sheet("Why each interval is recommended", ("term", "method", "reason"), reasons, (0, 1, 2))
    if shifts := result.comparison and result.comparison.shifts:
        names = list(dict.fromkeys(name for each in shifts for name in each.intervals))
        moved = [
            (each.term, *(span(each.intervals[name]) if name in each.intervals else "" for name in names))
            for each in shifts
        ]
        yield Sheet("All intervals of the shifts", ("term", *names), moved)
    yield from _diagnostics(result, "")
    for name, model in (result.models or {}).items():
        yield from _diagnostics(model, f" in {name}")


def _diagnostics(result: Result | ModelSummary, where: str) -> Iterator[Sheet]:
    if len(result.vif) > 1:
        yield Sheet(
            f"Collinearity{where}",
            ("term", "VIF"),
            [(term, number(vif, 3)) for term, vif in result.vif.items()],
        )
    if result.influence:
        worst = [
            (str(each.row), number(each.leverage, 3), number(each.cooks_distance, 3))
            for each in result.influence
        ]
        yield Sheet(f"The most influential rows{where}", ("row", "leverage", "Cook's distance"), worst)


def described(description: Description) -> Iterator[Sheet]:
    figures = ("mean", "sd", "min", "median", "max")
    if measured := [each for each in description.columns if each.levels is None]:
        rows = [
            (each.name, f"{each.missing:,}", *(number(getattr(each, name)) for name in figures))
            for each in measured
        ]
        yield Sheet("Numbers and dates", ("column", "missing", *figures), rows)
    if labelled := [
        (each, sorted(each.levels.items(), key=lambda level: -level[1]))
        for each in description.columns
        if each.levels
    ]:
        rows = [
            (
                each.name,
                f"{each.missing:,}",
                f"{each.distinct:,}",
                ", ".join(f"{label} ({count:,})" for label, count in levels[:4]),
            )
            for each, levels in labelled
        ]
        yield Sheet("Labels", ("column", "missing", "levels", "the commonest"), rows, (0, 3))
    names, matrix = description.correlations.columns, description.correlations.matrix
    pairs = [
        (r, names[i], names[j]) for i, row in enumerate(matrix) for j, r in enumerate(row) if i < j and r
    ]
    if strongest := sorted(pairs, key=lambda pair: -abs(pair[0]))[:10]:
        yield Sheet(
            "The strongest correlations",
            ("column", "with", "r"),
            [(a, b, f"{r:.2f}") for r, a, b in strongest],
            (0, 1),
        )


def _predictions(result: Result, spec: Spec, interval: str) -> Sheet:
    rows = []
    for each, values in predicted(result, spec):
        name = ": ".join(filter(None, (model_of(each, result), with_level(values, each))))
        rows.append((name, *_estimate(each)[1:], span(each.prediction_interval)))
    scales = " or ".join(dict.fromkeys(predicted_scale(each, result) for each in result.predictions or ()))
    headings = ("new row", scales, interval, "method", "percentile", "SD", "new observation")
    shown = len(headings) - all(row[-1] == MISSING for row in rows)
    return Sheet("Predictions", headings[:shown], [row[:shown] for row in rows], (0, 3))


def _estimate(row: Term | Shift) -> tuple[str, ...]:
    name = row.term
    return (
        name,
        number(row.estimate),
        span(row.intervals[row.recommended]),
        row.recommended,
        span(row.intervals["percentile"], 4),
        number(row.sd, 4),
    )


def _test(test: TestResult) -> tuple[str, ...]:
    method = test.method + ", exact" * test.exact
    return (
        ", ".join(test.hypotheses),
        test.alternative,
        method,
        number(test.statistic, 4),
        p_value(test.p_value, test.p_value_is_bound),
    )


def _quantities(title: str, terms: Sequence[Term], interval: str) -> Sheet:
    rows = [(*_estimate(term), _p_against(term)) for term in terms]
    return Sheet(title, ("term", "estimate", interval, "method", "percentile", "SD", "p"), rows, (0, 3))


def _together(title: str, terms: Iterable[Term], interval: str) -> Iterator[Sheet]:
    rows = [
        (each.term, number(each.estimate), span(own), p_value(own.p_value, each.p_value_is_bound))
        for each in terms
        if (own := each.simultaneous)
    ]
    if rows:
        yield Sheet(title, ("term", "estimate", interval, "adjusted p"), rows)


def _bands(result: Result, interval: str) -> Iterator[Sheet]:
    for prefix in result.staggering or ():
        rows = by_time_since(result, prefix).values()
        yield from _together("The simultaneous band, by time since the start", rows, interval)


def _adoption(result: Result, prefix: str, staggering: Staggering, interval: str) -> Iterator[Sheet]:
    since = by_time_since(result, prefix)
    average = [row for row in result.section("adoption") if row.term == f"{prefix}$average"]
    title = (
        f"Staggered adoption: the effect of {staggering.treatment} on the treated "
        f"({staggering.unit} by {staggering.time}, {staggering.cohorts:,} starting times)"
    )
    yield _quantities(title, [*average, *(row for time, row in since.items() if time >= 0)], interval)
    if earlier := [row for time, row in reversed(since.items()) if time < 0]:
        yield _quantities("The earlier periods, which should show no effect", earlier, interval)
    if test := staggering.earlier_periods:
        row = ("no effect in any earlier period", *_test(test)[2:])
        yield Sheet("Their joint test", ("hypothesis", "method", "statistic", "p"), [row], (0, 1))


def _balance(balance: Balance) -> Iterator[Sheet]:
    rows = [
        (each.term, *(MISSING if gap is None else f"{gap:z.3f}" for gap in (each.before, each.after)))
        for each in balance.terms
    ]
    if rows:
        title = f"Balance: standardized differences by {balance.treatment}"
        yield Sheet(title, ("term", "before weighting", "after"), rows)
    arms = [
        (name, f"{arm.rows:,}", number(arm.effective_size, 3))
        for name, arm in (("treated", balance.treated), ("control", balance.control))
    ]
    title = f"The arms, weighted to stand for {TARGETS[balance.target]}"
    yield Sheet(title, ("arm", "rows", "effective size"), arms)


def _p_against(term: Term) -> str:
    shown = p_value(term.p_value, term.p_value_is_bound)
    return f"{shown} (against {term.against:g})" if term.against and term.p_value is not None else shown


def _comparison(
    comparison: Comparison, interval: str, statistic: str, smaller: str | None
) -> Iterator[Sheet]:
    headings = (statistic, "df", "classical p", f"{comparison.method} p")
    row = (
        number(comparison.statistic),
        str(comparison.df),
        p_value(comparison.p_value),
        p_value(comparison.resampled_p_value, comparison.p_value_is_bound),
    )
    yield Sheet(f"Against the smaller model, {smaller}", headings, [row], ())
    rows = [
        (each.term, number(each.smaller), number(each.larger), *_estimate(each)[1:5])
        for each in comparison.shifts
    ]
    columns = ("term", "smaller", "larger", "shift", interval, "method", "percentile")
    yield Sheet(f"How the coefficients move from {smaller}", columns, rows, (0, 5))


def _selection(selection: Selection, criterion: str) -> Iterator[Sheet]:
    headings = ("terms", "adjusted R²", "σ", "AIC", "BIC", "chosen")
    for title, models in (
        (f"The best of {selection.searched:,} models, by {criterion}", selection.models[:10]),
        ("The best of each size", selection.best_by_size),
    ):
        rows = [
            (
                " + ".join(each.terms),
                number(each.adj_r_squared, 4),
                number(each.sigma, 4),
                number(each.aic, 6),
                number(each.bic, 6),
                share(each.chosen_share),
            )
            for each in models
        ]
        yield Sheet(title, headings, rows)
    yield Sheet(
        f"How often each term is chosen by {criterion}, over the resamples",
        ("term", "chosen"),
        [(term, share(each)) for term, each in selection.inclusion.items()],
    )


def _validation(validation: Validation, holdout: str | None, interval: str) -> Sheet:
    headings = [_SCORES[name] for name, _ in validation.apparent]
    rows = [
        (
            f"holdout: {holdout}" if name == "holdout" else name.replace("_", "-"),
            *(number(value, 4) for _, value in score),
        )
        for name, score in validation.scores().items()
    ]
    if validation.intervals:
        rows.insert(2, (f"  its {interval}", *(span(bounds, 3) for bounds in validation.intervals.values())))
    return Sheet("Validation: how well it predicts", ("estimate of error", *headings), rows)


def title(spec: Spec) -> str:
    """What kind of job it is, for a heading."""
    kinds = dict.fromkeys(own.model for own in spec.by_model().values())
    if not kinds:
        return "Statistics"
    names = " and ".join(_MODELS.get(kind, kind.replace("_", " ")) for kind in kinds)
    if spec.formula and kinds.keys() == {"linear"}:
        names = "regression"
    count = len(spec.by_model())
    what = f"{names} model{'s' * (count > 1)}".replace("regression model", "regression")
    what = what if spec.kind == "bootstrap" else f"{what}: {spec.kind}"
    return what[0].upper() + what[1:]


_MODELS = {"cox": "Cox", "poisson": "Poisson"}
