import errno
import gzip
import io
import json
import random
import subprocess
import sys
import uuid
import zipfile
from contextlib import suppress
from datetime import date, datetime, time
from decimal import Decimal
from pathlib import Path

import duckdb
import openpyxl
import pandas as pd
import pyarrow as pa
import pyarrow.parquet as pq
import pyreadstat
import pytest
import xlwt

from bootfit.contract.spec import ReadOptions
from bootfit.errors import LimitError, TableError
from bootfit.settings import Limits
from bootfit.tables import read
from bootfit.tables.grid import damage_reported

ROWS = [["x", "g", "ok"], [1.234, "low", True], [None, "high", False], [3, "low", True]]
RECORDS = [dict(zip(ROWS[0], row, strict=True)) for row in ROWS[1:]]
EXPECTED = {"x": [1.234, None, 3], "g": ["low", "high", "low"], "ok": [1, 0, 1]}


def saved(save):
    file = io.BytesIO()
    save(file)
    return file.getvalue()


def xlsx(far=None, **sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        sheet = book.create_sheet(name)
        for row in rows:
            sheet.append(row)
        if far:
            sheet[far] = 1
    return saved(book.save)


def xls(rows):
    book = xlwt.Workbook()
    sheet = book.add_sheet("data")
    for at, row in enumerate(rows):
        for column, value in enumerate(row):
            sheet.write(at, column, value)
    return saved(book.save)


def parquet(**columns):
    return saved(lambda file: pq.write_table(pa.table(columns), file))


def dta(frame, **options):
    return saved(
        lambda file: frame.to_stata(file, write_index=False, time_stamp=datetime(2020, 1, 1), **options)
    )


FILES = {
    "csv": b"x,g,ok\n1.234,low,TRUE\n,high,FALSE\n3,low,TRUE\n",
    "xlsx": xlsx(data=[["A title"], [], *ROWS]),
    "xls": xls(ROWS),
    "json": json.dumps(RECORDS, indent=1).encode(),
    "json lines": "\n".join(map(json.dumps, RECORDS)).encode(),
    "parquet": saved(pd.DataFrame(RECORDS).to_parquet),
    "dta 114": dta(pd.DataFrame(RECORDS)),
    "dta 118": dta(pd.DataFrame(RECORDS), version=118),
}


@pytest.mark.parametrize("pack", [bytes, gzip.compress])
@pytest.mark.parametrize("name", FILES)
def test_each_format_is_told_from_its_content(table_of, values_in, name, pack):
    assert values_in(table_of(pack(FILES[name]))) == EXPECTED


@pytest.mark.parametrize(
    ("name", "option"),
    [
        ("csv", "sheet"),
        ("xlsx", "delimiter"),
        ("json", "sheet"),
        ("parquet", "encoding"),
        ("dta 114", "sheet"),
    ],
)
def test_an_option_of_another_format_is_refused(table_of, name, option):
    with pytest.raises(TableError, match=f"'{option}' does not apply"):
        table_of(FILES[name], **{option: "1"})


def test_several_sheets_need_a_choice(table_of, values_in):
    book = xlsx(notes=[["n"], [1]], data=ROWS)
    with pytest.raises(TableError, match=r"'notes', 'data'.*'sheet'"):
        table_of(book)
    assert values_in(table_of(book, sheet="data")) == values_in(table_of(book, sheet="3")) == EXPECTED


def test_a_sheet_of_words_is_passed_over(table_of, values_in):
    assert values_in(table_of(xlsx(about=[["Read me"], ["Made in 2020"]], data=ROWS))) == EXPECTED


def test_a_sheet_keeps_its_numbers_beside_typed_text(table_of, values_in):
    book = xlsx(data=[["x", "day"], [1.234, date(1970, 1, 3)], ["2,5", "#N/A"]])
    assert values_in(table_of(book, decimal=",")) == {"x": [1.234, 2.5], "day": [2, None]}
    assert "'2,5'" in table_of(book).columns["x"].profile.problem


@pytest.mark.parametrize("far", ["XFD1048576", "CA1000000"])
def test_a_far_cell_is_refused(table_of, far):
    with pytest.raises(TableError, match="far from the table"):
        table_of(xlsx(far, data=ROWS))


def test_a_key_may_first_occur_late(table_of, values_in):
    assert values_in(table_of('{"x": 1}\n{"y": 2, "x": 3}')) == {"x": [1, 3], "y": [None, 2]}


@pytest.mark.parametrize(
    "content", ['[{"x": 1}', '[{"x": [1]}]', '[{"x": 1, "x": 2}]', "[[1, 2]]", '// c\n[{"x": 1}]']
)
def test_json_that_is_not_whole_flat_records_is_refused(table_of, content):
    with pytest.raises(TableError, match="JSON"):
        table_of(content)


def test_parquet_keeps_its_types(table_of, values_in):
    content = parquet(
        text=["1", "NA"],
        day=[date(1970, 1, 2), None],
        cost=[Decimal("0.3"), Decimal("1.1")],
        id=[2**60, 2**60 + 1],
    )
    expected = {"text": ["1", "NA"], "day": [1, None], "cost": [0.3, 1.1], "id": [str(2**60), str(2**60 + 1)]}
    assert values_in(table_of(content)) == expected


def test_delta_encoded_text_is_read(table_of, values_in):
    encoding = {"use_dictionary": False, "column_encoding": "DELTA_BYTE_ARRAY"}
    content = saved(lambda file: pq.write_table(pa.table({"g": ["ab", "ac"]}), file, **encoding))
    assert values_in(table_of(content)) == {"g": ["ab", "ac"]}


def test_damaged_size_statistics_do_not_end_the_process(table_of):
    with pytest.raises(TableError, match="damaged"):
        table_of((Path(__file__).parents[1] / "data/files/damaged.parquet").read_bytes())


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT, errno.EFBIG, errno.EMFILE])
def test_our_own_lack_of_room_is_not_blamed_on_the_file(code):
    with pytest.raises(OSError, match="no room"), damage_reported():
        raise OSError(code, "no room")


