"""Each coefficient of a formula across the quantiles at which it was fitted."""

import numpy as np
from matplotlib.figure import Figure

from bootfit.contract.results import Term
from bootfit.plots.canvas import BLUE, GREY, PALE, Subject, columns_for, label, page_of, panels, title_width
from bootfit.presentation import answer, display

_MOST_TICKS = 5


def paths(subject: Subject) -> dict[str, dict[float, Term]]:
    """Each term's rows by quantile: those that `show` picks, if it picks any.

    Where several formulas have paths, each is named for its models.
    """
    families = subject.sketch.across_quantiles
    asked = answer.asked(subject.result, subject.spec)
    every = [*asked, *answer.others(subject.result, subject.spec)]
    rows = asked if is_picked(subject) and not subject.options.details else every
    found: dict[str, dict[float, Term]] = {}
    for family in families:
        for row in rows:
            if row.section == "terms" and row.model in family:
                name = row.label + f" ({', '.join(family):.40})" * (len(families) > 1)
                found.setdefault(name, {})[family[row.model]] = row.term
    return found


def is_picked(subject: Subject) -> bool:
    """Whether `show` picks a coefficient at several quantiles."""
    rows = answer.asked(subject.result, subject.spec) if subject.result.shown else []
    models = {row.model for row in rows if row.section == "terms"}
    return any(len(models & family.keys()) > 1 for family in subject.sketch.across_quantiles)


def across_quantiles(subject: Subject) -> Figure:
    shown, more = page_of(list(paths(subject).items()), subject.options.page)
    caption = (
        f"Each coefficient across the quantiles, with its recommended {display.share(subject.level)} "
        f"intervals. A level path means that the term shifts the whole distribution alike.{more}"
    )
    columns = columns_for(len(shown))
    figure, axes = panels(len(shown), caption, columns=columns, height=4 / columns, below=0.5, above=0.4)
    for panel, (name, rows) in zip(axes, shown, strict=True):
        quantiles = sorted(rows)
        lower, estimate, upper = np.array([_figures(rows[each]) for each in quantiles], float).T
        panel.fill_between(quantiles, lower, upper, color=PALE, alpha=0.5, linewidth=0)
        panel.vlines(quantiles, lower, upper, color=PALE, linewidth=1.5)
        panel.plot(quantiles, estimate, "o-", color=BLUE, markersize=3.5, linewidth=1.2)
        if (lower <= 0).any() and (upper >= 0).any():
            panel.axhline(0, color=GREY, linewidth=0.8)
        if len(quantiles) <= _MOST_TICKS and np.diff(quantiles).min(initial=1) > np.ptp(quantiles) / 7:
            panel.set_xticks(quantiles)
        panel.set_title(label(name, title_width(columns)), loc="left", y=1)
        panel.set_xlabel("quantile")
    return figure


def _figures(row: Term) -> tuple[float | None, ...]:
    interval = row.intervals[row.recommended]
    return interval.lower, row.estimate, interval.upper
