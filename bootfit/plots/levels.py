"""A term's coefficients on one axis, level by level, as an event study shows them."""

import math
import re
from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from bootfit.arrays import Floats
from bootfit.contract.results import Bounds, Term
from bootfit.contract.sketch import LevelSet
from bootfit.plots.canvas import BLUE, CHARACTER, GREY, IS_NARROW, PALE, Subject, figure_width, label, panels
from bootfit.presentation import display

_LONGEST, _FAINT = 18, "#D1D5DB"
_SLANTED_ROOM = {40: 0.2, 90: 0.125}
"""The inches between two names that are turned by that angle."""
_TIME = re.compile(r"-?\d")
_FAR = 8
"""A gap this many times the usual one is a code, such as −1000 for the never treated."""


def picked(subject: Subject) -> list[LevelSet]:
    """The terms of one model that `show` picks a level of, in its order."""
    terms, found = subject.result.terms, dict[str, LevelSet]()
    sets = {
        terms[column].term: each
        for each in subject.sketch.levels
        for _, column in each.columns
        if column is not None
    }
    for pick in subject.result.shown or ():
        if pick.section == "terms" and pick.term in sets:
            found.setdefault(sets[pick.term].title, sets[pick.term])
    return list(found.values())


def is_event_study(subject: Subject) -> bool:
    """Whether the plot of one model would have an `i()` term over time, which is numbers or dates."""
    sets = picked(subject) if subject.result.shown else subject.sketch.levels
    for each in sets:
        names = [subject.result.terms[column].term for _, column in each.columns if column is not None]
        is_of_indicators = len(names) > 1 and all("::" in name for name in names)
        if is_of_indicators and all(_TIME.match(level) for level, _ in each.columns):
            return True
    return False


def levels(subject: Subject) -> Figure:
    sets, terms = picked(subject) or subject.sketch.levels, subject.result.terms
    shown = [terms[column] for each in sets for _, column in each.columns if column is not None]
    band = " The band holds for them together." * any(each.simultaneous for each in shown)
    caption = (
        f"Each level's coefficient and recommended {display.share(subject.level)} interval. "
        f"A hollow point is the reference.{band}"
    )
    depth = max(_depth([name for name, _ in each.columns]) for each in sets)
    figure, axes = panels(len(sets), caption, columns=1, height=2.6, above=0.35, below=0.6 + depth)
    for panel, each in zip(axes, sets, strict=True):
        rows = [None if column is None else terms[column] for _, column in each.columns]
        draw_levels(panel, [name for name, _ in each.columns], rows)
        panel.set_xlabel(label(each.factor))
        if each.title != each.factor:
            panel.set_title(label(each.title, 48 if IS_NARROW.get() else 90, 1), loc="left")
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
    anchor = muted if 0 < muted < len(rows) else int(is_reference.argmax())
    _name_levels(panel, names, at, anchor)


def _name_levels(panel: Axes, names: Sequence[str], at: Floats, anchor: int) -> None:
    """Name the anchor, and outwards from it each level that has room."""
    angle = _angle(names)
    room = _SLANTED_ROOM[angle] if angle else _room(names)
    inches = (at - at[anchor]) * _axis_inches() / (np.ptp(at) or 1)
    named = {anchor}
    for outwards in (range(anchor, len(names)), range(anchor, -1, -1)):
        last = anchor
        for level in outwards:
            if abs(inches[level] - inches[last]) >= room:
                named.add(level)
                last = level
    ticks = sorted(named)
    slant: dict[str, Any] = {"rotation": angle, "ha": "right", "rotation_mode": "anchor"} if angle else {}
    if angle == 90:
        slant["va"] = "center"
    panel.set_xticks(at[ticks], [label(names[level], _LONGEST, 1) for level in ticks], **slant)


def _angle(names: Sequence[str]) -> int:
    """A number that is left out can be inferred from its neighbours. Words are turned to make room."""
    gap = _axis_inches() / len(names)
    if _places(names) is not None or gap >= _room(names):
        return 0
    return 40 if gap >= _SLANTED_ROOM[40] else 90


def _room(names: Sequence[str]) -> float:
    return CHARACTER * (min(max(map(len, names)), _LONGEST) + 1.5)


def _depth(names: Sequence[str]) -> float:
    """The inches that turned names take below the axis."""
    return _room(names) * math.sin(math.radians(_angle(names)))


def _axis_inches() -> float:
    """From the first level to the last, inside the margins."""
    return (figure_width() - 0.95) / 1.1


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