def test_a_nested_column_spoils_only_itself(table_of):
    columns = table_of(parquet(nest=[{"a": "b", "c": 1}], x=[1], g=["a"])).columns
    assert "lists or records" in columns["nest"].profile.problem
    assert (columns["x"].values.tolist(), columns["g"].levels) == ([1], ("a",))


def test_stata_labels_become_levels_in_the_order_of_their_codes(table_of):
    labels = {"g": {1: "low", 2: "high"}, "age": {99: "refused"}}
    columns = table_of(dta(pd.DataFrame({"g": [2, 1], "age": [30, 99]}), value_labels=labels)).columns
    assert (columns["g"].levels, columns["g"].values.tolist()) == (("low", "high"), [1, 0])
    assert [note.code for note in columns["age"].profile.notes] == ["partly_labelled"]


@pytest.mark.parametrize(
    "make",
    [
        lambda: gzip.compress(b"x\n" + b"1\n" * 10**6),
        lambda: xlsx(data=[["x"]] + [[f"{row}" + "a" * 30_000] for row in range(50)]),
        lambda: parquet(x=pa.repeat(0, 10**6)),
        lambda: parquet(x=pa.DictionaryArray.from_arrays([0] * 50_000, ["a" * 100_000])),
    ],
)
def test_a_file_that_unpacks_past_the_limit_is_refused(table_of, make):
    with pytest.raises(LimitError, match=r"Unpacked.*BOOTFIT_MAX_UPLOAD_BYTES"):
        table_of(make(), Limits(max_upload_bytes=10**6))


@pytest.mark.parametrize("setting", ["max_rows", "max_columns"])
@pytest.mark.parametrize("name", FILES)
def test_each_format_keeps_to_the_limits(table_of, name, setting):
    with pytest.raises(LimitError, match=setting.upper()):
        table_of(FILES[name], Limits(**{setting: 2}))


@pytest.mark.filterwarnings("ignore")
@pytest.mark.parametrize("name", FILES)
def test_damaged_bytes_give_a_table_or_a_clear_error(table_of, name):
    chance = random.Random(1)
    for _ in range(4 if name.startswith(("xls", "dta")) else 60):  # those each start a process
        content = bytearray(FILES[name])
        for _ in range(chance.randint(1, 3)):
            content[chance.randrange(len(content))] = chance.randrange(256)
        with suppress(TableError, LimitError):
            table = table_of(bytes(content))
            assert json.loads(table.profile.model_dump_json())["rows"] > 0


