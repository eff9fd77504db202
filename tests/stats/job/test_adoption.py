import tracemalloc

import numpy as np
import pandas as pd
import pytest

from tests.stats.trial import replicates, resampled
from tests.stats.twins import ends, finish, result
from tests.stats.weighting import PANEL, R, imputed

FORMULA = "y ~ d + x | unit + year"


def by_name(found):
    return {row.term.removeprefix("adoption$"): row.estimate for row in found.adoption}


@pytest.mark.parametrize("case", R["adoption"].values(), ids=R["adoption"])
def test_the_rows_are_an_imputation_on_the_data_and_on_each_resample(case):
    finished = finish(PANEL, replicates=4, **case["fields"])
    found = finished.summary.result
    assert by_name(found) == pytest.approx(case["rows"], abs=1e-6)
    assert found.terms[0].estimate == pytest.approx(case["coefficient"])
    assert finished.spec.cluster == "unit"
    covariates = ["x"] if "x" in case["fields"]["formula"] else []
    for k, values in enumerate(replicates(finished, "adoption"), 1):
        expected = imputed(resampled(PANEL, finished, k), covariates)
        assert values == pytest.approx(
            [expected.get(name, np.nan) for name in by_name(found)], abs=1e-5, nan_ok=True
        )


def test_a_finite_population_is_imputed_only_if_its_units_were_sampled_whole():
    frame = PANEL.assign(size=100_000)
    assert result(frame, FORMULA, population="size", cluster="unit", replicates=9).adoption
    found = result(frame, FORMULA, population="size", replicates=9)
    assert not found.adoption
    assert any("whole units must be the clusters" in note.message for note in found.notes)


def test_a_resample_that_cannot_impute_some_rows_still_gives_the_average():
    frame = PANEL.query("start < 3000 | unit == 6").reset_index(drop=True)
    finished = finish(frame, FORMULA, replicates=8)
    resamples = [resampled(frame, finished, k) for k in range(1, 9)]
    assert not all(6 in rows.unit.to_numpy() for rows in resamples)
    expected = [imputed(rows, ["x"])["average"] for rows in resamples]
    assert replicates(finished, "adoption")[:, 0] == pytest.approx(expected)


def test_memory_under_replicate_weights_grows_with_the_rows_alone():
    def peak(copies):
        frame = pd.concat(
            [PANEL.assign(unit=PANEL.unit + 1000 * k) for k in range(copies)], ignore_index=True
        )
        frame["w"] = 1.0
        frame[["rep1", "rep2"]] = np.random.default_rng(0).exponential(size=(len(frame), 2))
        tracemalloc.start()
        found = result(
            frame, FORMULA, weights="w", replicate_weights={"columns": "rep*", "type": "bootstrap"}
        )
        most = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
        assert found.adoption
        return most

    peak(1)
    assert peak(80) < 6 * peak(20)


def test_an_event_study_gets_the_same_rows():
    frame = PANEL.assign(since=(PANEL.year - PANEL.start).where(PANEL.start < 3000, -1000))
    found = result(frame, "y ~ i(since, ref = c(-1, -1000)) + x | unit + year", replicates=4)
    assert by_name(found) == pytest.approx(R["adoption"]["covariates"]["rows"], abs=1e-6)


def test_the_rows_come_first_with_a_simultaneous_band():
    found = result(PANEL, FORMULA, replicates=200)
    assert next(iter(found.quantities())).term == "adoption$average"
    about = found.staggering["adoption"]
    assert (about.treatment, about.unit, about.time) == ("d", "unit", "year")
    row = next(row for row in found.adoption if row.term == "adoption$since::1")
    assert row.simultaneous.lower < ends(row, row.recommended)[0]


@pytest.mark.parametrize(("slope", "rejects"), [(0, False), (1, True)])
def test_the_earlier_periods_test_finds_a_trend(slope, rejects):
    frame = PANEL.assign(y=PANEL.y + slope * (PANEL.start < 3000) * (PANEL.year - 2000))
    test = result(frame, FORMULA, replicates=200).staggering["adoption"].earlier_periods
    assert (test.p_value < 0.05) == rejects


def test_few_treated_units_get_the_placebo_interval():
    frame = PANEL.assign(d=PANEL.d * PANEL.unit.isin([3, 4]))
    assert result(frame, FORMULA, replicates=50).adoption[0].recommended == "placebo"


def test_a_treatment_that_switches_off_is_noted():
    frame = PANEL.assign(d=PANEL.d.mask((PANEL.unit == 3) & (PANEL.year > 2009), 0))
    assert "treatment_reverses" in {note.code for note in result(frame, FORMULA, replicates=4).notes}
    assert "treatment_reverses" not in {note.code for note in result(PANEL, FORMULA, replicates=4).notes}


def test_an_event_study_counts_from_a_start_whose_row_is_missing():
    frame = PANEL.assign(since=(PANEL.year - PANEL.start).where(PANEL.start < 3000, -1000), weight=1.0)
    frame = frame.query("since != 0 | unit > 10")
    found = result(frame, "y ~ i(since, ref = c(-1, -1000)) + x | unit + year", replicates=4)
    assert by_name(found) == pytest.approx(imputed(frame, ["x"]), abs=1e-6)
