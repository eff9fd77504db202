"""The tables of a result that do not list estimates: tests, scores, balance and diagnostics."""

from collections.abc import Iterator, Mapping, Sequence

from bootfit.contract.results import (
    Balance,
    Comparison,
    Description,
    ModelSummary,
    Result,
    Selection,
    Shift,
    Term,
    TestResult,
    Validation,
)
from bootfit.contract.spec import IntervalName, Spec
from bootfit.presentation import digits
from bootfit.presentation.digits import MISSING
from bootfit.presentation.wording import (
    TARGETS,
    Sheet,
    absorbed,
    absorbed_as,
    figures,
    number,
    p_value,
    share,
)

_SCORES = {
    "rmse": "RMSE",
    "r_squared": "R²",
    "auc": "AUC",
    "brier": "Brier score",
    "deviance": "mean deviance",
    "calibration_slope": "calibration slope",
}
_CRITERIA = {"aic": "AIC", "bic": "BIC", "adj_r_squared": "adjusted R²", "sigma": "σ"}


def of_tests(tests: Sequence[TestResult]) -> Sheet:
    rows = [_test(test) for test in tests]
    return Sheet("Tests", ("hypothesis", "alternative", "method", "statistic", "p"), rows, (0, 1, 2))


def of_earlier_periods(result: Result) -> Iterator[Sheet]:
    for prefix, staggering in (result.staggering or {}).items():
        if test := staggering.earlier_periods:
            model = prefix.rpartition("$")[0]
            title = "The earlier periods, which should show no effect" + f": {model}" * bool(model)
            row = ("no effect in any earlier period", *_test(test)[2:])
            yield Sheet(title, ("hypothesis", "method", "statistic", "p"), [row], (0, 1))


def of_first_stages(result: Result) -> Iterator[Sheet]:
    fitted: list[Result | ModelSummary] = [result, *(result.models or {}).values()]
    if stages := [row for model in fitted for row in model.first_stage or ()]:
        strengths = [(stage.term, number(stage.statistic, 3)) for stage in stages]
        yield Sheet("First stage", ("instrumented term", "robust F"), strengths)


def of_models(models: Mapping[str, ModelSummary], spec: Spec) -> Sheet:
    specs, rows = spec.by_model(), []
    for name, model in models.items():
        own = specs[name]
        what = [f"{model.vocabulary.model}: {own.formula}" if spec.models else model.vocabulary.model]
        what += [f"where {own.subset}"] if own.subset != spec.subset else []
        what += [f"weighted by {own.weights}"] if own.weights != spec.weights else []
        factors = f"{absorbed_as(model).lower()} {absorbed(model)}" * bool(model.absorbed)
        fit = "; ".join(filter(None, (figures(model.fit, own), factors)))
        rows.append((name, ", ".join(what), f"{model.rows.used:,}", fit))
    return Sheet("Models", ("name", "model", "rows", "fit"), rows, (0, 1, 3))


def of_intervals(result: Result) -> Iterator[Sheet]:
    terms = result.quantities()
    names = list(dict.fromkeys(name for term in terms for name in term.intervals))
    rows = [
        (term.term, *_spans(term, names), digits.of(term).span(term.classical), number(term.effective_df, 3))
        for term in terms
    ]
    yield Sheet("All intervals", ("term", *names, "classical", "effective df"), rows)
    alike: dict[tuple[str, str], list[str]] = {}
    for term in terms:
        alike.setdefault((term.recommended, term.reason), []).append(term.term)
    reasons = [("; ".join(named), *choice) for choice, named in alike.items()]
    yield Sheet("Why each interval is recommended", ("term", "method", "reason"), reasons, (0, 1, 2))
    if shifts := result.comparison and result.comparison.shifts:
        names = list(dict.fromkeys(name for shift in shifts for name in shift.intervals))
        moved = [(shift.term, shift.recommended, *_spans(shift, names)) for shift in shifts]
        yield Sheet("All intervals of the shifts", ("term", "recommended", *names), moved, (0, 1))


def _spans(row: Term | Shift, names: Sequence[IntervalName]) -> list[str]:
    own = digits.of(row)
    return [own.span(row.intervals[name]) if name in row.intervals else "" for name in names]


def _test(test: TestResult) -> tuple[str, ...]:
    method = test.method + ", exact" * test.exact
    return (
        ", ".join(test.hypotheses),
        test.alternative,
        method,
        number(test.statistic, 4),
        p_value(test.p_value, test.p_value_is_bound),
    )


def of_comparison(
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
    rows = []
    for shift in comparison.shifts:
        own = digits.of(shift)
        values = map(own.number, (shift.smaller, shift.larger, shift.estimate))
        rows.append((shift.term, *values, own.span(shift.intervals[shift.recommended])))
    yield Sheet(
        f"How the coefficients move from {smaller}", ("term", "smaller", "larger", "shift", interval), rows
    )


def of_selection(selection: Selection, spec: Spec) -> Iterator[Sheet]:
    criterion = _CRITERIA[spec.criterion or "aic"]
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


def of_validation(validation: Validation, holdout: str | None, interval: str) -> Sheet:
    intervals, corrected = validation.intervals or {}, dict(validation.optimism_corrected)
    written = {name: digits.supported(corrected[name], bounds) for name, bounds in intervals.items()}
    rows = []
    for name, score in validation.scores().items():
        label = f"holdout: {holdout}" if name == "holdout" else name.replace("_", "-")
        values = [written[key].number(value) if key in written else number(value, 3) for key, value in score]
        rows.append((label, *values))
    if intervals:
        rows.insert(2, (f"  its {interval}", *(written[name].span(ends) for name, ends in intervals.items())))
    headings = [_SCORES[name] for name in corrected]
    return Sheet("Validation: how well it predicts", ("estimate of error", *headings), rows)


def of_balance(balance: Balance) -> Iterator[Sheet]:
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


def of_diagnostics(result: Result | ModelSummary, where: str) -> Iterator[Sheet]:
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
