"""Kaplan–Meier curves by group, with their pointwise bands."""

from matplotlib.figure import Figure

from bootfit.plots.canvas import COLOURS, IS_NARROW, Subject, label, panels
from bootfit.presentation import display

_LEGEND_LINE = 0.175
"""In inches."""


def survival(subject: Subject) -> Figure:
    shown = subject.sketch.survival
    weighted = "weighted " * any(each.weighted for each in shown)
    caption = (
        f"The {weighted}Kaplan–Meier curves, with pointwise {display.share(subject.level)} bands from "
        f"{shown[0].resamples:,} replicates."
    )
    if any(each.of_model for each in shown):
        caption += " The curves are not adjusted for the model's other terms."
    legend = _LEGEND_LINE * max(len(each.curves) for each in shown)
    figure, axes = panels(len(shown), caption, columns=1, height=3, above=0.35, below=0.65 + legend)
    width = 55 if IS_NARROW.get() else 100
    for panel, each in zip(axes, shown, strict=True):
        lines, names = [], []
        for curve, colour in zip(each.curves, COLOURS, strict=False):
            times, estimate, lower, upper = curve.steps
            panel.fill_between(times, lower, upper, step="post", color=colour, alpha=0.18, linewidth=0)
            lines += panel.step(times, estimate, where="post", color=colour, linewidth=1.4)
            names.append(
                f"{label(curve.label, width - 25, 1)}: {curve.rows:,} rows, {curve.events:,} with the event"
            )
        more = f": the first {len(each.curves)} of {each.groups:,} groups" * (each.groups > len(each.curves))
        panel.set_title(label(each.title + more, width, 1), loc="left", y=1)
        panel.set(xlim=(0, None), ylim=(0, 1.02), xlabel="time", ylabel="survival")
        panel.legend(lines, names, loc="upper left", bbox_to_anchor=(0, -0.15), borderaxespad=0, fontsize=8)
    return figure
