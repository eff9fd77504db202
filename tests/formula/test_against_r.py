import gzip
import json
from pathlib import Path

import numpy as np
import pytest

from bootfit import tables
from bootfit.contract.spec import ReadOptions, Spec
from bootfit.errors import FitError, FormulaError
from bootfit.formula import build, check
from bootfit.formula.values import date_label
from bootfit.settings import Limits

FOLDER = Path(__file__).parents[1] / "reference"
R = json.loads(gzip.decompress((FOLDER / "model_matrices.json.gz").read_bytes()))
FITTED = [case for case in R["cases"] if "names" in case]
REFUSED = [case["spec"] for case in R["cases"] if "names" not in case]
LIMITS = Limits()


@pytest.fixture(scope="module")
def table():
    return tables.read(FOLDER / "model_matrices.csv", ReadOptions(), LIMITS)


def assert_close(actual, expected):
    np.testing.assert_allclose(actual, expected, rtol=1e-9, atol=1e-11 * np.abs(expected).max())


def cell(column, row):
    value = column.values[row]
    if column.profile.type == "text":
        return column.levels[value] if value >= 0 else None
    read = {"number": float, "boolean": bool, "date": date_label}[column.profile.type]
    return None if np.isnan(value) else read(value)


@pytest.mark.parametrize("case", FITTED, ids=lambda case: " | ".join(case["spec"].values()))
def test_the_design_is_that_of_lm(case, table):
    spec = Spec(**case["spec"])
    needed = {name: table.columns[name] for name in check(spec, table.profile, LIMITS).needs}
    design = build(spec, tables.Table(table.profile, needed), LIMITS)
    matrix = design.matrix()

    assert list(design.names) == case["names"]
    assign = [number for number, term in enumerate(design.terms) for _ in term.columns]
    assert assign == np.unique(case["assign"][design.intercept :], return_inverse=True)[1].tolist()
    assert (design.rows + 1).tolist() == R["pool"][case["rows"]]
    assert design.dropped == case["dropped"]
    assert_close(design.response, R["pool"][case["response"]])
    for column, place in zip(matrix.T, case["columns"], strict=True):
        assert_close(column, R["pool"][place])
    if case["offset"] is None:
        assert design.offset is None
    else:
        assert_close(design.offset, R["pool"][case["offset"]])

    again = design.encode(
        [{name: cell(each, row) for name, each in needed.items()} for row in design.rows[:2]]
    )
    assert_close(again.matrix, matrix[:2])
    assert again.notes == ()
    if design.offset is not None:
        assert_close(again.offset, design.offset[:2])


@pytest.mark.parametrize("spec", REFUSED, ids=lambda spec: " | ".join(spec.values()))
def test_what_lm_cannot_fit_is_refused(spec, table):
    with pytest.raises((FormulaError, FitError)):
        build(Spec(**spec), table, LIMITS)


@pytest.mark.parametrize("case", R["predictions"], ids=lambda case: case["formula"])
def test_new_rows_are_encoded_as_predict_does(case, table):
    design = build(Spec(formula=case["formula"]), table, LIMITS)
    assert_close(design.encode(R["new_rows"]).matrix, case["matrix"])
