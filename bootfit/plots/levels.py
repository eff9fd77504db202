"""A term's coefficients on one axis, level by level, as an event study shows them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bootfit.arrays import Floats
from bootfit.contract.results import Bounds, Term
from bootfit.plots.canvas import BLUE, GREY, IS_NARROW, PALE, Subject, label, panels
from bootfit.presentation import display

_MOST_TICKS, _LINE, _FAINT = 25, 90, "#D1D5DB"
_FAR = 8
"""A gap this many times the usual one is a code, such as −1000 for the never treated."""


def levels(subject: Subject) -> Figure:
    sets, terms = subject.sketch.levels, subject.result.terms
    shown = [terms[column] for each in sets for _, column in each.columns if column is not None]
    band = " The band holds for them together." * any(each.simultaneous for each in shown)
    caption = (
        f"Each level's coefficient and recommended {display.share(subject.level)} interval. "
        f"A hollow point is the reference.{band}"
    )
    slanted = any(_is_crowded([name for name, _ in each.columns]) for each in sets)
    figure, axes = panels(
        len(sets), caption, columns=1, height=2.6, above=0.35, below=1.2 if slanted else 0.6
    )
    for panel, each in zip(axes, sets, strict=True):
        rows = [None if column is None else terms[column] for _, column in each.columns]
        draw_levels(panel, [name for name, _ in each.columns], rows)
        panel.set_xlabel(label(each.factor))
        if each.title != each.factor:
            panel.set_title(label(each.title, _LINE, 1), loc="left")
    return figure


def draw_levels(panel: Axes, names: Sequence[str], rows: Sequence[Term | None], muted: int = 0) -> None:
    """A reference has no row. The first `muted` rows are grey, and a dashed line parts them from the rest."""
    places, is_reference = _places(names), np.array([row is None for row in rows])
    estimates = np.array([row.estimate if row else 0.0 for row in rows], float)
    at = np.arange(len(rows), dtype=float) if places is None else places
    band = _ends([row.simultaneous if row else Bounds(lower=0, upper=0) for row in rows])
    ends = _ends([row.intervals[row.recommended] if row else None for row in rows])
    panel.axhline(0, color=GREY, linewidth=0.8)
    for part, colour, pale in ((slice(muted), GREY, _FAINT), (slice(muted, None), BLUE, PALE)):
        if any(row and row.simultaneous for row in rows[part]):
            if places is None or len(rows[part]) == 1:
                panel.vlines(at[part], *band[:, part], color=pale, linewidth=9)
            else:
                panel.fill_between(at[part], *band[:, part], color=pale, alpha=0.6, linewidth=0)
        panel.vlines(at[part], *ends[:, part], color=colour)
        panel.plot(
            at[part], np.where(is_reference, np.nan, estimates)[part], "o", color=colour, markersize=4.5
        )
    if 0 < muted < len(rows):
        panel.axvline(at[muted - 1 : muted + 1].mean(), color=GREY, linewidth=0.8, linestyle="--")
    panel.plot(at[is_reference], estimates[is_reference], "o", color=BLUE, markerfacecolor="white")
    step = -(-len(names) // (_MOST_TICKS // 2 if IS_NARROW.get() and places is not None else _MOST_TICKS))
    ticks = slice((muted or int(is_reference.argmax())) % step, None, step)
    slant: dict[str, Any] = (
        {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if _is_crowded(names) else {}
    )
    panel.set_xticks(at[ticks], [label(name, 18, 1) for name in names[ticks]], **slant)


def _is_crowded(names: Sequence[str]) -> bool:
    return min(len(names), _MOST_TICKS) * (max(map(len, names)) + 1) > 1.25 * _LINE


def _places(names: Sequence[str]) -> Floats | None:
    """Along a scale, if the levels are rising numbers."""
    try:
        gaps = np.diff(np.array(names, float))
    except ValueError:
        return None
    if not (len(gaps) and np.isfinite(gaps).all() and gaps.min() > 0):
        return None
    usual = np.median(gaps)
    return np.append(0, np.cumsum(np.where(gaps > _FAR * usual, 2 * usual, gaps)))


def _ends(intervals: Sequence[Bounds | None]) -> Floats:
    return np.array([(each.lower, each.upper) if each else (None, None) for each in intervals], float).T
