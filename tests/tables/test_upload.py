import io

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from bootfit.contract.spec import ReadOptions
from bootfit.errors import TableError
from bootfit.settings import Limits
from bootfit.tables import ingest, load, parts, read


def test_the_preview_shows_what_was_understood(table_of):
    profile = table_of("x;ok;day;g\n1,5;true;13.04.2020;a\nInf;;;\n").profile
    assert profile.preview == [
        {"x": 1.5, "ok": True, "day": "2020-04-13", "g": "a"},
        {"x": "Inf", "ok": None, "day": None, "g": None},
    ]


def test_chosen_columns_load_across_parts(monkeypatch):
    monkeypatch.setattr(parts, "PART_BYTES", 2**20)
    rows = 150_000
    content = "x,y,g.h\n" + "".join(
        f"{row},1,{'z' if row < 140_000 else 'a'}{'_' * 20}\n" for row in range(rows)
    )
    with ingest(io.BytesIO(content.encode()), ReadOptions(), Limits()) as upload:
        stored = list(upload.parts())
    table = load(upload.profile, stored, {"g.h", "x"})
    assert len(stored) > 1
    assert list(table.columns) == ["x", "g.h"]
    assert table.columns["x"].values.tolist() == list(range(rows))
    assert table.columns["g.h"].values.tolist() == [1] * 140_000 + [0] * 10_000


def test_a_path_that_cannot_be_opened_is_named(tmp_path):
    with pytest.raises(TableError, match=r"absent\.csv"):
        read(tmp_path / "absent.csv", ReadOptions(), Limits())


def test_parts_are_the_same_by_their_values_not_their_bytes():
    def written(last, **how):
        table = pa.table({"x": [float("nan"), last], "g": ["a", None]})
        pq.write_table(table, file := io.BytesIO(), **how)
        return [file.getvalue()]

    assert parts.same_parts(written(1.0), written(1.0, compression="zstd", row_group_size=1))
    assert not parts.same_parts(written(1.0), written(2.0))
    assert not parts.same_parts(written(1.0), written(1.0) * 2)