def test_parquet_from_other_writers(table_of, values_in):
    table = pa.table(
        {
            "far": pa.array([datetime(9999, 12, 31), None], pa.timestamp("us")),
            "bytes": ["Köln".encode(), None],
            "id": pa.array([uuid.UUID(int=1).bytes, None], pa.uuid()),
            "single": pa.array([0.2, None], pa.float32()),
            "half": pa.array([0.2, None], pa.float32()).cast(pa.float16()),
            "clock": pa.array([time(6), None], pa.time32("s")),
        }
    )
    content = saved(
        lambda file: pq.write_table(table, file, use_deprecated_int96_timestamps=True, store_schema=False)
    )
    first = [2_932_896, "Köln", str(uuid.UUID(int=1)), 0.2, 0.2, 0.25]
    assert list(values_in(table_of(content)).values()) == [[value, None] for value in first]


def test_a_parquet_interval_is_a_number_of_days(table_of, tmp_path):
    rows = "(1, INTERVAL '1 month 2 days 6 hours'), (2, NULL), (3, INTERVAL 90 MINUTE)"
    duckdb.sql(f"SELECT [x] AS list, x, wait FROM (VALUES {rows}) AS t(x, wait)").write_parquet(
        str(tmp_path / "t")
    )
    column = table_of((tmp_path / "t").read_bytes()).columns["wait"]
    assert column.values.tolist() == pytest.approx([32.25, float("nan"), 0.0625], nan_ok=True)
    assert [note.code for note in column.profile.notes] == ["duration"]


@pytest.mark.parametrize("kind", ["dta", "xpt"])
def test_late_rows_decide_an_encoding_that_the_file_does_not_state(table_of, tmp_path, kind):
    frame = pd.DataFrame({"x": 1.0, "town": ["Omsk"] * 3000 + ["AAAAAA", "BBBBBB"]})
    pyreadstat.write_xport(frame, tmp_path / "t")
    content = dta(frame) if kind == "dta" else (tmp_path / "t").read_bytes()
    content = content.replace(b"AAAAAA", "Москва".encode("cp1251")).replace(
        b"BBBBBB", "Казань".encode("cp1251")
    )
    assert table_of(content).columns["town"].levels == ("Omsk", "Казань", "Москва")


def test_pandas_periods_are_their_first_days_with_or_without_pandas_loaded(tmp_path):
    pd.DataFrame({"month": pd.PeriodIndex(["1970-02", None], freq="M")}).to_parquet(
        file := tmp_path / "p.parquet"
    )
    answer = subprocess.check_output([sys.executable, "-m", "bootfit", "describe", file, "--json"])
    assert json.loads(answer)["columns"][0]["min"] == "1970-02-01"
    assert read(file, ReadOptions(), Limits()).profile.preview == [{"month": "1970-02-01"}, {"month": None}]


def test_a_workbook_may_hold_a_zip_or_keep_its_parts_elsewhere(table_of, values_in):
    with zipfile.ZipFile(theme := io.BytesIO(), "w") as archive:
        archive.writestr("theme/theme1.xml", "<theme/>")
    with (
        zipfile.ZipFile(io.BytesIO(FILES["xlsx"])) as usual,
        zipfile.ZipFile(moved := io.BytesIO(), "w") as archive,
    ):
        for name in usual.namelist():
            archive.writestr(name.removeprefix("xl/"), usual.read(name).replace(b"xl/", b""))
    assert values_in(table_of(FILES["xls"] + theme.getvalue().ljust(512))) == EXPECTED
    assert values_in(table_of(moved.getvalue())) == EXPECTED


def test_a_workbooks_repeated_headings_are_all_numbered(table_of):
    columns = table_of(xlsx(data=[["id", "fee", "fee"], [1, 2, 3]])).columns
    assert list(columns) == ["id", "fee.1", "fee.2"]
    assert [note.code for note in columns["fee.2"].profile.notes] == ["repeated_heading"]
