import json

import numpy as np
import pandas as pd
import pytest

from bootfit import tables
from bootfit.contract.spec import ReadOptions
from bootfit.errors import FitError
from bootfit.settings import Limits
from tests.stats.twins import codes, coefficients, finish, result


def estimates(found):
    return [term.estimate for term in found.terms]


def read(path):
    return tables.read(path, ReadOptions(), Limits())


@pytest.mark.parametrize(
    ("formula", "fields", "expected"),
    [
        ("y ~ x", {}, [-0.166667, 1.115385]),
        ("y ~ x + x^2", {}, [-0.166667, 1.115385]),
        ("y ~ x + I(x^2)", {}, [0.613636, 0.780969, 0.025724]),
        ("y ~ x + I(2 * x)", {}, [-0.166667, 1.115385, None]),
    ],
)
def test_estimates_are_those_of_lm(twelve, formula, fields, expected):
    assert estimates(result(twelve, formula, replicates=10, **fields)) == pytest.approx(expected, abs=1e-6)


def test_an_aliased_column_is_null_throughout_and_leaves_the_others_alone(twelve):
    plain, aliased = (finish(twelve, formula, replicates=50) for formula in ("y ~ x", "y ~ x + I(2 * x)"))
    assert np.isnan(coefficients(aliased)[:, 2]).all()
    np.testing.assert_allclose(coefficients(aliased)[:, :2], coefficients(plain), atol=1e-12)
    assert ("aliased", "I(2 * x)") in codes(aliased.summary.result)


def test_a_difference_of_large_columns_is_aliased():
    random = np.random.default_rng(0)
    start, length = 1.7e9 + random.uniform(0, 1e7, 50), random.uniform(0, 9, 50)
    frame = pd.DataFrame(
        {"y": random.normal(size=50), "start": start, "end": start + length, "length": length}
    )
    found = estimates(result(frame, "y ~ start + end + length", replicates=10))
    assert found.count(None) == 1


@pytest.mark.parametrize("factor", [1e9, 1e-9])
def test_rescaling_a_column_changes_only_its_units(twelve, factor):
    plain = coefficients(finish(twelve, "y ~ x + g", replicates=200))
    scaled = coefficients(finish(twelve.assign(x=twelve.x * factor), "y ~ x + g", replicates=200))
    np.testing.assert_allclose(scaled * [1, factor, 1, 1, 1], plain, atol=1e-9)


def test_counts_give_the_result_of_the_repeated_table(twelve):
    counted = result(twelve, "y ~ x", counts="x", replicates=200)
    assert counted.rows.used == 78
    assert counted.terms[1].estimate == pytest.approx(1.166833, abs=1e-6)
    assert counted.terms == result(twelve.loc[twelve.index.repeat(twelve.x)], "y ~ x", replicates=200).terms


def test_clusters_stay_with_their_rows_when_one_is_dropped(twelve):
    twelve.loc[4, "x"] = np.nan
    found = result(twelve, "y ~ x", cluster="g", replicates=200)
    assert (found.rows.used, found.rows.dropped) == (11, 1)
    assert found.terms[1].estimate == pytest.approx(1.133894, abs=1e-6)
    assert found.terms == result(twelve.dropna(), "y ~ x", cluster="g", replicates=200).terms


def test_no_residual_degrees_of_freedom_fails(twelve):
    with pytest.raises(FitError, match="no residual degrees of freedom"):
        result(twelve[:2], "y ~ x")


def test_fits_on_public_data_agree_with_r(public_data):
    for case in json.loads((public_data / "reference" / "fits.json").read_text()):
        if case["spec"]["model"] != "linear":
            continue
        found = result(read(public_data / "data" / case["file"]), replicates=1, **case["spec"])
        terms = [term for term in found.terms if term.estimate is not None]
        assert (found.rows.used, [term.term for term in terms]) == (case["rows"], case["terms"])
        assert [term.estimate for term in terms] == pytest.approx(case["estimate"], rel=1e-8, abs=0)
        assert [term.classical.std_error for term in terms] == pytest.approx(
            case["std_error"], rel=1e-8, abs=0
        )
        assert found.fit.model_dump(include=set(case["fit"])) == pytest.approx(case["fit"], rel=1e-8)


def test_nists_sets_keep_their_digits(public_data):
    folder = public_data / "data" / "nist"
    for name, case in json.loads((folder / "certified.json").read_text()).items():
        found = result(read(folder / f"{name}.csv"), case["formula"], replicates=1)
        digits = 1e-7 if name == "Filip" else 1e-10
        assert estimates(found) == pytest.approx(
            [float(each) for each in case["estimates"]], rel=digits, abs=0
        )
        errors = [term.classical.std_error for term in found.terms]
        assert errors == pytest.approx([float(each) for each in case["std_errors"]], rel=digits, abs=0), name
