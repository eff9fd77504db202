import csv
import io
import re

import openpyxl
import pytest
from click.testing import CliRunner

import bootfit
from bootfit.cli import main
from bootfit.exports import FORMATS
from tests.stats.designs import TESTS
from tests.stats.firms import FIRMS

AWKWARD = r"=HYPERLINK(1)|<b>*_[a]&$%#{\input}~^"


@pytest.fixture(scope="module")
def analysis():
    frame = FIRMS.assign(g=FIRMS.g.replace({"c": AWKWARD}))
    models = {"plain": "y ~ x + relevel(g, 'a')", "iv": "y ~ x | firm | d ~ z1"}
    asked = {
        "derived": {AWKWARD: "plain$x - iv$x"},
        "effects": [{"of": "x", "model": "iv"}],
        "tests": ["iv$d = 1"],
    }
    return bootfit.fit(frame, models=models, cluster="firm", seed=1, replicates=200, **asked)


def written(analysis, suffix):
    return FORMATS[suffix].write(analysis.result, analysis.spec)


def test_the_csv_has_every_quantity_at_full_precision_and_no_formula(analysis):
    rows = list(csv.DictReader(io.StringIO(written(analysis, "csv").decode())))
    assert [row["section"] for row in rows] == ["terms"] * 6 + ["effects", "derived"]
    for row, term in zip(rows, analysis.result.quantities(), strict=True):
        interval = term.intervals[term.recommended]
        numbers = [float(row[name]) for name in ("estimate", "sd", "lower", "upper", "p_value")]
        assert numbers == [term.estimate, term.sd, interval.lower, interval.upper, term.p_value]
    assert rows[-1]["term"] == f"'{AWKWARD}"


def test_the_workbook_keeps_text_as_text_and_numbers_as_numbers(analysis):
    book = openpyxl.load_workbook(io.BytesIO(written(analysis, "xlsx")))
    _, term, estimate = list(book["quantities"].rows)[-1][:3]
    assert (term.value, term.data_type) == (AWKWARD, "s")
    assert estimate.value == pytest.approx(analysis.result.derived[0].estimate, rel=1e-15)
    assert book["tests"]["A2"].value == "iv$d = 1"


def test_the_papers_table_has_a_column_a_model_and_a_row_a_term(analysis):
    lines = analysis.to_markdown().partition("\n\n")[0].splitlines()
    cells = [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]
    assert {len(row) for row in cells} == {3}
    assert cells[0] == ["", "plain", "iv"]
    (place,) = (at for at, row in enumerate(cells) if row[0] == "x")
    slopes = [each for each in analysis.result.terms if each.term.endswith("$x")]
    assert [float(each) for each in cells[place][1:]] == pytest.approx(
        [each.estimate for each in slopes], abs=0.005
    )
    interval = slopes[1].intervals[slopes[1].recommended]
    assert [float(each) for each in cells[place + 1][2].strip("[]").split(",")] == pytest.approx(
        [interval.lower, interval.upper], abs=0.005
    )
    assert ["Observations", "320", "320"] in cells
    assert "<b>" not in analysis.to_markdown()


def test_latex_has_none_of_the_users_commands_and_two_cells_after_each_name(analysis):
    text = analysis.to_latex()
    assert r"\input" not in text
    assert not re.search(r"(?<!\\)[%#_^~]", text)
    rows = [line for line in text.splitlines() if line.endswith(r"\\") and "multicolumn" not in line]
    assert {len(re.findall(r"(?<!\\)&", row)) for row in rows} == {2}


def test_the_command_line_writes_each_format_but_never_over_its_data(tmp_path):
    data = tmp_path / "data.csv"
    data.write_bytes((TESTS / "data" / "twelve.csv").read_bytes())

    def run(*names):
        flags = [part for name in names for part in ("--table", str(tmp_path / name))]
        return CliRunner().invoke(main, ["fit", str(data), "y ~ x", "--replicates", "1,000", *flags])

    assert run(*(f"out.{suffix}" for suffix in FORMATS)).exit_code == 0
    assert "1.115" in (tmp_path / "out.tex").read_text()
    assert "cannot be written" in run("data.csv").stderr
    assert "no table format" in run("out.doc").stderr
