import csv
import gzip
from pathlib import Path

import pytest

from bootfit.errors import TableError

FILES = Path(__file__).parents[1] / "data/files"
HOMES = {
    "area": [1200.5, 1350, 980.25, 1500, 1720, 1100, 1640.5, 1890],
    "style": ["ranch", "lodge", "ranch", "lodge", "ranch", "lodge", "ranch", "lodge"],
    "price": [210.5, 250, 180.75, 301.5, 288, 221.25, 279, 352.5],
}
PLAIN = "x,y,g\n1.5,2,a\n3,4,b\n5,6,a\n"
MANY = "1.5,abcdefghijklmnopqrstuvwxyz\n" * 80_000


@pytest.mark.parametrize(
    "name",
    [
        "clean.csv",
        "european.csv",
        "unicode-text.txt",
        "report.csv",
        "write-table.txt",
        "write-csv.csv",
        "typed.csv",
    ],
)
def test_saved_forms_give_the_same_values(table_of, values_in, name):
    found = {
        key.lower(): value[:8] for key, value in values_in(table_of((FILES / name).read_bytes())).items()
    }
    assert {key: found[key] for key in HOMES} == HOMES


@pytest.mark.parametrize(
    "content",
    [
        *(PLAIN.replace(",", delimiter) for delimiter in [";", "\t", "|", " ", "   ", " , "]),
        *(PLAIN.replace("\n", end) for end in ["\r", "\r\n", "\n\n", ",\n", "\n  \n"]),
        PLAIN.replace("a\n", "a,\n").replace("b\n", "b,\n"),
        PLAIN.replace("a", ' "a" '),
        PLAIN.replace("b", "b\0\0"),
        PLAIN.rstrip(),
        "sep=;\n" + PLAIN.replace(",", ";"),
        "Sales; by region, 2020\n" + PLAIN,
        "Exported,2024-01-31\nBy,me\n\n" + PLAIN,
        "Sizes,,Kind\n" + PLAIN,
        f"```csv\n{PLAIN}```\n",
        PLAIN.encode("utf-16"),
        gzip.compress(PLAIN.encode(), mtime=0),
    ],
)
def test_the_layout_does_not_change_the_values(table_of, values_in, content):
    assert values_in(table_of(content)) == {"x": [1.5, 3, 5], "y": [2, 4, 6], "g": ["a", "b", "a"]}


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("x\n1,5\n2,25\n", {"x": [1.5, 2.25]}),
        ("sale price\n1\n2\n", {"sale price": [1, 2]}),
        ("city\nNew York\nSan Jose\n", {"city": ["New York", "San Jose"]}),
        ("a,b;c\n1,5;2\n2,5;3\n", {"a,b": [1.5, 2.5], "c": [2, 3]}),
        ('x,g\n1,"a\nb, c"\n2,5" nail\n', {"x": [1, 2], "g": ["a\nb, c", '5" nail']}),
        ('x,g\n1,"a;b"\n2,"c;d"\n', {"x": [1, 2], "g": ["a;b", "c;d"]}),
        ("Survey\nx,g\n1,a|b\n2,c|d\n", {"x": [1, 2], "g": ["a|b", "c|d"]}),
        ("x,g (a;b)\n1,a;b\n2,c;d\n", {"x": [1, 2], "g (a;b)": ["a;b", "c;d"]}),
        ('name,g\n"Al",a;b\n"Bo",c;d\n', {"name": ["Al", "Bo"], "g": ["a;b", "c;d"]}),
        ("x|g\n1|a;b\n2|c;d\n", {"x": [1, 2], "g": ["a;b", "c;d"]}),
        ("Sales, 2020\nx, cm;y\n1,5;2\n2,5;3\n", {"x, cm": [1.5, 2.5], "y": [2, 3]}),
        ("Sales, 2020\nx;g\n1;a,b\n2;c,d\n", {"x": [1, 2], "g": ["a,b", "c,d"]}),
        ("By,me\n\nx,y\n1,2\n3,4\n", {"x": [1, 3], "y": [2, 4]}),
        ("land,2019,2020\nA,1,2\n", {"land": ["A"], "2019": [1], "2020": [2]}),
        ("x,,y\n1,2,3\n4,5,6\n", {"x": [1, 4], "X": [2, 5], "y": [3, 6]}),
    ],
)
def test_narrow_and_odd_tables_are_split_rightly(table_of, values_in, content, expected):
    assert values_in(table_of(content)) == expected


@pytest.mark.parametrize("name", ["write-table.txt", "write-csv.csv"])
def test_row_names_are_marked(table_of, name):
    columns = table_of((FILES / name).read_bytes()).profile.columns
    assert [column.name for column in columns if column.row_names] == ["X"]


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (PLAIN + "7,8\n", "Row 4 .*2 cells.*'7,8'"),
        (PLAIN + "7,8,a,9\n", "Row 4 .*4 cells"),
        ("x,y\n1,2,5\n2,3,5\n", "Row 1 .*3 cells"),
        ("x,x,x.1\n1,2,3\n", "repeats 'x.1', in columns 1 and 3"),
        ("a,b,c\n" + "1,2,x;y\n" * 5 + "1,x;y\n" * 2, "Row 6 .*2 cells"),
        ('x,g\n1,"a\n2,b\n3,c\n', "Row 1 .*quote"),
        ('x,g\n1,"a\n2,"b\n3,c\n', "Row 1 .*quote"),
        ("1.5,2,a\n3,4,b\n", "no header"),
        (PLAIN + "9.5,12,Total\n", "row 4, is 'Total'"),
        ("g,x\n" + "a,1\n" * 6 + ",6\n", "row 7, holds the totals"),
        ("x,g\n1,a\0b\n", "NUL.*row 1"),
        (PLAIN.encode("utf-16-le"), "utf-16-le"),
        ("", "empty"),
        ("x,y\n", "no rows"),
        ("%PDF-1.4", "a PDF"),
    ],
)
def test_a_broken_table_is_refused_with_its_cause(table_of, content, message):
    with pytest.raises(TableError, match=message):
        table_of(content)


