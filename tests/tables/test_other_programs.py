"""Files that R, haven and LibreOffice wrote: see tests/data/formats/make.R."""

import io
import json
import random
import zipfile
from contextlib import suppress
from pathlib import Path

import pytest

import bootfit
from bootfit.errors import LimitError, SpecError, TableError
from bootfit.settings import Limits

FOLDER = Path(__file__).parents[1] / "data" / "formats"
EXPECTED = json.loads((FOLDER / "expected.json").read_text())
TABLES = [
    *sorted(path.name for path in FOLDER.glob("table.*")),
    "version-2.rds",
    "ascii.rds",
    "compressed.sav",
    "version-5.xpt",
]
BINARY = ["table.dta", "table.sav", "table.sas7bdat", "table.xpt", "table.rds"]


def content(name):
    return (FOLDER / name).read_bytes()


def zipped(members):
    with zipfile.ZipFile(packed := io.BytesIO(), "w", zipfile.ZIP_DEFLATED) as archive:
        for name, member in members.items():
            archive.writestr(name, member)
    return packed.getvalue()


@pytest.mark.parametrize("name", TABLES)
def test_every_format_gives_the_same_table(table_of, values_in, name):
    table = table_of(content(name))
    assert values_in(table) == {
        column: EXPECTED[column] for column in EXPECTED if (name, column) != ("table.dta", "spent")
    }
    assert [table.columns[each].profile.type for each in ("day", "stamp")] == ["date", "date"]
    if name.endswith(("rds", "sav", "dta")):
        assert table.columns["size"].levels == ("small", "large")


@pytest.mark.parametrize(
    ("name", "man", "woman"), [("answers.sav", "man", "woman"), ("answers.rds", "m", "f")]
)
def test_labels_and_declared_missing_values_are_honoured(table_of, values_in, name, man, woman):
    table = table_of(content(name))
    assert values_in(table) == {
        "vote": ["yes", "no", None, "maybe"],
        "age": [30, None, None, 41],
        "sex": [man, woman, None, man],
    }
    assert table.columns["vote"].profile.codes == {"no": 1, "yes": 2, "maybe": 5}


def test_missing_names_a_number_a_text_or_a_label_in_a_file_with_types(table_of, values_in):
    values = values_in(table_of(content("answers.sav"), missing=["30", "maybe", "f"], text=["age"]))
    assert values == {
        "vote": ["yes", "no", None, None],
        "age": [None, None, None, "41"],
        "sex": ["man", None, None, "man"],
    }


def test_statas_leap_seconds_are_taken_out(table_of):
    assert table_of(content("leap-seconds.dta")).profile.preview == [{"when": "2020-01-01"}]


def test_an_r_frames_row_names_matrices_lists_and_zones(table_of):
    columns = table_of(content("odd.rds")).columns
    assert (columns["X"].profile.row_names, columns["X"].levels) == (True, ("a", "b", "c"))
    assert (columns["scaled"].values.tolist(), columns["ok"].profile.type) == ([-1, 0, 1], "boolean")
    assert "lists or records" in columns["nested"].profile.problem
    assert (
        bootfit.fit(
            FOLDER / "odd.rds", "x ~ 1", subset='local >= "2022-02-01"', replicates=9
        ).result.rows.used
        == 2
    )
    with pytest.raises(TableError, match="no data frame"):
        table_of(content("no-frame.rds"))


def test_an_r_frames_durations_and_missing_values_without_labels(table_of):
    table = table_of(content("odd.rds"))
    for name in ("period", "duration"):
        assert table.columns[name].values.tolist() == [0.25, 0.0625, 1.5]
    assert [row["unlabelled"] for row in table.profile.preview] == [10, None, None]


def test_a_bare_date_is_refused_where_r_left_the_zone_to_the_machine():
    with pytest.raises(SpecError, match="does not state"):
        bootfit.fit(FOLDER / "odd.rds", "x ~ 1", subset='unzoned >= "2022-02-01"')


@pytest.mark.parametrize("name", ["old-utf-8.dta", "old-cp1251.dta"])
def test_an_old_stata_file_states_no_encoding_and_has_no_end_mark(table_of, values_in, name):
    assert values_in(table_of(content(name))) == {
        "town": ["Москва", "Казань", "Омск"],
        "size": ["mid", "low", "mid"],
    }
    for lost in (3, 20):
        with pytest.raises(TableError, match="damaged"):
            table_of(content(name)[:-lost])


def test_a_transport_file_that_ends_within_a_row_is_refused(table_of):
    with pytest.raises(TableError, match="cut short"):
        table_of(content("version-5.xpt")[:-80])


def test_a_table_is_not_taken_for_a_licence_by_its_name(table_of, values_in):
    assert values_in(table_of(zipped({"licenses.csv": "x\n1\n", "LICENSE.txt": "Free"}))) == {"x": [1]}


def test_missing_names_a_date_in_a_file_with_types(table_of):
    columns = table_of(
        content("table.rds"), missing=["9999-12-31", "1970-01-01", "2020-01-01 12:00:00"]
    ).columns
    assert (columns["day"].profile.missing, columns["stamp"].profile.missing) == (2, 3)


@pytest.mark.parametrize("name", ["table.csv", "table.xlsx", "table.rds"])
def test_a_zip_may_hold_one_table(table_of, values_in, name):
    members = {
        f"export/{name}": content(name),
        f"__MACOSX/._{name}": "?",
        "README.txt": "About",
        "codebook.pdf": "%PDF-",
    }
    assert values_in(table_of(zipped(members))) == EXPECTED


def test_a_zip_of_several_tables_or_a_bomb_is_refused(table_of):
    with pytest.raises(TableError, match=r"one table, but holds 'a.csv', 'b.csv'"):
        table_of(zipped({"a.csv": "x\n1\n", "b.csv": "x\n2\n"}))
    with pytest.raises(LimitError, match="Unpacked"):
        table_of(zipped({"a.csv": "x\n" + "1\n" * 10**6}), Limits(max_upload_bytes=10**6))
    with pytest.raises(TableError, match="several times over"):
        table_of(zipped({"a": zipped({"b": zipped({"c.csv": "x\n1\n"})})}))


@pytest.mark.parametrize("name", BINARY)
def test_each_format_keeps_to_the_limit_on_rows_and_refuses_a_file_cut_short(table_of, name):
    with pytest.raises(LimitError, match="MAX_ROWS"):
        table_of(content(name), Limits(max_rows=3))
    with pytest.raises(TableError, match="damaged"):
        table_of(content(name)[: -2000 if name.endswith("bdat") else -50])


def test_a_transport_file_of_several_tables_is_refused(table_of):
    with pytest.raises(TableError, match="several tables"):
        table_of(content("version-5.xpt") + content("version-5.xpt")[240:])


def test_a_small_file_cannot_claim_all_the_memory(table_of):
    start, state = "A 3 262658 197888 5 UTF-8", "14 3 2e9 1 1"  # R's 1:2e9, which it stores unexpanded
    sequence = f"{start} 238 2 1 262153 14 compact_intseq 2 1 262153 4 base 2 13 1 13 254 {state} 254"
    with pytest.raises(TableError, match="Memory"):
        table_of(sequence.replace(" ", "\n") + "\n")


@pytest.mark.parametrize("name", BINARY)
def test_damaged_bytes_give_a_table_or_a_clear_error(table_of, name):
    chance = random.Random(1)
    for _ in range(3):
        damaged = bytearray(content(name))
        damaged[chance.randrange(64, min(len(damaged), 1500))] ^= 0xFF
        with suppress(TableError, LimitError):
            assert table_of(bytes(damaged)).profile.rows > 0
