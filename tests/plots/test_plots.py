from itertools import pairwise
from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest
from matplotlib.backends.backend_agg import FigureCanvasAgg

from bootfit import plots
from bootfit.contract.sketch import Sketch
from bootfit.contract.spec import PlotOptions
from bootfit.errors import NotFoundError, SpecError
from bootfit.plots.canvas import label
from bootfit.report import methods, report
from tests.stats.toolkit import HOUSES
from tests.stats.twins import coefficients, finish

AWKWARD = ["<script>", r"$\frac$", "=1+1", "_first"]


def subject(finished, **options):
    stored = Sketch.model_validate_json(finished.summary.sketch.model_dump_json())
    return plots.Subject(finished.summary.result, stored, finished.spec, PlotOptions.parse(options))


def texts(name, shown):
    return "\n".join(ElementTree.fromstring(plots.render(plots.draw(name, shown), "svg")).itertext())


@pytest.mark.parametrize(
    ("formula", "fields"),
    [
        ("price ~ 1", {"replicates": 1}),
        ("I(2 * area) ~ area + I(3 * area)", {}),
        ("price ~ area + neighborhood", {"cluster": "neighborhood"}),
        ("price ~ area + lag(rooms) + central_air", {"kind": "selection", "weights": "w"}),
        (
            "central_air ~ log(area) + offset(rooms / 9)",
            {"model": "logistic", "derived": {"odds": "exp(`log(area)`)"}},
        ),
    ],
)
def test_every_plot_that_a_job_has_is_drawn_and_the_others_say_why(formula, fields):
    shown = subject(finish(HOUSES, formula, **{"replicates": 50} | fields))
    for name in plots.PLOTS:
        if name in plots.available(shown):
            assert plots.render(plots.draw(name, shown), "png").startswith(b"\x89PNG")
        else:
            with pytest.raises(NotFoundError, match=f"no {name} plot: it"):
                plots.draw(name, shown)


def test_an_added_variable_panels_slope_is_the_coefficient():
    shown = subject(finish(HOUSES, "price ~ area + rooms + central_air", weights="w", replicates=9))
    for panel, term in zip(plots.draw("added-variable", shown).axes, shown.result.terms[1:], strict=True):
        x, y = panel.lines[0].get_data()
        assert x @ y / (x @ x) == pytest.approx(term.estimate, rel=1e-4)


def test_lines_are_the_fit_and_the_replicates_band_for_each_level():
    finished = finish(HOUSES, "price ~ area * I(fireplaces > 0) + rooms", replicates=200)
    lines, estimates = (
        finished.summary.sketch.lines[0],
        [term.estimate for term in finished.summary.result.terms],
    )
    assert (lines.x, lines.by.levels, lines.held) == ("area", ["FALSE", "TRUE"], {"rooms": "6"})
    for line in lines.lines:
        x = line.curve[0]
        matrix = np.column_stack([x**0, x, line.level * x**0, 6 * x**0, line.level * x])
        np.testing.assert_allclose(line.curve[1], matrix @ estimates)
        np.testing.assert_allclose(
            line.curve[2:], np.quantile(coefficients(finished) @ matrix.T, [0.025, 0.975], axis=0)
        )
    assert "Held fixed: area" in texts("lines", subject(finished, x="rooms"))
    with pytest.raises(SpecError, match="no option 'x'"):
        plots.draw("pairs", subject(finished, x="rooms"))


def test_the_plots_data_do_not_grow_with_the_rows():
    frame = pd.DataFrame(np.random.default_rng(0).normal(size=(100_000, 3)), columns=["y", "a", "b"])
    frame.loc[777, "y"] = 50
    sketch = finish(frame, "y ~ a + b", replicates=64).summary.sketch
    assert len(sketch.model_dump_json()) < 200_000
    assert 778 in sketch.rows


def test_names_are_shown_as_typed():
    frame = HOUSES.assign(level=[AWKWARD[row % 4] for row in HOUSES.index]).rename(
        columns={"area": "$a$ <b>"}
    )
    finished = finish(frame, "price ~ `$a$ <b>` + level", replicates=50)
    drawn = texts("lines", subject(finished))
    assert all(name in drawn for name in [*AWKWARD, "$a$ <b>"])
    page = report(finished.summary.result, finished.spec, finished.summary.sketch, "<script>")
    assert "<script>" not in page
    assert "level&lt;script&gt;" in page
    assert "http://" not in page and "https://" not in page


