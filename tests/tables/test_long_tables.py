"""A long table is typed a batch at a time, which must give what typing each whole column does."""

import datetime
import io

import numpy as np
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bootfit import tables
from bootfit.contract.spec import ReadOptions
from bootfit.errors import LimitError
from bootfit.settings import Limits
from bootfit.tables import upload

ROWS = 300_000
ROW = np.arange(ROWS)
LATE = ROW >= ROWS - 10
COLUMNS = {
    "numbers with late gaps": pa.array(ROW / 7, mask=LATE),
    "singles": pa.array(ROW % 100 / 10, pa.float32()),
    "flags that start missing": pa.array(ROW % 2 == 0, mask=~LATE),
    "late long ids that doubles would merge": pa.array(np.where(LATE, 2**60 + ROW, ROW % 50)),
    "a late long number": pa.array(np.where(LATE, 2**60, ROW % 50)),
    "a late label": pa.array(np.where(LATE, "annex", np.where(ROW % 2, "east", ""))),
    "labels that start missing": pa.array(np.where(LATE, "annex", "east"), mask=~LATE),
    "ordered labels": pa.DictionaryArray.from_arrays(np.where(LATE, 0, 1 + ROW % 2), ["low", "mid", "high"]),
    "times": pa.array(ROW * 3600, pa.timestamp("s", datetime.UTC)),
}


def read(source, limits=None, **options):
    with tables.ingest(io.BytesIO(source), ReadOptions.parse(options), limits or Limits()) as found:
        return found.rows.whole()


def as_parquet(column):
    pq.write_table(pa.table({"it": column}), file := io.BytesIO(), row_group_size=ROWS // 3)
    return file.getvalue()


@pytest.mark.parametrize("options", [{}, {"text": ["it"]}, {"missing": ["0", "east"]}])
@pytest.mark.parametrize("name", COLUMNS)
def test_batches_are_typed_as_the_whole_column_is(monkeypatch, name, options):
    whole = read(source := as_parquet(COLUMNS[name]), **options)
    monkeypatch.setattr(upload, "_ROWS_WORTH_BATCHES", 10)
    batched = read(source, **options)
    assert batched.profile == whole.profile
    assert batched.columns["it"].levels == whole.columns["it"].levels
    np.testing.assert_array_equal(batched.columns["it"].values, whole.columns["it"].values)


def test_only_a_file_with_declared_types_may_pass_the_rows_that_can_be_held():
    limits = Limits(max_held_rows=100)
    assert read(as_parquet(COLUMNS["singles"]), limits).profile.rows == ROWS
    with pytest.raises(LimitError, match="one Parquet file"):
        read(b"it\n" + b"1\n" * 101, limits)
