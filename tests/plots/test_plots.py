from xml.etree import ElementTree

import numpy as np
import pandas as pd
import pytest

from bootfit import plots
from bootfit.contract.sketch import Sketch
from bootfit.contract.spec import PlotOptions
from bootfit.errors import NotFoundError, SpecError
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
