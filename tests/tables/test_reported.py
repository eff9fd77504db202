"""Files that were misread or refused, with R's answer on what they really hold."""

import io
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import bootfit
from bootfit.errors import BootfitError, TableError

FOLDER = Path(__file__).parents[1] / "data" / "reported"


def fit(name, formula, **fields):
    return bootfit.fit(FOLDER / name, formula, replicates=2, **fields).result


@pytest.mark.parametrize(
    ("name", "formula", "fields", "slopes"),
    [
        ("long-text.dta", "y ~ x + town", {}, [0.896267, 2.747976, 1.059097]),
        ("periods.dta", "y ~ yr", {}, [1.971049]),
        ("periods.dta", "y ~ q", {}, [0.492833]),
        ("periods.dta", "y ~ m", {}, [0.164278]),
        ("labelled.dta", "y ~ age", {"missing": ["-9"]}, [0.097152]),
        ("labelled.dta", "y ~ as.numeric(score)", {}, [0.308221]),
        ("float32.dta", "y ~ I(dose > 0.3)", {}, [2.087533]),
        ("durations.xlsx", "y ~ hours", {}, [2.050915]),
        ("durations.xlsx", "y ~ clock", {}, [5.590884]),
        ("codes.csv", "y ~ x | code", {"text": ["code"]}, [1.097770]),
        ("times.csv", 'y ~ I(local >= "2022-02-01")', {}, [5.365908]),
        ("zero-padded-decimals.csv", "sold ~ price", {}, [-0.404895]),
        ("row-names.csv", "score ~ age", {}, [-0.077029]),
        ("described.csv", "score ~ age", {"skip": 1}, [-0.077029]),
    ],
    ids=str,
)
def test_the_slopes_are_right(name, formula, fields, slopes):
    found = [term.estimate for term in fit(name, formula, **fields).terms if term.term != "(Intercept)"]
    assert found == pytest.approx(slopes, abs=1e-6)


@pytest.mark.parametrize(
    ("name", "options", "rows", "last_columns", "notes"),
    [
        ("semicolon-in-answers.csv", {}, 5, ["id", "age", "score", "channels"], []),
        ("second-header-labels.csv", {"skip": 1}, 14, ["Did you buy?"], []),
        ("footer-rows.csv", {}, 6, ["2020 [YR2020]"], ["notes_left_out"]),
        (
            "repeated-heading.csv",
            {},
            14,
            ["Record ID", "Age", "Complete?.1", "Weight", "Complete?.2"],
            ["repeated_heading"],
        ),
        ("no-mimetype.ods", {}, 5, ["y"], []),
    ],
    ids=str,
)
def test_an_export_has_its_own_rows_and_columns(table_of, name, options, rows, last_columns, notes):
    profile = table_of((FOLDER / name).read_bytes(), **options).profile
    assert profile.rows == rows
    assert [column.name for column in profile.columns[-len(last_columns) :]] == last_columns
    assert [note.code for note in profile.columns[-1].notes] == notes


def test_a_job_names_the_notes_that_were_left_out():
    result = fit("footer-rows.csv", "`2019 [YR2019]` ~ 1")
    assert result.terms[0].estimate == pytest.approx(14.455 / 6)
    assert any("Last Updated: 06/28/2024" in note.message for note in result.notes)


def test_statas_years_are_years():
    assert fit("periods.dta", "y ~ 1", subset="yr >= 2010").rows.used == 40


@pytest.mark.parametrize(
    ("name", "formula", "fields", "message"),
    [
        ("codes.csv", "y ~ x | code", {}, r"1\.1 and 1\.10.*option 'text'"),
        ("codes.csv", "y ~ x + factor(code)", {}, r"1\.1 and 1\.10"),
        ("codes.csv", "y ~ x", {"cluster": "code"}, r"1\.1 and 1\.10"),
        ("described.csv", "passed ~ group", {}, "Row 1.*Test score.*'skip' to 1"),
        ("second-header-labels.csv", "`Collector ID` ~ 1", {}, "Row 1.*Response.*'skip' to 1"),
        ("times.csv", "y ~ I(day >= 2022)", {}, "looks like a year"),
    ],
    ids=str,
)
def test_what_is_ambiguous_is_named(name, formula, fields, message):
    with pytest.raises(BootfitError, match=message):
        fit(name, formula, **fields)


def test_a_date_is_not_guessed_among_several_offsets(tmp_path):
    (file := tmp_path / "t.csv").write_text(
        "t,y\n2022-03-26T00:00+01:00,1\n2022-03-27T00:00+01:00,2\n2022-03-28T00:00+02:00,4\n2022-03-29T00:00+02:00,3\n"
    )
    with pytest.raises(BootfitError, match="several offsets"):
        fit(file, "y ~ 1", subset='t >= "2022-03-28"')
    assert fit(file, "y ~ 1", subset='t >= "2022-03-28T00:00+02:00"').terms[0].estimate == 3.5


@pytest.mark.parametrize(
    ("name", "rows", "column"), [("test.xls", 5, "float"), ("los-angeles-arrests-xlsx.xlsx", 193, "CHARGE.2")]
)
def test_workbooks_with_a_theme_or_unusual_paths_are_read(public_data, table_of, name, rows, column):
    table = table_of((public_data / "data" / "workbooks" / name).read_bytes())
    assert table.profile.rows == rows
    assert column in table.columns


def test_labels_of_one_letter_cannot_tell_an_encoding(table_of):
    with pytest.raises(TableError, match=r"cp1251 \(ж м\)"):
        table_of("y,sex\n1,м\n2,ж\n".encode("cp1251"))


def test_a_whole_single_keeps_its_stored_value(table_of, values_in):
    pq.write_table(pa.table({"id": pa.array([123456792.0, 0.3], pa.float32())}), file := io.BytesIO())
    assert values_in(table_of(file.getvalue())) == {"id": [123456792, 0.3]}
