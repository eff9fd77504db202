import duckdb
import numpy as np
import pandas as pd
import polars as pl
import pyarrow as pa
import pytest

import bootfit
from bootfit.errors import TableError
from bootfit.settings import Limits
from bootfit.tables import from_frame


@pytest.mark.parametrize("order", [["low", "mid", "high"], [30, 20, 10]])
def test_a_categorical_keeps_its_order(order):
    frame = pd.DataFrame({"g": pd.Categorical([order[2], None, order[0]], order)})
    column = from_frame(frame, Limits()).columns["g"]
    assert (column.levels, column.values.tolist()) == ((str(order[0]), str(order[2])), [1, -1, 0])


def test_nullable_and_mixed_columns_keep_their_values(values_in):
    frame = pd.DataFrame(
        {
            0: pd.array([1, None], "Int64"),
            "ok": pd.array([None, True], "boolean"),
            "g": pd.array(["a", None], "string"),
            "mixed": [np.float64(1.234), "2.5"],
            "day": pd.to_datetime(["1970-01-02 12:00", None], utc=True),
            "none": [None, None],
        }
    )
    assert values_in(from_frame(frame, Limits())) == {
        "0": [1, None],
        "ok": [None, 1],
        "g": ["a", None],
        "mixed": [1.234, 2.5],
        "day": [1.5, None],
        "none": [None, None],
    }


def test_only_a_named_index_becomes_a_column():
    frame = pd.DataFrame({"x": [1, 2]}, index=[7, 9])
    assert list(from_frame(frame, Limits()).columns) == ["x"]
    firm = from_frame(frame.rename_axis("firm"), Limits()).columns["firm"]
    assert (firm.values.tolist(), firm.profile.row_names) == ([7, 9], True)


@pytest.mark.parametrize(
    ("frame", "message"),
    [(pd.DataFrame([[1, 2]], columns=[1, "1"]), "repeats '1'"), (pd.DataFrame(), "no rows")],
)
def test_a_frame_that_is_no_table_is_refused(frame, message):
    with pytest.raises(TableError, match=message):
        from_frame(frame, Limits())


def mixed():
    random = np.random.default_rng(0)
    return pd.DataFrame(
        {
            "y": random.normal(size=40),
            "dose": np.float32(random.integers(1, 5, 40) / 10),
            "town": random.choice(["west", "east", "north"], 40),
            "size": pd.Categorical(random.choice([100000, 2, 30], 40), [30, 2, 100000]),
            "day": pd.date_range("2022-03-01", periods=40),
            "local": pd.Timestamp("2022-03-20", tz="Europe/Paris")
            + pd.to_timedelta(random.random(40) * 20, "D"),
            "spent": pd.to_timedelta(random.integers(9000, size=40), "s"),
            "ok": random.random(40) < 0.5,
        }
    )


@pytest.mark.parametrize(
    "convert",
    [
        pl.from_pandas,
        lambda frame: pl.from_pandas(frame).with_columns(pl.col("town").cast(pl.Categorical)),
        pa.Table.from_pandas,
        lambda frame: pa.Table.from_pandas(frame).to_reader(7),
        lambda frame: duckdb.from_df(frame),
    ],
)
def test_any_arrow_stream_is_a_frame(convert):
    frame = mixed().drop(columns="size")
    ours, pandas = (
        bootfit.fit(each, "y ~ .", replicates=9, seed=1).table() for each in (convert(frame), frame)
    )
    pd.testing.assert_frame_equal(ours, pandas, rtol=1e-6)


def test_an_enum_keeps_its_order():
    order = ["low", "mid", "high"]
    in_polars = pl.DataFrame({"g": pl.Series(["high", "low"], dtype=pl.Enum(order))})
    in_duckdb = duckdb.sql("SELECT unnest(['high', 'low'])::ENUM('low', 'mid', 'high') AS g")
    assert [from_frame(each, Limits()).columns["g"].levels for each in (in_polars, in_duckdb)] == [
        ("low", "high")
    ] * 2


def test_the_fitted_frames_own_rows_can_be_predicted():
    frame = mixed().assign(unused=[[1]] * 40)
    found = bootfit.fit(frame, "y ~ . - unused", predict=frame, replicates=9).result
    residuals = frame.y - [row.estimate for row in found.predictions]
    assert residuals @ residuals == pytest.approx(found.fit.sigma**2 * found.fit.df_residual)
    assert "extrapolation" not in {note.code for note in found.notes}
    assert bootfit.fit(frame, "y ~ size", predict=[{"size": 100000}], replicates=9).result.predictions


def test_a_frame_takes_missing():
    assert (
        bootfit.fit(mixed(), "y ~ dose", missing=["0.1"], replicates=9).result.rows.dropped
        == (mixed().dose < 0.15).sum()
    )
