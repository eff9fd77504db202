"""Descriptions below the header and notes below the table, in text and in workbooks."""

import csv
import io

import openpyxl
import pytest

from bootfit.errors import TableError

TABLE = "land,x,g\nAland,1,a\nDalia,2,b\nElbonia,4,a\n"
ANSWERS = "".join(f"{row},{row % 4},{'yes' if row % 2 else 'no'}\n" for row in range(1, 9))
QUALTRICS = """StartDate,Progress,Q1
Start Date,Progress,How was it?
"{""ImportId"":""startDate""}","{""ImportId"":""progress""}","{""ImportId"":""QID1""}"
2024-03-01 10:00:00,100,Good
"""


def as_workbook(text, margin=0):
    book = openpyxl.Workbook()
    for row in csv.reader(io.StringIO(text)):
        book.active.append(
            [None] * margin + [int(cell) if cell.isdecimal() else cell or None for cell in row]
        )
    book.save(file := io.BytesIO())
    return file.getvalue()


def left_out(table):
    notes = table.profile.columns[0].notes
    return " ".join(note.message for note in notes if note.code == "notes_left_out")


@pytest.mark.parametrize(
    "notes",
    [
        "Source: the census,,\n",
        "Source: the census\n",
        "Source:,the census,\n",
        "* From the census,,\n",
        ",,\nAll figures come from the census,,\n",
        '\nNotes\n"First, the census.\nSecond, a survey."\nSee above\nDraft\nPage 1\n',
    ],
)
def test_notes_below_a_table_are_left_out_and_named(table_of, values_in, notes):
    table = table_of(f"A title\n{TABLE}{notes}")
    assert values_in(table) == values_in(table_of(TABLE))
    assert "the census" in left_out(table)


@pytest.mark.parametrize("margin", [0, 2])
def test_so_are_a_workbooks(table_of, values_in, margin):
    table = table_of(as_workbook(f"{TABLE}\nAll figures come from the census\nDraft\n", margin))
    assert values_in(table) == values_in(table_of(TABLE))
    assert "'Draft' (2 in all)" in left_out(table)


def test_notes_below_many_blocks_cost_no_row(table_of):
    table = table_of("g,x\n" + f"{'a' * 40},1\n" * 60_000 + "b,2\n,\nSource: the census,\n")
    assert (table.profile.rows, table.columns["x"].values.sum()) == (60_001, 60_002)


@pytest.mark.parametrize(
    ("content", "rows"),
    [
        (TABLE + "Freedonia,,\n", 4),
        (TABLE + "Saint Kitts and Nevis,,\n", 4),
        (TABLE + ",,\nNew Freedonia,,\n", 4),
        (TABLE + "Source,8,\n", 4),
        (TABLE + "\n,,Note: left early\n", 4),
        (TABLE + "\nSource: a survey,,\nFreedonia,8,b\n", 5),
        ("id,x\n1,5\n2,6\n\n3,\n", 3),
        ("comment,x\nIt was all very good,1\n\nI did not like it,\n", 2),
        ("comment\nGood\n\nNote: it was all very good\n", 2),
        ('[{"g": "a", "x": 1}, {"g": "Source: a survey"}]', 2),
    ],
)
def test_a_row_with_one_cell_stays(table_of, content, rows):
    table = table_of(content)
    assert (table.profile.rows, left_out(table)) == (rows, "")


def test_a_row_that_was_cut_short_is_no_note(table_of):
    with pytest.raises(TableError, match=r"Row 4 \(line 6\) has 1 cell"):
        table_of(TABLE + "\nFreed")


@pytest.mark.parametrize("save", [str, as_workbook])
@pytest.mark.parametrize(
    ("content", "skip", "rows"),
    [
        (QUALTRICS, 2, 1),
        ("id,x,g\n,,Response\n1,5,yes\n", 1, 1),
        ("id,x,g\n,,Choose one\n" + ANSWERS, 1, 8),
        ("id,x,g\n,cm,\n" + ANSWERS, 1, 8),
    ],
    ids=["qualtrics", "one response", "labels", "units"],
)
def test_a_second_header_is_refused_until_it_is_skipped(table_of, save, content, skip, rows):
    with pytest.raises(TableError, match=f"Row 1, below the header.*'skip' to {skip}"):
        table_of(save(content))
    assert table_of(save(content), skip=skip).profile.rows == rows


def test_too_small_a_skip_is_refused_and_zero_keeps_the_row(table_of):
    with pytest.raises(TableError, match="'skip' to 2"):
        table_of(QUALTRICS, skip=1)
    assert table_of("id,x,g\n,,maybe\n" + ANSWERS, skip=0).profile.rows == 9


@pytest.mark.parametrize("first", [",,yes", "0,,maybe", "NA,NA,maybe", "n/a,-,maybe", "lost,lost,maybe"])
def test_a_first_row_with_missing_values_is_data(table_of, first):
    assert table_of(f"id,x,g\n{first}\n{ANSWERS}", missing=["NA", "lost"]).profile.rows == 9
