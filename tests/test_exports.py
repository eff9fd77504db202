import csv
import io
import re
import subprocess

import numpy as np
import openpyxl
import pytest
from click.testing import CliRunner

import bootfit
from bootfit.cli import main
from bootfit.errors import SpecError
from bootfit.exports import FORMATS, latex, markdown
from tests.servers import program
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
    return FORMATS[suffix].write(analysis.result, analysis.spec, "interval")


def cells_of(text):
    lines = text.partition("\n\n")[0].splitlines()
    return [[cell.strip() for cell in re.split(r"(?<!\\)\|", line)[1:-1]] for line in lines]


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
    cells = cells_of(analysis.to_markdown())
    assert {len(row) for row in cells} == {4}
    assert cells[0] == ["", "plain", "iv", "Derived"]
    (place,) = (at for at, row in enumerate(cells) if row[0] == "x")
    slopes = [each for each in analysis.result.terms if each.term.endswith("$x")]
    assert [float(each) for each in cells[place][1:3]] == pytest.approx(
        [each.estimate for each in slopes], abs=0.005
    )
    interval = slopes[1].intervals[slopes[1].recommended]
    assert [float(each) for each in cells[place + 1][2].strip("[]").split(",")] == pytest.approx(
        [interval.lower, interval.upper], abs=0.005
    )
    assert ["Observations", "320", "320", ""] in cells
    assert "<b>" not in analysis.to_markdown()


def test_latex_has_none_of_the_users_commands(analysis):
    text = analysis.to_latex()
    assert r"\input" not in text
    assert not re.search(r"(?<!\\)[%#_^]", text)


def test_the_command_line_writes_each_format_but_never_over_its_data(tmp_path):
    data = tmp_path / "data.csv"
    data.write_bytes((TESTS / "data" / "twelve.csv").read_bytes())

    def run(*names, more=()):
        flags = [*more, *(part for name in names for part in ("--table", str(tmp_path / name)))]
        return CliRunner().invoke(main, ["fit", str(data), "y ~ x", "--replicates", "1,000", *flags])

    assert run(*(f"out.{suffix}" for suffix in FORMATS)).exit_code == 0
    assert "1.1" in (tmp_path / "out.tex").read_text()
    assert "cannot be written" in run("data.csv").stderr
    assert "no table format" in run("out.doc").stderr
    sds = ("--table-uncertainty", "sd")
    assert run("out.md", more=sds).exit_code == 0
    assert "In parentheses" in (tmp_path / "out.md").read_text()
    assert run("out.csv", more=sds).exit_code == run(more=sds).exit_code == 2


@pytest.fixture(scope="module")
def varied():
    labels = {"a": "Aix", "b": "Dąbrowa", "c": "Δ ≥ 5 è Жук 中 😀"}
    frame = FIRMS.assign(**{"the town": FIRMS.g.replace(labels), "w": 1 + FIRMS.x**2, "log pay": FIRMS.y})
    models = {
        "mean": {"formula": "`log pay` ~ x + `the town`", "weights": "w"},
        "top": {"formula": "y ~ x + d", "model": "quantile", "quantile": 0.9, "subset": "x > -1"},
    }
    asked = {"tests": ["mean$x = top$x"], "simultaneous": ["mean$x", "top$x", "top$d"]}
    return bootfit.fit(frame, models=models, cluster="firm", seed=1, replicates=200, **asked)


def test_the_table_says_what_each_model_fitted_and_has_the_tests(varied):
    rows = {name: cells for name, *cells in cells_of(varied.to_markdown())}
    assert rows["Response"][:2] == ["log pay", "y"]
    assert rows["Model"][:2] == ["linear", "quantile"]
    assert rows["Quantile"][:2] == ["", "0.9"]
    assert rows["Subset"][:2] == ["", "x &gt; -1"]
    assert rows["Weights"][:2] == ["w", ""]
    assert rows["Clustered by"][:2] == ["firm", "firm"]
    stated = rows[r"mean\$x = top\$x"][2]
    assert float(stated.split()[-1]) == pytest.approx(varied.result.tests[0].p_value, rel=0.05)
    assert varied.to_markdown().count("} #1") == 3
    assert "#1 hold together (a family of 3)" in varied.to_markdown()


