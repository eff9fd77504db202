import numpy as np
import pandas as pd
import pytest

from bootfit import tables
from bootfit.contract.spec import Spec
from bootfit.formula import build
from bootfit.settings import Limits

MONTHS = pd.date_range("2019-09-01", periods=14, freq="MS")
GRIDS = {
    "years": np.arange(1990, 2004),
    "every fifth year": np.arange(1950, 2020, 5),
    "tenths": np.arange(14) / 10,
    "decimal years": np.round(2019 + np.arange(14) / 12, 3),
    "hours": pd.date_range("2020-01-01", periods=14, freq="h"),
    "days": pd.date_range("2020-02-22", periods=14),
    "days as clocks change": pd.date_range("2020-03-22", periods=14, tz="Europe/Paris").tz_convert("UTC"),
    "four weeks": pd.date_range("2020-01-01", periods=14, freq="28D"),
    "month starts": MONTHS,
    "month ends": pd.date_range("2019-09-01", periods=14, freq="ME"),
    "last weekdays of months": pd.date_range("2019-09-01", periods=14, freq="BME"),
    "quarters": pd.date_range("2019-01-01", periods=14, freq="QE"),
    "new years": pd.date_range("2001-01-01", periods=14, freq="YS"),
    "201909": MONTHS.strftime("%Y%m").astype(int),
    "20190901": MONTHS.strftime("%Y%m%d").astype(int),
    "20191": 20190 + np.arange(14) // 4 * 10 + np.arange(14) % 4 + 1,
    "2019.1": 2019 + np.arange(14) // 4 + (np.arange(14) % 4 + 1) / 10,
    "2019.09": MONTHS.strftime("%Y.%m").astype(float),
    "two decimals": np.round(2019 + np.arange(14) / 12, 2),
    "202053": pd.date_range("2020-11-02", periods=14, freq="7D").strftime("%G%V").astype(int),
    "1995-96": [f"{year}-{(year + 1) % 100:02}" for year in range(1995, 2009)],
    "2019M09": MONTHS.strftime("%YM%m"),
    "2019-Q1": pd.period_range("2019Q1", periods=14, freq="Q").strftime("%Y-Q%q"),
    "2020-W53": pd.date_range("2020-11-02", periods=14, freq="7D").strftime("%G-W%V"),
}


def lagged(times, **fields):
    """The rows that have a lag, the row that it comes from, and the note."""
    frame = pd.DataFrame({"t": times, "row": np.arange(len(times)), "y": 1.0})
    design = build(
        Spec(formula="y ~ lag(row)", order_by="t", **fields), tables.from_frame(frame, Limits()), Limits()
    )
    note = next((note.message for note in design.notes if note.code == "time_gaps"), None)
    return dict(zip(design.rows, design.matrix()[:, 1], strict=True)), note


def by_row(count, without=()):
    return {row: row - 1 for row in range(1, count) if row not in without}


@pytest.mark.parametrize("name", GRIDS)
def test_on_a_grid_only_a_lag_across_a_hole_is_missing(name):
    assert lagged(GRIDS[name]) == (by_row(14), None)
    holed = pd.Index(GRIDS[name]).delete(6)
    lags, note = lagged(holed)
    assert lags == by_row(13, [6])
    assert "1 gap. lag() goes by time" in note
    lags, note = lagged(holed, gaps="ignore")
    assert lags == by_row(13)
    assert "previous row" in note


@pytest.mark.parametrize(
    ("times", "found", "across"),
    [
        (pd.bdate_range("2024-01-03", periods=12), "skip weekends", [3, 8]),
        ([0, 1, 2, 3.5, 4.5, 7.2], "unevenly spaced", [3, 5]),
        ([0, 1, 2, 3, 5, 8, 12, 17], "unevenly spaced", [4, 5, 6, 7]),
    ],
)
def test_other_times_go_by_row_unless_gaps_says_otherwise(times, found, across):
    lags, note = lagged(times)
    assert lags == by_row(len(times))
    assert found in note
    assert lagged(times, gaps="missing")[0] == by_row(len(times), across)
