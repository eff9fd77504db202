"""A result as titled tables of text, which the terminal, a notebook and the pages all show."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from bootfit.results import (
    Bounds,
    Comparison,
    Description,
    LinearScore,
    Result,
    Selection,
    Shift,
    Term,
    Validation,
)

MISSING = "–"


@dataclass(frozen=True)
class Sheet:
    title: str
    headings: Sequence[str]
    rows: Sequence[Sequence[str]]
    words: Sequence[int] = (0,)
    """The columns that hold words rather than numbers."""


def number(value: float | str | None, digits: int = 5) -> str:
    if value is None or isinstance(value, str):
        return value or MISSING
    return f"{value:,.0f}" if 10 ** (digits - 1) <= abs(value) < 1e12 else f"{value:,.{digits}g}"


def share(value: float) -> str:
    return f"{100 * value:.3g}%"


def span(bounds: Bounds) -> str:
    return (
        MISSING
        if bounds.lower is None and bounds.upper is None
        else f"{number(bounds.lower)} to {number(bounds.upper)}"
    )


def headline(result: Result) -> str:
    fit, dropped = result.fit, f" ({result.rows.dropped:,} dropped)" if result.rows.dropped else ""
    figures = {"R²": fit.r_squared, "σ": fit.sigma, "deviance": fit.deviance, "AIC": fit.aic}
    shown = ", ".join(f"{name} {number(value, 4)}" for name, value in figures.items() if value is not None)
    return f"{result.rows.used:,} rows{dropped}, {result.replicates:,} replicates. {shown}."


def sheets(result: Result, level: float) -> Iterator[Sheet]:
    """What the job was asked for."""
    interval = f"{100 * level:g}% interval"
    if result.selection:
        yield from _selection(result.selection)
    if result.validation:
        yield _validation(result.validation)
    yield _quantities("Coefficients", result.terms, interval)
    if ratios := [(term.term, term.odds_ratio) for term in result.terms if term.odds_ratio]:
        rows = [(name, number(ratio.estimate), span(ratio)) for name, ratio in ratios]
        yield Sheet("Odds ratios", ("term", "odds ratio", interval), rows)
    if result.derived:
        yield _quantities("Derived quantities", result.derived, interval)
    if result.predictions:
        predicted = [(*_estimate(each), span(each.prediction_interval)) for each in result.predictions]
        yield Sheet(
            "Predictions", ("new row", "mean", interval, "method", "SD", "new observation"), predicted, (0, 3)
        )
    if result.tests:
        tested = [
            (each.hypothesis if isinstance(each.hypothesis, str) else (
", "
            "").join(each.hypothesis), each.alternative,
             each.method + ", exact" * each.exact, number(each.statistic, 4), number(each.p_value, 2))
            for each in result.tests
        ]  # fmt: skip
        yield Sheet("Tests", ("hypothesis", "alternative", "method", "statistic", "p"), tested, (0, 1, 2))
    if result.comparison:
        yield from _comparison(result.comparison, interval, logistic=result.fit.deviance is not None)


def details(result: Result) -> Iterator[Sheet]:
    """What every job has besides."""
    shown = [*result.terms, *(result.derived or ()), *(result.predictions or ())]
    names = list(dict.fromkeys(name for term in shown for name in term.intervals))
    rows = [
        (term.term, *(span(term.intervals[name]) if name in term.intervals else "" for name in names),
         span(Bounds(lower=term.classical.lower, upper=term.classical.upper)), number(term.effective_df, 3))
        for term in shown
    ]  # fmt: skip
    yield Sheet("All intervals", ("term", *names, "classical", "effective df"), rows)
    if len(result.vif) > 1:
        yield Sheet(
            "Collinearity", ("term", "VIF"), [(term, number(vif, 3)) for term, vif in result.vif.items()]
        )
    if result.influence:
        worst = [
            (str(each.row), number(each.leverage, 3), number(each.cooks_distance, 3))
            for each in result.influence
        ]
        yield Sheet("The most influential rows", ("row", "leverage", "Cook's distance"), worst)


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


def _estimate(row: Term | Shift) -> tuple[str, ...]:
    name = row.term
    return (
        name,
        number(row.estimate),
        span(row.intervals[row.recommended]),
        row.recommended,
        number(row.sd, 4),
    )


def _quantities(title: str, terms: Sequence[Term], interval: str) -> Sheet:
    rows = [(*_estimate(term), number(term.p_value, 2)) for term in terms]
    return Sheet(title, ("term", "estimate", interval, "method", "SD", "p"), rows, (0, 3))


def _comparison(comparison: Comparison, interval: str, *, logistic: bool) -> Iterator[Sheet]:
    headings = ("likelihood ratio" if logistic else "F", "df", "classical p", f"{comparison.method} p")
    row = (
        number(comparison.statistic),
        str(comparison.df),
        number(comparison.p_value, 2),
        number(comparison.resampled_p_value, 2),
    )
    yield Sheet("Against the smaller model", headings, [row], ())
    rows = [
        (each.term, number(each.smaller), number(each.larger), *_estimate(each)[1:3])
        for each in comparison.shifts
    ]
    yield Sheet("How the shared coefficients move", ("term", "smaller", "larger", "shift", interval), rows)


def _selection(selection: Selection) -> Iterator[Sheet]:
    headings = ("terms", "adjusted R²", "σ", "AIC", "BIC", "chosen")
    for title, models in (
        (f"The best of {selection.searched:,} models", selection.models[:10]),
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
        "How often each term is chosen",
        ("term", "chosen"),
        [(term, share(each)) for term, each in selection.inclusion.items()],
    )


def _validation(validation: Validation) -> Sheet:
    headings = ("RMSE", "R²") if isinstance(validation.apparent, LinearScore) else ("AUC", "Brier score")
    rows = [
        (name.replace("_", "-"), *(number(value, 4) for _, value in score))
        for name, score in validation
        if score
    ]
    return Sheet("Validation", ("estimate of error", *headings), rows)
