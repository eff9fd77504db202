"""Plots of what was estimated."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bootfit.contract.results import Term
from bootfit.contract.sketch import PLOTTED, Histogram
from bootfit.plots.canvas import (
    BLUE,
    CHARACTER,
    GREY,
    INK,
    IS_NARROW,
    PALE,
    RED,
    Subject,
    columns_for,
    label,
    page_of,
    panels,
    title_width,
)
from bootfit.presentation import answer, display
from bootfit.presentation.answer import Row


def drawn_rows(subject: Subject) -> list[Row]:
    """The sketch has no histograms of predictions, so a job of predictions shows its other rows."""
    rows = [row for row in subject.rows() if row.section in PLOTTED]
    return rows or [row for row in answer.others(subject.result, subject.spec) if row.section in PLOTTED]


def distributions(subject: Subject) -> Figure:
    shown, more = page_of(drawn_rows(subject), subject.options.page)
    histograms = subject.by_row(subject.sketch.histograms)
    caption = (
        "The replicates of each term. The line is the estimate, "
        f"and the bar below its recommended {display.share(subject.level)} interval.{more}"
    )
    columns = columns_for(len(shown))
    figure, axes = panels(
        len(shown), caption, columns=columns, height=3 / columns, left=0.35, below=0.3, above=0.45
    )
    for panel, row in zip(axes, shown, strict=True):
        term, histogram = row.term, histograms.get((row.section, row.term.term))
        interval = term.intervals[term.recommended]
        name = f"{row.name} (log {row.ratio_name})" if row.ratio else row.name
        panel.set_title(label(name, title_width(columns)), loc="left", y=1)
        panel.yaxis.set_visible(False)
        panel.spines.left.set_visible(False)
        if histogram is None or term.estimate is None or (interval.lower is None and interval.upper is None):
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
    labels = [label(name, 26 if IS_NARROW.get() else 38) for name in names]
    left = 0.3 + CHARACTER * max(len(line) for each in labels for line in each.split("\n"))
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
