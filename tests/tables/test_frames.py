import numpy as np
import pandas as pd
import pytest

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
