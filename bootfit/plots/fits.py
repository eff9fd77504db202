"""Plots of the rows, and of the fit among them."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.figure import Figure

from bootfit.arrays import Floats
from bootfit.contract.sketch import Lines, Variable
from bootfit.errors import NotFoundError
from bootfit.plots.canvas import (
    BLUE,
    COLOURS,
    INK,
    RED,
    Subject,
    columns_for,
    dated,
    label,
    numbered,
    panels,
    title_width,
)
from bootfit.presentation import display

_MARKERS, _DASHES = "o^sDvP*X", ("-", "--", "-.", ":")
_PAIRED, _NAMED_ROWS = 6, 3


def residuals(subject: Subject) -> Figure:
    sketch, words = subject.sketch, subject.result.vocabulary
    named = " Numbers are the most influential rows." * bool(subject.result.influence)
    caption = f"{words.residual_advice}{named}{_sampled(subject)}"
    figure, (spread, normal) = panels(2, caption, columns=2, height=3, left=0.8)
    _points(spread, sketch.fitted, sketch.residuals)
    spread.axhline(0, color=INK, linewidth=0.8)
    for at in np.flatnonzero(
        np.isin(sketch.rows, [each.row for each in subject.result.influence[:_NAMED_ROWS]])
    ):
        spread.annotate(
            str(sketch.rows[at]),
            (sketch.fitted[at], sketch.residuals[at]),
            (-4, 3),
            textcoords="offset points",
            ha="right",
            fontsize=7,
        )
    kind = words.residual or ("weighted residual" if sketch.weighted else "residual")
    spread.set(xlabel=_fitted(subject, 50), ylabel=kind)
    normal.plot(*sketch.quantiles, ".", color=BLUE, markersize=4)
    normal.axline((0, 0), slope=1, color=INK, linewidth=0.8)
    normal.set(xlabel="normal quantile", ylabel="standardised residual")
    return figure


def predicted(subject: Subject) -> Figure:
    sketch, fit = subject.sketch, subject.result.fit
    summary = f"the {fit.quantile:g} quantiles" if fit and fit.quantile else "means"
    caption = (
        f"The diamonds are {summary} within bins of the fitted value. "
        f"They follow the line if the model is right on average.{_sampled(subject)}"
    )
    figure, (panel,) = panels(1, caption, columns=1, height=4, left=0.8)
    _points(panel, sketch.fitted, sketch.response.values)
    ends = [sketch.fitted.min(), sketch.fitted.max()]
    panel.plot(ends, ends, color=INK, linewidth=0.8)
    panel.plot(*sketch.bins, "D", color=RED, markersize=4)
    panel.set(xlabel=_fitted(subject, 90), ylabel=label(f"actual {sketch.response.name}", 55))
    return figure


def calibration(subject: Subject) -> Figure:
    validation = subject.result.validation
    assert validation
    points = np.array([(part.predicted, part.observed) for part in validation.calibration or ()], float)
    caption = (
        "Each diamond is the mean of some rows, as predicted by fits that had not seen them. "
        "They follow the line if the predictions can be taken at face value. A flatter run means overfitting."
    )
    figure, (panel,) = panels(1, caption, columns=1, height=4, left=0.8)
    ends = [np.nanmin(points), np.nanmax(points)]
    panel.plot(ends, ends, color=INK, linewidth=0.8)
    panel.plot(*points.T, "D-", color=RED, markersize=4, linewidth=0.8)
    panel.set(xlabel="cross-validated prediction", ylabel=label(f"actual {subject.sketch.response.name}", 55))
    return figure


def added_variable(subject: Subject) -> Figure:
    sketch, terms = subject.sketch, subject.result.terms
    response, count = subject.result.vocabulary.linear_predictor or sketch.response.name, len(sketch.partials)
    cut = f" These are {count} of {len(terms):,} columns." * (
        count + 1 < sum(term.estimate is not None for term in terms)
    )
    caption = (
        f"Each column against {response}, both with the other terms taken out. "
        f"The slope is the coefficient.{cut}{_sampled(subject)}"
    )
    columns = columns_for(count)
    figure, axes = panels(
        count, caption, columns=columns, height=4 / columns, left=0.55, below=0.5, above=0.4
    )
    for panel, (place, x) in zip(axes, sketch.partials.items(), strict=True):
        slope, ends = terms[place].estimate or 0, np.array([x.min(), x.max()])
        _points(panel, x, slope * x + sketch.residuals, small=columns > 2)
        panel.plot(ends, slope * ends, color=RED)
        panel.set_title(label(terms[place].term, title_width(columns)), loc="left", y=1)
        panel.set_xlabel(f"slope {display.number(slope, 4)}", color=RED)
    return figure


def pairs(subject: Subject) -> Figure:
    every = [subject.sketch.response, *subject.sketch.predictors]
    variables, size = every[:_PAIRED], min(len(every), _PAIRED) - 1
    cut = f" Only the first {size} predictors are shown." * (len(every) > _PAIRED)
    figure, _ = panels(
        1,
        f"The variables against each other. Levels are jittered.{cut}{_sampled(subject)}",
        columns=1,
        height=min(6.2, 2 + 1.5 * size),
        left=1.1,
        below=0.85,
    )
    box = figure.axes[0].get_position()
    figure.axes[0].remove()
    grid = figure.add_gridspec(
        size, size, left=box.x0, right=box.x1, bottom=box.y0, top=box.y1, hspace=0.1, wspace=0.1
    )
    across, down = variables[:0:-1], variables[:-1]
    for row, y in enumerate(down):
        for column, x in enumerate(across[: size - row]):
            panel = figure.add_subplot(grid[size - 1 - row, column])
            _points(panel, _jittered(x, 1), _jittered(y, 2), small=size > 2)
            _axis(panel.xaxis, x, 95 // size, shown=row == 0)
            _axis(panel.yaxis, y, 70 // size, shown=column == 0)
    return figure


def lines(subject: Subject) -> Figure:
    sketch, chosen = subject.sketch, _chosen_lines(subject)
    x, by = next(each for each in sketch.predictors if each.name == chosen.x), chosen.by
    held = f" Held fixed: {', '.join(f'{name} = {value}' for name, value in chosen.held.items())}." * bool(
        chosen.held
    )
    responses = sketch.response.values
    if chosen.adjusted is not None:
        responses, held = chosen.adjusted, f"{held} The points are moved to that offset."
    caption = (
        f"The fitted {subject.result.vocabulary.mean or 'lines'}, "
        f"with pointwise {display.share(subject.level)} bands from the replicates.{_sampled(subject)}{held}"
    )
    figure, (panel,) = panels(1, caption, columns=1, height=4.2, left=0.8)
    drawn = []
    for line in chosen.lines:
        colour, own = COLOURS[line.level], by.values == line.level if by else slice(None)
        _points(
            panel,
            x.values[own],
            responses[own],
            colour=colour,
            marker=_MARKERS[line.level],
            faint=True,
        )
        panel.fill_between(line.curve[0], *line.curve[2:], color=colour, alpha=0.25, linewidth=0, zorder=3)
        drawn += panel.plot(
            *line.curve[:2],
            color=colour,
            linewidth=2.2,
            linestyle=_DASHES[line.level % len(_DASHES)],
            zorder=4,
        )
    if by:
        legend = panel.legend(
            drawn, ["level"] * len(drawn), title=label(by.name, 40), alignment="left", loc="best"
        )
        # A label given to `legend` would be dropped if it began with an underscore.
        for text, line in zip(legend.get_texts(), chosen.lines, strict=True):
            text.set_text(label(by.levels[line.level], 40, 1) + _slope(line.curve))
    _axis(panel.xaxis, x, 90, ticks=6)
    _axis(panel.yaxis, sketch.response, 55, ticks=6)
    return figure


def _slope(curve: Floats) -> str:
    """Only for a line that is straight."""
    with np.errstate(all="ignore"):
        slopes = np.diff(curve[1]) / np.diff(curve[0])
    return f", slope {display.number(slopes[0], 4)}" if np.allclose(slopes, slopes[0], atol=0) else ""


def _chosen_lines(subject: Subject) -> Lines:
    options, offered = subject.options, [(each.x, each.by and each.by.name) for each in subject.sketch.lines]
    for each, (x, by) in zip(subject.sketch.lines, offered, strict=True):
        if options.x in (None, x) and options.by in (None, by):
            return each
    choices = "; ".join(f"x={x}" + f", by={by}" * bool(by) for x, by in offered)
    raise NotFoundError("The job has no lines for that x and by.", hint=f"It has: {choices}.")


def _points(
    panel: Axes,
    x: Floats,
    y: Floats,
    *,
    colour: str = BLUE,
    marker: str = "o",
    small: bool = False,
    faint: bool = False,
) -> None:
    """Many points go into an SVG as one small picture."""
    many = len(x) > 150
    alpha = (0.2 if faint else 0.35) if many else 0.7
    size = (2 if small else 3.5) + 1.5 * (not many)
    panel.plot(
        x, y, marker, color=colour, alpha=alpha, markersize=size, markeredgewidth=0, rasterized=many or small
    )


def _axis(axis: Axis, variable: Variable, width: int, *, shown: bool = True, ticks: int = 3) -> None:
    if not shown or len(variable.levels) > 6:
        axis.set_ticks([])
    elif variable.levels:
        axis.set_ticks(
            range(len(variable.levels)),
            [label(level, max(3, min(8, width // len(variable.levels))), 1) for level in variable.levels],
        )
    elif variable.is_date:
        dated(axis)
    else:
        numbered(axis, ticks)
    if shown:
        axis.set_label_text(label(variable.name, width))


def _jittered(variable: Variable, seed: int) -> Floats:
    noise = np.random.default_rng(seed).uniform(-0.2, 0.2, len(variable.values))
    return np.asarray(variable.values + noise * bool(variable.levels))


def _fitted(subject: Subject, width: int) -> str:
    mean, response = subject.result.vocabulary.mean, subject.sketch.response.name
    return label(f"fitted {mean} of {response}" if mean else f"fitted {response}", width)


def _sampled(subject: Subject) -> str:
    drawn, used = len(subject.sketch.rows), subject.result.rows.used
    which = (
        "from an excerpt that may lack the most extreme"
        if subject.sketch.of_excerpt
        else "the most extreme among them"
    )
    return f" {drawn:,} of the {used:,} rows are drawn, {which}." * (drawn < used)