def test_a_late_cp1252_byte_decides_the_encoding(table_of):
    assert "Mühle" in table_of(f"x,g\n{MANY}2,Mühle\n".encode("cp1252")).columns["g"].levels


def test_mixed_encodings_are_refused(table_of):
    with pytest.raises(TableError, match="Line 80,003"):
        table_of(f"x,g\n1,é\n{MANY}".encode() + "2,é\n".encode("cp1252"))


def test_a_late_row_decides_the_type(table_of):
    assert "'oops' in row 80,001" in table_of(f"x,g\n{MANY}oops,a\n").columns["x"].profile.problem


def test_a_late_line_break_in_a_cell_loses_and_repeats_no_row(table_of):
    table = table_of(f'x,g\n,\n{MANY}2,"a\nb"\n3,c\n')
    assert table.profile.rows == 80_002
    assert table.columns["x"].values[-3:].tolist() == [1.5, 2, 3]


def test_public_files_read_as_a_plain_reader_has_them(table_of, values_in, public_data):
    paths = [*(public_data / "data").rglob("*.csv"), public_data / "data/Saratoga.txt"]
    for path in paths:
        header, *rows = csv.reader(
            path.read_text().splitlines(), delimiter="," if path.suffix == ".csv" else "\t"
        )
        found = values_in(table_of(path.read_bytes()))
        assert list(found) == header
        for values, cells in zip(found.values(), zip(*rows, strict=True), strict=True):
            assert values == list(map(type(values[0]), cells))


@pytest.mark.parametrize(
    ("encoding", "labels"),
    [
        ("cp1251", ["Москва", "Казань", "Омск"]),
        ("cp1251", ["да", "нет"]),
        ("cp1250", ["Łódź", "Kraków", "Gdańsk", "Wrocław"]),
        ("cp1250", ["Plzeň", "Třebíč"]),
        ("cp1250", ["muž", "žena", "Dvořák", "Děčín"]),
        ("cp1250", ["Varaždin", "Šibenik", "Čakovec", "Petrović"]),
        ("cp1253", ["Αθήνα", "Πάτρα"]),
        ("cp1252", ["España", "Málaga", "niño"]),
        ("cp1252", ["Tromsø", "Køge", "Århus"]),
        ("cp1252", ["São João", "Nîmes", "città"]),
        ("cp1252", ["m³", "£", "µg"]),
        ("utf-16", ["Москва", "Łódź"]),
    ],
    ids=str,
)
def test_labels_keep_their_letters_and_the_encoding_is_shown(table_of, values_in, encoding, labels):
    table = table_of(
        ("price,town\n" + "".join(f"{row},{label}\n" for row, label in enumerate(labels * 9))).encode(
            encoding
        )
    )
    assert (values_in(table)["town"], table.profile.encoding) == (labels * 9, encoding)


@pytest.mark.parametrize(
    ("cells", "days"),
    [
        (["6:00", "18:00:00", "54:00:00", "-1:30"], [0.25, 0.75, 2.25, -0.0625]),
        (["6:00 AM", "12:00 am", "6:00pm"], [0.25, 0, 0.75]),
        (["2 days 06:00:00", "1 day, 0:00:00", "-1 days +18:00:00"], [2.25, 1, -0.25]),
        (["1:26.4", "0:08.64"], [0.001, 0.0001]),
    ],
)
def test_durations_and_times_of_day_are_days(table_of, cells, days):
    column = table_of("x;t\n" + "".join(f"1;{cell}\n" for cell in cells)).columns["t"]
    assert (column.values.tolist(), column.profile.notes[0].code) == (pytest.approx(days), "duration")


def test_ratios_stay_labels(table_of):
    assert table_of("x,dilution\n1,1:10\n2,1:20\n3,1:80\n").columns["dilution"].levels == (
        "1:10",
        "1:20",
        "1:80",
    )


@pytest.mark.parametrize(
    ("cells", "clash"),
    [
        ("1.1 2 1.10", ("1.1", "1.10")),
        ("1,10 1,1 3,5", ("1,10", "1,1")),
        ("1.10 1.20 1.11", None),
        ("1 1.0 2.50", None),
    ],
)
def test_only_two_spellings_of_one_fraction_may_be_two_labels(table_of, cells, clash):
    assert (
        table_of("x;g\n" + "".join(f"1;{cell}\n" for cell in cells.split())).columns["g"].profile.number_clash
        == clash
    )


@pytest.mark.parametrize("names", ["1 2 3 4 5", "2 3 7 11 40", "Fiat Audi Volvo Saab Mini"])
def test_unquoted_row_names_among_commas_are_found(table_of, values_in, names):
    rows = "".join(f"{name},{row}.5,{row}\n" for row, name in enumerate(names.split()))
    assert values_in(table_of(f"x,y\n{rows}"))["y"] == [0, 1, 2, 3, 4]


def test_unquoted_thousands_are_not_taken_for_row_names(table_of):
    with pytest.raises(TableError, match="3 cells"):
        table_of("name,pay\n" + "".join(f"{name},1,200.50\n" for name in "abcde"))
