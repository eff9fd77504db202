from types import SimpleNamespace

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from bootfit.errors import FitError, SpecError
from bootfit.presentation import display
from bootfit.stats.job import steps
from bootfit.stats.names import SMALLER, VALUES
from tests.stats.toolkit import HOUSES, LARGE, R
from tests.stats.twins import codes, coefficients, design, drawn, ends, finish, replayed, result, uneven


def test_f_is_that_of_anova():
    found = result(HOUSES, LARGE, weights="w", compare="price ~ area + rooms", replicates=99).comparison
    assert [found.statistic, found.df, found.p_value] == pytest.approx(R["anova"], rel=1e-8)


def test_adding_rooms_on_saratoga(public_data):
    frame, smaller = (
        pd.read_csv(public_data / "data" / "Saratoga.txt", sep="\t"),
        "Price ~ Living.Area + Bedrooms + Bathrooms",
    )
    assert result(
        frame, f"{smaller} + Rooms", compare=smaller, replicates=9
    ).comparison.statistic == pytest.approx(9.38959, abs=1e-5)


@pytest.mark.parametrize("fields", [{}, {"cluster": "neighborhood"}, {"scheme": "block"}])
def test_the_resampled_p_value_is_that_of_the_same_hypothesis(fields):
    tests = [{"hypothesis": ["year_sold = 0", "area = 100"]}]
    found = result(
        HOUSES,
        "price ~ area + year_sold + bathrooms",
        compare="price ~ bathrooms + offset(100 * area)",
        tests=tests,
        replicates=499,
        **fields,
    )
    assert found.comparison.resampled_p_value == pytest.approx(found.tests[0].p_value)
    assert found.tests[0].p_value > 0.01


@pytest.mark.parametrize("scheme", ["pairs", "bayesian", "wild"])
def test_a_shift_comes_from_both_models_on_the_same_resamples(scheme):
    frame = HOUSES.assign(rooms=HOUSES.rooms.mask(HOUSES.index < 9))
    finished = finish(frame, "price ~ area + rooms", compare="price ~ area", scheme=scheme, replicates=30)
    x = np.column_stack([np.ones(len(frame)), frame.area, frame.rooms])
    resamples = [steps.replay(finished.job, k) for k in range(1, 31)]
    shifts = [replayed(x, each)[1] - replayed(x[:, :2], each)[1] for each in resamples]
    shift = finished.summary.result.comparison.shifts[1]
    assert shift.smaller == pytest.approx(np.polyfit(frame.area[9:], frame.price[9:], 1)[0])
    assert [shift.intervals["percentile"].lower, shift.sd] == pytest.approx(
        [np.quantile(shifts, 0.025), np.std(shifts, ddof=1)]
    )


@pytest.mark.parametrize(
    ("smaller", "error", "message"),
    [
        ("price ~ bedrooms", SpecError, "uses 'bedrooms'"),
        ("log(price) ~ area", SpecError, "same response"),
        ("price ~ area * rooms", SpecError, "must be the smaller"),
        ("price ~ log(area)", FitError, r"has log\(area\)"),
        ("price ~ I(area + rooms) + rooms", FitError, "nothing to test"),
    ],
)
def test_formulas_that_are_not_nested_are_refused(smaller, error, message):
    with pytest.raises(error, match=message):
        result(HOUSES, "price ~ area + rooms", compare=smaller)


def test_the_resolved_spec_gives_the_same_comparison(twelve):
    tests = [{"hypothesis": ["x", "I(x^2)"]}]
    first = finish(twelve, "y ~ x + I(x^2)", compare="y ~ x", tests=tests, replicates=99)
    assert result(twelve, **first.spec.model_dump()) == first.summary.result


def test_a_shift_has_the_intervals_that_are_asked_for():
    frame, names = uneven(), ["bca", "basic", "jackknife", "studentized"]
    finished = finish(frame, "y ~ x + z", compare="y ~ x", intervals=names, replicates=999)
    shift = finished.summary.result.comparison.shifts[1]

    def moved(rows):
        x, y = design(frame)[rows], frame.y.to_numpy()[rows]
        return np.linalg.lstsq(x, y)[0][1] - np.linalg.lstsq(x[:, :2], y)[0][1]

    values = coefficients(finished)[:, 1] - drawn(finished, SMALLER, VALUES)[:, 1]
    earlier = SimpleNamespace(bootstrap_distribution=values)
    for name in names[:2]:
        expected = stats.bootstrap(
            [np.arange(40)], moved, n_resamples=0, method=name, bootstrap_result=earlier
        )
        assert ends(shift, name) == pytest.approx(tuple(expected.confidence_interval))
    assert (shift.recommended, list(shift.intervals)) == ("bca", [*names, "percentile"])
    assert ends(shift, "studentized") == (None, None)
    assert ("no_interval", None) in codes(finished.summary.result)
    details = {sheet.title: sheet for sheet in display.details(finished.summary.result, finished.spec)}
    assert details["All intervals of the shifts"].rows[1][1] == "bca"