def test_the_methods_paragraph_gives_what_a_reader_needs_to_repeat_it():
    frame = HOUSES.assign(area=HOUSES.area.mask(HOUSES.index < 3))
    finished = finish(frame, "price ~ area", scheme="wild", cluster="neighborhood", replicates=1200, seed=77)
    paragraph = methods(finished.summary.result, finished.spec)
    for fact in (
        "290 rows",
        "dropping 3",
        "1,200",
        "seed 77",
        "wild",
        "neighborhood",
        "Rademacher",
        "95%",
        "jackknife",
        "bootfit 0.",
    ):
        assert fact in paragraph


def panel_data():
    rows = pd.DataFrame([(unit, t) for unit in range(16) for t in range(25)], columns=["unit", "t"])
    return rows.assign(
        y=np.random.default_rng(0).exponential(size=len(rows)),
        treated=rows.unit % 2,
        since=rows.t - 12,
        month=[f"{2020 + t // 12}-{t % 12 + 1:02d}" for t in rows.t],
        d=(rows.t >= 8 * (1 + rows.unit % 4)).astype(int),
    )


PANEL = panel_data()
EVENTS = "y ~ i(since, treated, ref = -1) | unit + t"


@pytest.mark.parametrize(
    ("formula", "fields", "expected"),
    [
        ("y ~ d | unit + t", {}, "adoption"),
        ("y ~ d | unit + t", {"show": ["d"]}, "intervals"),
        (EVENTS, {}, "levels"),
        ("y ~ factor(unit)", {}, "intervals"),
        ("Surv(y, d) ~ treated", {}, "survival"),
        ("y ~ t", {"model": "quantile", "quantile": [0.25, 0.75]}, "quantiles"),
        ("y ~ t", {"kind": "validation"}, "calibration"),
        ("y ~ t + d", {"kind": "selection"}, "inclusion"),
    ],
)
def test_the_leading_plot_suits_the_job(formula, fields, expected):
    assert plots.leading(subject(finish(PANEL, formula, replicates=20, **fields)))[0] == expected


@pytest.mark.parametrize("narrow", [False, True])
@pytest.mark.parametrize("formula", [EVENTS, "y ~ i(month, treated, ref = '2020-12') | unit + t"])
def test_the_labels_of_25_periods_do_not_overprint(formula, narrow):
    figure = plots.draw("levels", subject(finish(PANEL, formula, replicates=20), narrow=narrow))
    FigureCanvasAgg(figure).draw()
    labels = figure.axes[0].get_xticklabels()
    assert len(labels) >= 8
    if labels[0].get_rotation() in (0, 90):
        boxes = [each.get_window_extent() for each in labels]
        assert all(left.x1 < right.x0 for left, right in pairwise(boxes))


def row_names(shown):
    return [each.get_text() for each in plots.draw("intervals", shown).axes[0].get_yticklabels()]


def test_the_interval_plot_has_what_show_picks_and_the_rest_among_the_details():
    show = {"rooms": "A room", "area": "A square foot"}
    finished = finish(HOUSES, "price ~ area + rooms", show=show, replicates=20)
    assert row_names(subject(finished)) == ["A room", "A square foot"]
    assert row_names(subject(finished, details=True)) == ["A room", "A square foot", "(Intercept)"]


@pytest.mark.parametrize(
    ("formula", "fields", "transform"),
    [
        ("price ~ area + rooms", {}, float),
        ("central_air ~ rooms + fireplaces", {"model": "logistic"}, np.log),
    ],
)
def test_each_estimate_can_be_read_from_the_next_axis_below_it(formula, fields, transform):
    shown = subject(
        finish(HOUSES, formula, show=formula.split(" ~ ")[1].split(" + "), replicates=50, **fields)
    )
    (panel,) = plots.draw("intervals", shown).axes
    points = [line.get_xydata()[0] for line in panel.lines if line.get_marker() == "o"]
    ticks = [text for text in panel.texts if text.get_ha() == "center"]
    for (x, y), term in zip(points, shown.result.terms[1:], strict=True):
        below = min(tick.get_position()[1] for tick in ticks if tick.get_position()[1] > y)
        axis = [tick for tick in ticks if tick.get_position()[1] == below]
        values = [transform(float(tick.get_text().replace("−", "-").replace("k", "e3"))) for tick in axis]
        line = np.polyfit([float(tick.get_position()[0]) for tick in axis], values, 1)
        assert np.polyval(line, x) == pytest.approx(term.estimate)


def test_a_name_is_wrapped_between_its_words():
    assert label("neighborhoodNorth_Ames:year_built", 20) == "neighborhoodNorth_\nAmes:year_built"
    assert label("a neighborhoodStoneBrook", 23) == "a\nneighborhoodStoneBrook"
