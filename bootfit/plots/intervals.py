"""Estimates and their intervals, in blocks that each have an axis."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import MaxNLocator

from bootfit.arrays import Floats
from bootfit.plots.canvas import BLUE, CHARACTER, GREY, INK, IS_NARROW, Short, Subject, label, page_of, panels
from bootfit.presentation import digits, display
from bootfit.presentation.answer import Row

_LINE, _PADDING, _AXIS = 0.15, 0.12, 0.32
"""In inches: a line of text, what a row adds to its lines, and an axis with the gap below it."""
_NARROW_LINE = 58
"""In characters."""
_MANY = 16
_MARGIN = 0.06
_LARGEST_LOG = 700


@dataclass(frozen=True)
class _Scale:
    """A block's values, from `low` to `high`, as shares of the panel's width."""

    low: float
    high: float

    def place(self, values: Floats | float) -> Floats:
        shares = (np.asarray(values) - self.low) / (self.high - self.low)
        return np.asarray(np.clip(_MARGIN + (1 - 2 * _MARGIN) * shares, 0, 1))


def drawn_rows(subject: Subject) -> list[Row]:
    """Where several models have many coefficients, only those that can be compared across them."""
    rows = subject.rows()
    if subject.result.shown or subject.options.details or len(rows) <= _MANY:
        return rows
    labels = [row.label for row in rows]
    shared = [row for row in rows if row.section != "terms" or labels.count(row.label) > 1]
    return shared if any(row.section == "terms" and row.label != "(Intercept)" for row in shared) else rows


def intervals(subject: Subject) -> Figure:
    drawn = drawn_rows(subject)
    rows, more = page_of(_with_new_rows(drawn, subject), subject.options.page)
    if left_out := len(subject.rows()) - len(drawn):
        more += f" Coefficients that only one model has are left out ({left_out:,})."
    blocks = _blocks(rows, subject)
    rows = [row for block in blocks for row in block]
    heights = [[_height(row) for row in block] for block in blocks]
    total = sum(map(sum, heights)) + _AXIS * len(blocks)
    left = right = 0.1
    if not IS_NARROW.get():
        left = 0.3 + CHARACTER * max(len(line) for row in rows for line in _name(row).split("\n"))
        right = 0.3 + CHARACTER * max(len(_figures(row)) for row in rows)
    caption = _caption(blocks, subject.level) + more
    figure, (panel,) = panels(
        1, caption, columns=1, height=total, left=left, right=right, above=0.05, below=0
    )
    panel.set(xlim=(0, 1), ylim=(total, 0), xticks=[], yticks=[], frame_on=False)
    top, middles = 0.0, list[float]()
    for block, block_heights in zip(blocks, heights, strict=True):
        edges = top + np.cumsum([0, *block_heights])
        _draw_block(panel, block, edges)
        middles.extend((edges[:-1] + edges[1:]) / 2)
        top = edges[-1] + _AXIS
    if not IS_NARROW.get():
        panel.set_yticks(middles, list(map(_name, rows)), color=INK, fontsize=8.5)
        panel.tick_params(left=False)
    return figure


def _with_new_rows(rows: Sequence[Row], subject: Subject) -> list[Row]:
    """A prediction is named by its new row, unless `show` has labelled it."""
    predicted = display.predicted(subject.result, subject.spec)
    names = {each.term: display.with_level(values, each) for each, values in predicted}
    return [
        replace(row, label=names[row.term.term])
        if row.section == "predictions" and row.name == row.term.term
        else row
        for row in rows
    ]


def _blocks(rows: Sequence[Row], subject: Subject) -> list[list[Row]]:
    """Rows of one unit share a block. The order of `show` is kept, so there only neighbours do."""
    units = subject.by_row(subject.sketch.units)
    units |= {("predictions", row.term.term): f"{row.model}$" for row in rows if row.section == "predictions"}
    blocks: list[tuple[object, list[Row]]] = []
    for row in rows:
        unit = units.get((row.section, row.term.term))
        key = (unit, row.term.against, row.ratio_name, row.family)
        open_blocks = blocks[-1:] if subject.result.shown else blocks
        block = next((block for other, block in open_blocks if unit and other == key), None)
        if block is None:
            blocks.append((key, [row]))
        else:
            block.append(row)
    if subject.result.shown:
        return [block for _, block in blocks]
    labels = [row.label for row in rows]
    return [sorted(block, key=lambda row: labels.index(row.label)) for _, block in blocks]


def _caption(blocks: Sequence[Sequence[Row]], level: float) -> str:
    rows = [row for block in blocks for row in block]
    sentences = [f"Estimates and recommended {display.share(level)} intervals."]
    if len(blocks) > 1:
        sentences.append("Each shaded block has its own axis.")
    if any(_no_effect(row) is not None for row in rows):
        sentences.append("The upright line is no effect, and a blue point's interval excludes it.")
    if ratios := dict.fromkeys(f"{row.ratio_name}s" for row in rows if row.ratio):
        sentences.append(f"The {' and '.join(ratios)} are on a log scale.")
    if families := {row.family for row in rows} - {None}:
        sentences.append("Thin lines hold together" + " within each family" * (len(families) > 1) + ".")
    return " ".join(sentences)


def _no_effect(row: Row) -> float | None:
    return None if row.section == "predictions" else row.term.against


def _figures(row: Row) -> str:
    if row.ratio:
        shown = digits.of_ratio(row.ratio)
        return f"{shown.number(row.ratio.estimate)}  ({shown.span(row.ratio)})"
    shown = digits.of(row.term)
    return f"{shown.number(row.term.estimate)}  ({shown.span(row.term.intervals[row.term.recommended])})"


def _name(row: Row) -> str:
    return label(row.name, _NARROW_LINE if IS_NARROW.get() else 38, 3)


def _height(row: Row) -> float:
    """On a phone the name and the figures are over the interval, on one line if they fit."""
    lines = _name(row).count("\n") + 1
    if not IS_NARROW.get():
        return _PADDING + _LINE * lines
    figures_fit = len(_name(row).rpartition("\n")[2]) + len(_figures(row)) + 3 <= _NARROW_LINE
    return _PADDING + _LINE * (lines + 1 + (not figures_fit))


def _values(row: Row) -> list[float | None]:
    """The estimate, its interval and its simultaneous one. An open end is infinite."""
    term, values = row.term, [row.term.estimate]
    for bounds in (term.intervals[term.recommended], term.simultaneous):
        if bounds is None or (bounds.lower is None and bounds.upper is None):
            values += [None, None]
        else:
            values.append(-np.inf if bounds.lower is None else bounds.lower)
            values.append(np.inf if bounds.upper is None else bounds.upper)
    return values


def _draw_block(panel: Axes, block: Sequence[Row], edges: Floats) -> None:
    """`edges` part its rows, in inches from the panel's top."""
    values, against = np.array(list(map(_values, block)), float), _no_effect(block[0])
    known = [*values[np.isfinite(values)], *([] if against is None else [against])] or [0.0]
    low, high = min(known), max(known)
    scale = _Scale(low, high) if low < high else _Scale(low - (abs(low) or 1), high + (abs(high) or 1))
    panel.axhspan(edges[0], edges[-1], color="#F3F6FA", linewidth=0, zorder=-1)
    _draw_axis(panel, scale, edges[-1], is_log=block[0].ratio is not None)
    for row, row_values, top, bottom in zip(block, values, edges[:-1], edges[1:], strict=True):
        if IS_NARROW.get():
            y, rule = bottom - 0.11, (bottom - 0.2, bottom)
            panel.axhline(top, color="white", linewidth=1.5)
            panel.text(0.015, top + 0.06, _name(row), va="top", fontsize=9)
            panel.text(0.985, bottom - 0.24, _figures(row), ha="right", fontsize=9)
        else:
            y, rule = (top + bottom) / 2, (top, bottom)
            panel.text(1.02, y, _figures(row), va="center", fontsize=8)
        face = GREY
        if against is not None:
            panel.plot([scale.place(against)] * 2, rule, color=GREY, linewidth=0.8, solid_capstyle="butt")
            face = BLUE if row_values[1] > against or row_values[2] < against else "white"
        estimate, lower, upper, *wider = scale.place(row_values)
        panel.plot([lower, upper], [y, y], color=BLUE, linewidth=2)
        panel.plot(wider, [y, y], color=BLUE, linewidth=0.7)
        panel.plot(estimate, y, "o", color=BLUE, markerfacecolor=face)


