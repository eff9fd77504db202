"""A result as figures. Only matplotlib's object API is used, so nothing here needs a screen."""

from collections.abc import Callable, Sized
from dataclasses import replace

from matplotlib.figure import Figure

from bootfit.contract.spec import PlotOptions
from bootfit.errors import NotFoundError, near_or_all
from bootfit.plots import estimates, fits, intervals, levels, propensity, quantiles
from bootfit.plots.adoption import adoption
from bootfit.plots.canvas import OF_ESTIMATES, Subject, render, styled
from bootfit.plots.history import history
from bootfit.plots.survival import survival

__all__ = ["PLOTS", "Subject", "available", "draw", "figures", "history", "leading", "render", "row_count"]

PLOTS: dict[str, Callable[[Subject], Figure]] = {
    "adoption": adoption,
    "inclusion": estimates.inclusion,
    "calibration": fits.calibration,
    "intervals": intervals.intervals,
    "survival": survival,
    "balance": propensity.balance,
    "overlap": propensity.overlap,
    "quantiles": quantiles.across_quantiles,
    "distributions": estimates.distributions,
    "levels": levels.levels,
    "lines": fits.lines,
    "residuals": fits.residuals,
    "predicted": fits.predicted,
    "added-variable": fits.added_variable,
    "pairs": fits.pairs,
}


def available(subject: Subject) -> list[str]:
    return [name for name in PLOTS if not _why_not(name, subject)]


def figures(subject: Subject) -> list[tuple[str, Subject]]:
    """Every plot of the job, with those of the rows once for each model."""
    found = [(name, subject) for name in available(subject) if name in OF_ESTIMATES]
    for model in subject.sketch.models or [None]:
        own = replace(subject, options=PlotOptions.parse({"model": model}))
        found += [(name, own) for name in available(own) if name not in OF_ESTIMATES]
    return found


def leading(subject: Subject) -> tuple[str, Subject]:
    """The one of `figures` that best shows what was asked for."""
    result, every = subject.result, figures(subject)
    asked = subject.rows()
    suits: dict[str, Callable[[Subject], bool]] = {
        "adoption": lambda own: sum(row.section == "adoption" for row in asked) > 1,
        "levels": lambda own: levels.is_event_study(own.of_model()),
        "survival": lambda own: not result.shown,
        "quantiles": lambda own: not result.shown or quantiles.is_picked(own),
        "calibration": lambda own: True,
        "inclusion": lambda own: True,
    }
    suited = ((name, own) for wanted in suits for name, own in every if name == wanted and suits[name](own))
    return next(suited, ("intervals", subject))


def row_count(name: str, subject: Subject) -> int:
    """The rows that a plot by term spreads over its pages. Any other plot has none."""
    rows: dict[str, Callable[[Subject], Sized]] = {
        "intervals": intervals.drawn_rows,
        "distributions": estimates.drawn_rows,
        "quantiles": quantiles.paths,
    }
    return len(rows[name](subject)) if name in rows else 0


def draw(name: str, subject: Subject) -> Figure:
    if name not in PLOTS:
        raise NotFoundError(f"There is no plot {name!r:.80}.", hint=near_or_all(name, PLOTS, "plots"))
    subject.refuse_unused_options(name)
    if reason := _why_not(name, subject):
        raise NotFoundError(
            f"This job has no {name} plot: {reason}.", hint=f"It has {', '.join(available(subject))}."
        )
    with styled(subject.options.narrow):
        return PLOTS[name](subject if name in OF_ESTIMATES else subject.of_model())


def _why_not(name: str, subject: Subject) -> str | None:
    sketch = subject.sketch if name in OF_ESTIMATES else subject.of_model().sketch
    if name not in OF_ESTIMATES and not len(sketch.rows):
        if not subject.result.terms:
            return "it has no formula"
        if name != "levels":
            return f"the {subject.of_model().result.vocabulary.model} model gives a row no fitted response"
    validation = subject.result.validation
    balance = subject.result.balance
    has_interval = any(
        row.intervals[row.recommended].lower is not None for row in subject.result.quantities()
    )
    needs = {
        "adoption": (subject.result.staggering, "it has no treatment that starts at different times"),
        "balance": (balance and balance.terms, "it has no propensity model with terms"),
        "survival": (subject.sketch.survival, "it has no Cox model and no survival statistic"),
        "overlap": (balance, "it has no propensity model"),
        "distributions": (
            any(subject.sketch.histograms) or not has_interval,
            "its replicate weights do not spread as the estimate would",
        ),
        "inclusion": (subject.result.selection, "it is not a selection"),
        "calibration": (validation and validation.calibration, "it has no cross-validated predictions"),
        "levels": (sketch.levels, "it has no i() term, and no factor with 3 to 60 levels"),
        "quantiles": (subject.sketch.across_quantiles, "it fits no formula at several quantiles"),
        "lines": (sketch.lines, "it has no numeric predictor, or it absorbs its intercepts"),
        "added-variable": (sketch.partials, "it has no predictor"),
        "pairs": (sketch.predictors, "it has no predictor"),
    }
    return needs[name][1] if name in needs and not needs[name][0] else None
