"""A schedule's estimates over its runs."""

import numpy as np
from matplotlib.dates import date2num
from matplotlib.figure import Figure

from bootfit.errors import ConflictError
from bootfit.plots.canvas import BLUE, GREY, PALE, columns_for, dated, label, page_of, panels, styled
from bootfit.resources import History, Point


@styled()
def history(runs: History, page: int = 1) -> Figure:
    by_term: dict[tuple[str, str], list[Point]] = {}
    for point in runs.points:
        by_term.setdefault((point.section, point.term), []).append(point)
    if not by_term:
        raise ConflictError(
            "There is no history to draw.", hint="It starts with the first run that succeeds."
        )
    shown, more = page_of(list(by_term.values()), page)
    columns, caption = (
        columns_for(len(shown)),
        f"Each run's estimate and recommended interval. Times are UTC.{more}",
    )
    figure, axes = panels(len(shown), caption, columns=columns, height=3 / columns, below=0.45, above=0.4)
    for panel, points in zip(axes, shown, strict=True):
        times = np.array(date2num([point.time for point in points]))  # type: ignore[no-untyped-call]
        lower, estimate, upper = np.array(
            [(each.lower, each.estimate, each.upper) for each in points], float
        ).T
        many = len(points) > 40
        if many:
            panel.fill_between(times, lower, upper, color=PALE, linewidth=0, rasterized=True)
        else:
            panel.vlines(times, lower, upper, color=PALE, linewidth=4)
        panel.plot(
            times, estimate, "-" if many else "o-", color=BLUE, markersize=4, linewidth=1, rasterized=many
        )
        if (lower <= 0).any() and (upper >= 0).any():
            panel.axhline(0, color=GREY, linewidth=0.8)
        margin = max(np.ptp(times) / 15, 1 / 86_400) if np.ptp(times) else 1
        panel.set_xlim(times.min() - margin, times.max() + margin)
        panel.set_title(label(points[0].term, 84 // columns), loc="left", y=1)
        dated(panel.xaxis)
    return figure