def test_sds_can_stand_in_place_of_the_intervals(analysis, tmp_path):
    cells = cells_of(analysis.to_markdown(uncertainty="sd"))
    under = cells[[row[0] for row in cells].index("x") + 1][1]
    (slope,) = (term for term in analysis.result.terms if term.term == "plain$x")
    assert float(under.removeprefix("(").removesuffix(")")) == pytest.approx(slope.sd, rel=0.05)
    for name, uncertainty in (("t.csv", "sd"), ("t.md", "se")):
        with pytest.raises(SpecError, match="uncertainty"):
            analysis.save_table(tmp_path / name, uncertainty=uncertainty)


def test_what_was_asked_comes_first_and_show_picks_orders_and_labels(analysis):
    titles = [row[0] for row in cells_of(analysis.to_markdown()) if row[0].startswith("**")]
    assert titles == ["**Average effects**", "**Derived quantities**", "**Coefficients**", "**Tests**"]
    picked = bootfit.fit(FIRMS, "y ~ x + d + z1", show={"d": "Dose", "x": "Size"}, seed=1, replicates=200)
    names = [row[0] for row in cells_of(picked.to_markdown())[2:] if row[0]]
    assert names[:3] == ["Dose", "Size", "Response"]


def test_a_validation_has_its_scores():
    found = bootfit.fit(FIRMS, "y ~ x", kind="validation", seed=1, replicates=100)
    rows = dict(cells_of(markdown.table(found.result, found.spec)))
    expected = found.result.validation.cross_validated.rmse
    assert float(rows["RMSE, cross-validated"]) == pytest.approx(expected, abs=0.006)


def test_the_workbook_opens_on_the_papers_table_and_has_no_formula(analysis):
    book = openpyxl.load_workbook(io.BytesIO(written(analysis, "xlsx")))
    assert book.active.title == book.sheetnames[0] == "table"
    assert [cell.value for cell in book.active[2]][1:] == ["plain", "iv", "Derived"]
    assert book.active["B2"].font.bold
    assert AWKWARD in [cell.value for cell in book.active["A"]]
    assert not [cell for sheet in book for row in sheet.rows for cell in row if cell.data_type == "f"]


@pytest.mark.parametrize("size", ["10pt", "11pt", "12pt"])
def test_pdflatex_sets_any_table_within_the_page(analysis, varied, size, tmp_path):
    pdflatex = program("pdflatex")
    # One fit stands for nine models with thirty long names each.
    names = [f"W{'Mw' * (k % 9)}_{'long name ' * (k % 5)}{k}" for k in range(30)]
    models = [f"model_{k}" for k in range(9)]
    slope, summary = varied.result.terms[1], varied.result.models["mean"]
    terms = [slope.model_copy(update={"term": f"{model}${name}"}) for model in models for name in names]
    large = varied.result.model_copy(update={"terms": terms, "models": dict.fromkeys(models, summary)})
    spec = varied.spec.model_copy(update={"models": dict.fromkeys(models, varied.spec.models["mean"])})
    signs = "".join(map(chr, np.r_[0x20:0x60, 0x61:0x7F, 0xA0:0x220, 0x391:0x3CA, 0x2010:0x2040]))
    every_sign = analysis.spec.model_copy(update={"derived": {AWKWARD: signs}})
    tables = [varied.to_latex(), latex.table(large, spec), latex.table(analysis.result, every_sign, "sd")]
    assert all(text.count(r"\caption") == text.count(r"\label") == 1 and "`" not in text for text in tables)
    assert all(sign in tables[0] for sign in (r"\k{a}", r"$\Delta$", r"$\geq$", "{0416}"))
    assert r"model\_8" in tables[1]

    document = [rf"\documentclass[{size}]{{article}}\begin{{document}}", *tables, r"\end{document}"]
    (tmp_path / "paper.tex").write_text("\n".join(document), encoding="utf-8")
    command = [pdflatex, "-interaction=nonstopmode", "-halt-on-error", "-draftmode", "paper.tex"]
    done = subprocess.run(command, cwd=tmp_path, capture_output=True, check=False)
    log = (tmp_path / "paper.log").read_text(errors="replace")
    assert done.returncode == 0, log[-1000:]
    assert not re.findall(r"Overfull.*|Float too large.*|Missing character.*", log)
