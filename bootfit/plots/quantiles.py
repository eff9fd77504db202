"""Each coefficient of a formula across the quantiles at which it was fitted."""

import numpy as np
from matplotlib.figure import Figure

from bootfit.contract.results import Term
from bootfit.contract.spec import qualified
from bootfit.plots.canvas import BLUE, GREY, PALE, Subject, columns_for, label, page_of, panels
from bootfit.presentation import display

_MOST_TICKS = 5


def paths(subject: Subject) -> dict[str, dict[float, Term]]:
    """Each term's rows by quantile. Where several formulas have paths, each is named for its first model."""
    families, rows = subject.sketch.across_quantiles, subject.result.terms
    found: dict[str, dict[float, Term]] = {}
    for family in families:
        for model, quantile in family.items():
            prefix = qualified(model, "")
            for row in (row for row in rows if row.term.startswith(prefix)):
                name = row.term.removeprefix(prefix) + f" ({', '.join(family):.40})" * (len(families) > 1)
                found.setdefault(name, {})[quantile] = row
    return found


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
        if len(quantiles) <= _MOST_TICKS and np.diff(quantiles).min() > np.ptp(quantiles) / 7:
            panel.set_xticks(quantiles)
        panel.set_title(label(name, 84 // columns), loc="left", y=1)
        panel.set_xlabel("quantile")
    return figure


def _figures(row: Term) -> tuple[float | None, ...]:
    interval = row.intervals[row.recommended]
    return interval.lower, row.estimate, interval.upper
