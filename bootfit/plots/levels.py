"""A term's coefficients on one axis, level by level, as an event study shows them."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bootfit.arrays import Floats
from bootfit.contract.results import Bounds, Term
from bootfit.contract.sketch import LevelSet
from bootfit.plots.canvas import BLUE, GREY, PALE, Subject, label, panels
from bootfit.presentation import display

_MOST_TICKS, _LINE = 25, 90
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
        _draw(panel, each, terms)
    return figure


def _draw(panel: Axes, shown: LevelSet, terms: Sequence[Term]) -> None:
    names = [name for name, _ in shown.columns]
    rows = [None if column is None else terms[column] for _, column in shown.columns]
    places, is_reference = _places(names), np.array([row is None for row in rows])
    estimates = np.array([row.estimate if row else 0.0 for row in rows], float)
    at = np.arange(len(rows), dtype=float) if places is None else places
    if any(row and row.simultaneous for row in rows):
        lower, upper = _ends([row.simultaneous if row else Bounds(lower=0, upper=0) for row in rows])
        if places is None:
            panel.vlines(at, lower, upper, color=PALE, linewidth=9)
        else:
            panel.fill_between(at, lower, upper, color=PALE, alpha=0.6, linewidth=0)
    panel.axhline(0, color=GREY, linewidth=0.8)
    panel.vlines(at, *_ends([row.intervals[row.recommended] if row else None for row in rows]), color=BLUE)
    panel.plot(at[~is_reference], estimates[~is_reference], "o", color=BLUE, markersize=4.5)
    panel.plot(at[is_reference], estimates[is_reference], "o", color=BLUE, markerfacecolor="white")
    step = -(-len(names) // _MOST_TICKS)
    ticks = slice(int(is_reference.argmax()) % step, None, step)
    slant: dict[str, Any] = (
        {"rotation": 40, "ha": "right", "rotation_mode": "anchor"} if _is_crowded(names) else {}
    )
    panel.set_xticks(at[ticks], [label(name, 18, 1) for name in names[ticks]], **slant)
    panel.set_xlabel(label(shown.factor))
    if shown.title != shown.factor:
        panel.set_title(label(shown.title, _LINE, 1), loc="left")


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
