"""Plots of what was estimated."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator, PercentFormatter

from bootfit.contract.results import Term
from bootfit.contract.sketch import Histogram
from bootfit.plots.canvas import (
    BLUE,
    GREY,
    INK,
    IS_NARROW,
    PALE,
    RED,
    Short,
    Subject,
    columns_for,
    label,
    page_of,
    panels,
)
from bootfit.presentation import display

_CHARACTER = 0.068  # inches
_OVER_LINES = {"facecolor": "white", "linewidth": 0, "pad": 0.5}


def distributions(subject: Subject) -> Figure:
    shown, more = page_of(subject.paired_with(subject.sketch.histograms), subject.options.page)
    caption = (
        "The replicates of each term. The line is the estimate, "
        f"and the bar below its recommended {display.share(subject.level)} interval.{more}"
    )
    columns = columns_for(len(shown))
    figure, axes = panels(
        len(shown), caption, columns=columns, height=3 / columns, left=0.35, below=0.3, above=0.45
    )
    for panel, (term, histogram) in zip(axes, shown, strict=True):
        panel.set_title(label(term.term, 93 // columns), loc="left", y=1)
        panel.yaxis.set_visible(False)
        panel.spines.left.set_visible(False)
        if histogram is None or _ends(term) is None:
            panel.xaxis.set_visible(False)
            panel.text(
                0.5, 0.5, "no interval: see the notes", color=GREY, ha="center", transform=panel.transAxes
            )
        else:
            _histogram(panel, term, histogram)
    return figure


def _histogram(panel: Axes, term: Term, histogram: Histogram) -> None:
    interval, top = term.intervals[term.recommended], max(histogram.counts)
    panel.stairs(
        histogram.counts,
        np.linspace(histogram.low, histogram.high, len(histogram.counts) + 1),
        fill=True,
        color=PALE,
    )
    ends = [
        histogram.low if interval.lower is None else interval.lower,
        histogram.high if interval.upper is None else interval.upper,
    ]
    panel.plot(ends, [-0.1 * top] * 2, color=RED, linewidth=3, solid_capstyle="butt")
    panel.plot([term.estimate or 0] * 2, [-0.1 * top, top], color=INK, linewidth=1.2)
    panel.set_ylim(-0.2 * top, 1.03 * top)


def intervals(subject: Subject) -> Figure:
    """Rows of one unit share an axis. Any other is scaled to its own reach from no effect."""
    by_unit: dict[object, list[Term]] = {}
    shown, more = page_of(subject.paired_with(subject.sketch.units), subject.options.page)
    for place, (term, unit) in enumerate(shown):
        by_unit.setdefault((unit, term.against) if unit else place, []).append(term)
    groups, terms = list(by_unit.values()), [term for term, _ in shown]
    ratios = ", or 1 for a ratio," * any(term.against for term in terms)
    thin = " Thin lines hold together." if any(term.simultaneous for term in terms) else ""
    scales = "Rows in one shaded block share its axis. Any other" if len(groups) < len(terms) else "Each row"
    caption = (
        f"Estimates and recommended {display.share(subject.level)} intervals. {scales} has its own scale, "
        f"with zero{ratios} on the line. A blue point excludes it.{thin}{more}"
    )
    names = [name for group in groups for name in (*(term.term for term in group), *[""] * (len(group) > 1))]
    figure, panel = named_rows(names, caption, right=0.2 if IS_NARROW.get() else 2.6, below=0.1)
    panel.set(xlim=(-1.1, 1.1), xticks=[])
    panel.spines.bottom.set_visible(False)
    top = 0
    for group in groups:
        _draw_group(panel, group, top)
        top += len(group) + (len(group) > 1)
    return figure


def _draw_group(panel: Axes, group: Sequence[Term], top: int) -> None:
    """Averages have no value of no effect, so theirs is an axis about their middle."""
    ends = np.array([(*(_ends(term) or [np.nan] * 3), *_together(term)) for term in group], float)
    known, against = ends[np.isfinite(ends)], group[0].against
    has_null = against is not None or len(group) == 1 or not len(known)
    centre = against or 0 if has_null else (known.min() + known.max()) / 2
    reach, bottom = np.abs(known - centre).max(initial=0) or 1, top + len(group) - 0.5
    if has_null:
        panel.plot([0, 0], [top - 0.5, bottom], color=GREY, linewidth=0.8)
    for row, (term, scaled) in enumerate(
        zip(group, np.clip((ends - centre) / reach, -1.1, 1.1), strict=True), top
    ):
        lower, estimate, upper, *wider = scaled
        face = GREY if against is None else BLUE if lower * upper > 0 else "white"
        panel.plot([lower, upper], [row, row], color=BLUE, linewidth=2)
        panel.plot(wider, [row, row], color=BLUE, linewidth=0.7)
        panel.plot(estimate, row, "o", color=BLUE, markerfacecolor=face)
        text = f"{display.number(term.estimate, 4)}  ({display.span(term.intervals[term.recommended], 4)})"
        if IS_NARROW.get():
            panel.text(0, row - 0.2, text, ha="center", fontsize=7, color=GREY, bbox=_OVER_LINES)
        else:
            panel.text(1.02, row, text, va="center", fontsize=8, transform=panel.get_yaxis_transform())
    if len(group) > 1:
        panel.axhspan(top - 0.5, bottom, color="#F3F6FA", zorder=-1)
        panel.plot([-1.1, 1.1], [bottom] * 2, color=GREY, linewidth=0.8)
        ticks = np.asarray(MaxNLocator(4, steps=[1, 2, 5, 10]).tick_values(centre - reach, centre + reach))
        ticks = ticks[np.abs(ticks - centre) <= 1.05 * reach]
        ticks = ticks[ticks >= 0] if against else ticks
        for place, text in zip((ticks - centre) / reach, Short().format_ticks(ticks.tolist()), strict=True):
            panel.plot([place] * 2, [bottom, bottom + 0.12], color=GREY, linewidth=0.8)
            panel.text(place, bottom + 0.2, text, ha="center", va="top", fontsize=7.5, color=GREY)


def _together(term: Term) -> tuple[float | None, float | None]:
    return (term.simultaneous.lower, term.simultaneous.upper) if term.simultaneous else (None, None)


def inclusion(subject: Subject) -> Figure:
    assert subject.result.selection
    names, shares = zip(
        *sorted(subject.result.selection.inclusion.items(), key=lambda each: -each[1]), strict=True
    )
    figure, panel = named_rows(
        names,
        f"How often each term is in the best model, over {subject.result.replicates:,} resamples.",
        right=0.6,
        below=0.35,
    )
    panel.bar_label(
        panel.barh(range(len(names)), shares, 0.6, color=BLUE),
        list(map(display.share, shares)),
        padding=3,
        fontsize=8,
    )
    panel.set_xlim(0, 1)
    panel.xaxis.set_major_formatter(PercentFormatter(1))
    return figure


def named_rows(names: Sequence[str], caption: str, right: float, below: float) -> tuple[Figure, Axes]:
    labels = [label(name, 20 if IS_NARROW.get() else 38) for name in names]
    left = 0.3 + _CHARACTER * max(len(line) for each in labels for line in each.split("\n"))
    figure, (panel,) = panels(
        1,
        caption,
        columns=1,
        height=(0.4 if IS_NARROW.get() else 0.32) * len(names),
        left=left,
        right=right,
        below=below,
    )
    panel.set_yticks(range(len(names)), labels, color=INK, fontsize=8.5)
    panel.set_ylim(len(names) - 0.5, -0.5)
    panel.tick_params(left=False)
    panel.spines.left.set_visible(False)
    panel.hlines(
        [row for row, name in enumerate(names) if name],
        0,
        1,
        "#F0F1F3",
        linewidth=0.8,
        transform=panel.get_yaxis_transform(),
        zorder=0,
    )
    return figure, panel


def _ends(term: Term) -> tuple[float, float, float] | None:
    lower, upper = term.intervals[term.recommended].lower, term.intervals[term.recommended].upper
    if term.estimate is None or (lower is None and upper is None):
        return None
    return -np.inf if lower is None else lower, term.estimate, np.inf if upper is None else upper