def _draw_axis(panel: Axes, scale: _Scale, y: float, is_log: bool) -> None:
    if is_log:
        ratios = _round_ratios(scale)
        ticks, texts = np.log(ratios), [f"{ratio:.6g}" for ratio in ratios]
    else:
        ticks = _round_values(scale.low, scale.high)
        texts = Short().format_ticks(ticks.tolist())
    panel.plot([0, 1], [y, y], color=GREY, linewidth=0.8)
    for place, text in zip(scale.place(ticks), texts, strict=True):
        panel.plot([place, place], [y, y + 0.04], color=GREY, linewidth=0.8)
        panel.text(place, y + 0.06, text, ha="center", va="top", fontsize=8, color=GREY)


def _round_values(low: float, high: float) -> Floats:
    slack = (high - low) * _MARGIN / 2
    ticks = np.asarray(MaxNLocator(5, steps=[1, 2, 2.5, 5, 10]).tick_values(low, high))
    return ticks[(ticks >= low - slack) & (ticks <= high + slack)]


def _round_ratios(scale: _Scale) -> Floats:
    """Even steps over a short range, and then powers of 2 or of 10."""
    low, high = np.clip([scale.low, scale.high], -_LARGEST_LOG, _LARGEST_LOG)
    if high - low < np.log(4):
        return _round_values(np.exp(low), np.exp(high))
    base = 2.0 if high - low < np.log(100) else 10.0
    first, last = np.ceil(low / np.log(base)), np.floor(high / np.log(base))
    powers = np.arange(first, last + 1)
    return np.asarray(base ** powers[powers % np.ceil(len(powers) / 5) == 0])
