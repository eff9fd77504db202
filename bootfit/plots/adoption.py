"""A staggered treatment's effect by the time since it started."""

from matplotlib.figure import Figure

from bootfit.plots.canvas import IS_NARROW, Subject, label, panels
from bootfit.plots.levels import draw_levels
from bootfit.presentation import answer, digits, display


def adoption(subject: Subject) -> Figure:
    result, staggering = subject.result, subject.result.staggering or {}
    series = {prefix: answer.by_time_since(result, prefix) for prefix in staggering}
    has_earlier = any(time < 0 for since in series.values() for time in since)
    caption = (
        f"The effect on the treated, with recommended {display.share(subject.level)} intervals."
        + " The band holds for them together." * any(row.simultaneous for row in result.section("adoption"))
        + " Grey points are earlier periods, which should be near 0." * has_earlier
    )
    figure, axes = panels(len(series), caption, columns=1, height=2.8, above=0.5, below=0.6)
    rows, width = {row.term: row for row in result.section("adoption")}, 48 if IS_NARROW.get() else 100
    labels = {row.term.term: row.name for row in subject.rows() if result.shown}
    for panel, (prefix, each) in zip(axes, staggering.items(), strict=True):
        since, average = series[prefix], rows[f"{prefix}$average"]
        if since:
            draw_levels(panel, list(map(str, since)), list(since.values()), sum(time < 0 for time in since))
        shown = digits.of(average)
        span = shown.span(average.intervals[average.recommended])
        name = labels.get(average.term) or prefix.removesuffix("adoption").replace("$", ": ") + "average"
        title = [f"{name}: {shown.number(average.estimate)} ({span})"]
        if (test := each.earlier_periods) and test.p_value is not None:
            title.append(f"the earlier periods jointly: {display.stated_p(test)}")
        panel.set_title("\n".join(label(line, width, 1) for line in title), loc="left")
        panel.set_xlabel(label(f"periods of {each.time} since the start", width, 1))
    return figure
