import io

import numpy as np
import pandas as pd
import pytest

from bootfit import tables
from bootfit.contract.spec import ReadOptions
from bootfit.settings import Limits
from bootfit.stats.summary.description import describe
from tests.stats.toolkit import HOUSES, LARGE, R
from tests.stats.twins import codes, coefficients, finish, result


def test_vif_and_influence_are_those_of_r():
    found = result(HOUSES, LARGE, weights="w", replicates=10)
    assert found.vif == pytest.approx(R["vif"], rel=1e-8)
    np.testing.assert_allclose(
        [list(dict(row).values()) for row in found.influence], R["influence"], rtol=1e-8
    )


def test_an_influential_row_keeps_its_number_in_the_file(twelve):
    twelve = twelve.astype({"y": float})
    twelve.loc[[0, 9], "y"] = np.nan, 60
    assert result(twelve, "y ~ x", order_by="y", scheme="pairs", replicates=10).influence[0].row == 10


def test_notes_name_redundant_terms_and_reversed_signs(public_data):
    frame = pd.read_csv(public_data / "data" / "house_prices.csv")
    found = result(frame, "price ~ area + bedrooms + bathrooms", replicates=400)
    assert list(found.vif.values()) == pytest.approx([5.458, 20.854, 19.007], abs=5e-4)
    assert codes(found) == {
        ("collinearity", "bedrooms"),
        ("collinearity", "bathrooms"),
        ("sign_reversed", "bedrooms"),
    }


def test_a_wide_term_is_judged_by_its_vif_for_each_column():
    found = result(HOUSES, "price ~ poly(area, 4) + poly(rooms, 4) + bathrooms", replicates=10)
    assert found.vif["poly(area, 4)"] > 10
    assert "collinearity" not in {code for code, _ in codes(found)}


def test_sign_share_counts_the_replicates_on_the_estimates_side():
    finished = finish(HOUSES, "price ~ area + year_sold", replicates=500)
    term = finished.summary.result.terms[2]
    assert 0.5 < term.sign_share == np.mean(coefficients(finished)[:, 2] * term.estimate > 0) < 1


@pytest.mark.parametrize("units", [1, 3, 7e-12, 1.1e9])
def test_a_replicate_of_exactly_zero_has_no_sign(twelve, units):
    """Some resamples of these clusters have the line y = x."""
    finished = finish(twelve.assign(y=twelve.y * units), "y ~ x", cluster="g", replicates=1000)
    intercepts = coefficients(finished)[:, 0] / units
    assert np.any(np.abs(intercepts) < 1e-12)
    assert finished.summary.result.terms[0].sign_share == np.mean(intercepts < -1e-12)


def test_a_description_agrees_with_pandas():
    frame = HOUSES.assign(
        area=HOUSES.area.mask(HOUSES.rooms == 5) + 1e9,
        sold=pd.Timestamp("2020-01-02"),
        big=HOUSES.area > 1500,
    )
    with tables.ingest(io.BytesIO(tables.frame_to_parquet(frame)), ReadOptions.parse({}), Limits()) as upload:
        found = describe(upload.rows)
    columns = {column.name: column for column in found.columns}
    area = columns["area"]
    figures = [
        found.rows - area.missing,
        area.mean,
        area.sd,
        area.min,
        area.q1,
        area.median,
        area.q3,
        area.max,
    ]
    assert figures == pytest.approx(frame.area.describe().tolist())
    assert columns["neighborhood"].levels == frame.neighborhood.value_counts().to_dict()
    assert columns["big"].levels == {"FALSE": (~frame.big).sum(), "TRUE": frame.big.sum()}
    assert columns["sold"].median == "2020-01-02"
    np.testing.assert_allclose(found.correlations.matrix, frame[found.correlations.columns].corr(), atol=1e-8)


@pytest.mark.parametrize("terms", ["central_air + area + rooms", "area + factor(year_sold) + rooms"])
@pytest.mark.parametrize("weights", [None, "w"])
def test_a_full_set_of_dummies_has_the_vif_of_a_fit_with_an_intercept(terms, weights):
    with_one, without = (
        result(HOUSES, f"price ~ {each} + {terms}", weights=weights, replicates=9) for each in (1, 0)
    )
    assert without.vif == pytest.approx(with_one.vif)
    assert "collinearity" not in {code for code, _ in codes(without)}


@pytest.mark.parametrize(
    "terms",
    [
        "area * central_air",
        "year_built + I(year_built^2)",
        "area * year_built",
        "area + log(area) + I(area * rooms) + rooms",
    ],
)
def test_terms_that_overlap_by_design_draw_no_note(terms):
    found = result(HOUSES, f"log(price) ~ {terms}", replicates=9)
    assert max(found.vif.values()) > 10
    assert not {code for code, _ in codes(found)} & {"collinearity", "sign_reversed"}


def test_true_collinearity_is_seen_beside_an_interaction():
    frame = HOUSES.assign(twin=HOUSES.area + 10 * HOUSES.rooms)
    found = result(frame, "price ~ area * central_air + twin", replicates=9)
    assert {term for code, term in codes(found) if code == "collinearity"} == {"area", "twin"}
