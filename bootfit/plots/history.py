"""A schedule's estimates over its runs, with the watched quantities first."""

from collections.abc import Mapping, Sequence
from datetime import UTC, tzinfo
from itertools import groupby

import numpy as np
from matplotlib.axes import Axes
from matplotlib.dates import date2num
from matplotlib.figure import Figure

from bootfit.arrays import Floats
from bootfit.contract.resources import Anytime, History, Point
from bootfit.errors import ConflictError
from bootfit.formula.coefficients import squeezed
from bootfit.plots.canvas import (
    BLUE,
    COLOURS,
    GREY,
    PALE,
    RED,
    columns_for,
    dated,
    label,
    page_of,
    panels,
    styled,
)
from bootfit.presentation.display_runs import still_stands, verdict

_GREEN, _FAINT, _MANY = COLOURS[2], "#E6EEF5", 40


def history(runs: History, page: int = 1, zone: tzinfo = UTC, narrow: bool = False) -> Figure:
    with styled(narrow):
        return _history(runs, page, zone)


def _history(runs: History, page: int, zone: tzinfo) -> Figure:
    by_term: dict[tuple[str, str], list[Point]] = {}
    for point in runs.points:
        by_term.setdefault((point.section, point.term), []).append(point)
    if not by_term:
        raise ConflictError(
            "There is no history to draw.", hint="It starts with the first run that succeeds."
        )
    watched = {squeezed(name): row for name, row in (runs.anytime or {}).items()}
    series = [
        (points, None if section == "standardized" else watched.get(squeezed(term)))
        for (section, term), points in by_term.items()
    ]
    shown, more = page_of(sorted(series, key=lambda each: _rank(each[1])), page)
    columns, caption = columns_for(len(shown)), f"{_legend(runs.points, watched)} Times are {zone}.{more}"
    above = 0.65 if any(standing and standing.decided for _, standing in shown) else 0.45
    figure, axes = panels(len(shown), caption, columns=columns, height=3 / columns, below=0.45, above=above)
    for panel, (points, standing) in zip(axes, shown, strict=True):
        _draw(panel, points, standing)
        if standing and standing.since:
            title = label(points[0].term, 84 // columns, 1)
            decision = f"{verdict(standing)} on {standing.since.astimezone(zone):%Y-%m-%d}"
            status = "contradicted: was decided" if standing.contradicted else "decided"
            panel.set_title(f"{title}\n{status}\n{decision}", loc="left", y=1, color=_colour(standing))
        else:
            panel.set_title(label(points[0].term, 84 // columns, 2), loc="left", y=1)
        dated(panel.xaxis, zone)
    return figure


def _rank(standing: Anytime | None) -> float:
    return standing.precedence if standing else np.inf


def _colour(row: Anytime | None) -> str:
    if row and row.contradicted:
        return RED
    return _GREEN if row and row.decided else BLUE


def _legend(points: Sequence[Point], watched: Mapping[str, Anytime]) -> str:
    parts = {
        "Each run's estimate and recommended interval.": True,
        "The wider band holds however often you look, and a point is green once that has decided it.": any(
            each.anytime for each in points
        ),
        "A red point contradicts the decision.": any(each.first_contradicted for each in watched.values()),
        "A dashed line marks a new analysis or source.": len({each.spec_revision for each in points}) > 1,
        "Points that are not comparable are not joined.": not all(each.comparable for each in points),
    }
    return " ".join(text for text, applies in parts.items() if applies)


def _draw(panel: Axes, points: Sequence[Point], standing: Anytime | None) -> None:
    times = np.array(date2num([point.time for point in points]))  # type: ignore[no-untyped-call]
    lower, estimate, upper = np.array([(each.lower, each.estimate, each.upper) for each in points], float).T
    anytime = [each.anytime for each in points]
    wider = np.array([(each.lower, each.upper) if each else (None, None) for each in anytime], float).T
    for ends, colour, width in ((wider, _FAINT, 7), (np.array([lower, upper]), PALE, 4)):
        _band(panel, times, ends, colour, width)
    many = len(points) > _MANY
    starts = np.cumsum([not each.comparable for each in points]) + [each.spec_revision for each in points]
    for _, stretch in groupby(range(len(points)), starts.__getitem__):
        if len(joined := list(stretch)) > 1:
            panel.plot(times[joined], estimate[joined], color=BLUE, linewidth=1, rasterized=many)
    colours = [_colour(row) if row and still_stands(row, standing) else BLUE for row in anytime]
    panel.scatter(times, estimate, 2 if many else 16, colours, zorder=3, rasterized=many)
    for place in np.flatnonzero(np.diff([each.spec_revision for each in points])):
        panel.axvline(times[place : place + 2].mean(), color=GREY, linewidth=0.8, linestyle="--")
    value = anytime[-1].value if anytime[-1] else points[-1].against
    if value is not None and (anytime[-1] or ((lower <= value).any() and (upper >= value).any())):
        panel.axhline(value, color=GREY, linewidth=0.8)
    margin = max(np.ptp(times) / 15, 1 / 86_400) if np.ptp(times) else 1
    panel.set_xlim(times.min() - margin, times.max() + margin)


def _band(panel: Axes, times: Floats, ends: Floats, colour: str, width: int) -> None:
    if len(times) > _MANY:
        panel.fill_between(times, *ends, color=colour, linewidth=0, rasterized=True)
    else:
        panel.vlines(times, *ends, color=colour, linewidth=width)
