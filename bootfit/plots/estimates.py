"""Plots of what was estimated."""

from collections.abc import Sequence

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from bootfit import display
from bootfit.plots.canvas import BLUE, GREY, INK, PALE, RED, Subject, columns_for, label, page_of, panels
from bootfit.results import Bounds, Term
from bootfit.sketch import Histogram

_CHARACTER = 0.068  # inches


def distributions(subject: Subject) -> Figure:
    shown, more = page_of(
        list(zip(subject.quantities, subject.sketch.histograms, strict=True)), subject.options.page
    )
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
    """Each row is scaled to its own reach from no effect, so that terms in any units can be read together."""
    terms, more = page_of(subject.quantities, subject.options.page)
    ratios = ", or 1 for a ratio," * any(term.against for term in terms)
    thin = " Thin lines hold together." if any(term.simultaneous for term in terms) else ""
    caption = (
        f"Estimates and recommended {display.share(subject.level)} intervals. Each row has its own scale, "
        f"with zero{ratios} on the line. A blue point excludes it.{thin}{more}"
    )
    figure, panel = _rows([term.term for term in terms], caption, right=2.6, below=0.3)
    panel.axvline(0, color=GREY, linewidth=0.8)
    for row, term in enumerate(terms):
        text = f"{display.number(term.estimate, 4)}  ({display.span(term.intervals[term.recommended], 4)})"
        panel.text(1.02, row, text, va="center", fontsize=8, transform=panel.get_yaxis_transform())
        if ends := _ends(term):
            gaps = np.subtract(ends, term.against or 0)
            together = term.simultaneous or Bounds(lower=None, upper=None)
            wider = np.array([together.lower, together.upper], float) - (term.against or 0)
            reach = np.abs([each for each in (*gaps, *wider) if np.isfinite(each)]).max(initial=0) or 1
            lower, estimate, upper = np.clip(gaps / reach, -1.1, 1.1)
            face = GREY if term.against is None else BLUE if lower * upper > 0 else "white"
            panel.plot([lower, upper], [row, row], color=BLUE, linewidth=2)
            panel.plot(np.clip(wider / reach, -1.1, 1.1), [row, row], color=BLUE, linewidth=0.7)
            panel.plot(estimate, row, "o", color=BLUE, markerfacecolor=face)
    panel.set(xlim=(-1.1, 1.1), xticks=[0], xticklabels=["0 or 1" if ratios else "0"])
    panel.spines.bottom.set_visible(False)
    return figure


def inclusion(subject: Subject) -> Figure:
    assert subject.result.selection
    names, shares = zip(
        *sorted(subject.result.selection.inclusion.items(), key=lambda each: -each[1]), strict=True
    )
    figure, panel = _rows(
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


def _rows(names: Sequence[str], caption: str, right: float, below: float) -> tuple[Figure, Axes]:
    labels = [label(name, 38) for name in names]
    left = 0.3 + _CHARACTER * max(len(line) for each in labels for line in each.split("\n"))
    figure, (panel,) = panels(
        1, caption, columns=1, height=0.32 * len(names), left=left, right=right, below=below
    )
    panel.set_yticks(range(len(names)), labels, color=INK, fontsize=8.5)
    panel.set_ylim(len(names) - 0.5, -0.5)
    panel.tick_params(left=False)
    panel.spines.left.set_visible(False)
    panel.grid(axis="y", color="#F0F1F3")
    panel.set_axisbelow(True)
    return figure, panel


def _ends(term: Term) -> tuple[float, float, float] | None:
    lower, upper = term.intervals[term.recommended].lower, term.intervals[term.recommended].upper
    if term.estimate is None or (lower is None and upper is None):
        return None
    return -np.inf if lower is None else lower, term.estimate, np.inf if upper is None else upper
