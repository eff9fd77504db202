"""Several absorbed factors by iteration. Most tests lower the size at which it takes over from dummies."""

import json
from contextlib import contextmanager
from pathlib import Path
from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest

from bootfit.errors import FitError, SpecError
from bootfit.stats.job import steps
from bootfit.stats.kernels.streams import open_streams, stream_key
from bootfit.stats.models.basis import cells, choice
from bootfit.stats.models.basis.crossed import Crossed
from bootfit.stats.names import COEFFICIENTS, REPLICATES
from tests.stats.twins import codes, coefficients, ends, finish, result

TESTS = Path(__file__).parents[2]
FIXEST = json.loads((TESTS / "reference" / "crossed.json").read_text())
WORKERS = pd.read_csv(TESTS / "data" / "designs" / "workers.csv")
TWO = "y ~ x + z | worker + firm"


@contextmanager
def iterating():
    with patch.object(choice, "MOST_COLUMNS", 0):
        yield


def both(frame, formula, **fields):
    """By iteration, and with dummies."""
    with iterating():
        iterated = finish(frame, formula, **fields)
    assert all(
        isinstance(each.fit.basis, Crossed) or len(each.design.absorbed) == 1
        for each in iterated.job.listing.studies.values()
    )
    return iterated, finish(frame, formula, **fields)


def within(frame, columns, weights):
    """What dummies for the workers and firms leave of the columns, times the weights' roots."""
    roots = np.sqrt(weights)[:, None]
    dummies = pd.get_dummies(frame[["worker", "firm"]].astype(str)).to_numpy(float) * roots
    return columns * roots - dummies @ np.linalg.lstsq(dummies, columns * roots, rcond=1e-10)[0]


@pytest.mark.parametrize("case", FIXEST, ids=lambda case: f"{case['formula']} {case['weights']}")
@pytest.mark.parametrize("cluster", ["worker", "firm"])
def test_estimates_and_errors_are_fixests(case, cluster):
    fields = {"model": case["model"], "weights": case["weights"], "cluster": cluster, "replicates": 2}
    fields["bias_correction"] = "none" if case["model"] == "gamma" else None
    for finished in both(WORKERS, case["formula"], intervals=["percentile"], **fields):
        terms = finished.summary.result.terms
        assert [each.estimate for each in terms] == pytest.approx(case["estimates"], abs=1e-7)
        assert [each.robust.std_error for each in terms] == pytest.approx(case["robust"][cluster], rel=1e-6)
        if case["model"] == "linear":
            assert [each.classical.std_error for each in terms] == pytest.approx(case["classical"], rel=1e-8)
        else:
            assert finished.summary.result.fit.deviance == pytest.approx(case["deviance"], rel=1e-8)


@pytest.mark.parametrize("factors", ["worker + firm", "year + worker + firm + region"])
@pytest.mark.parametrize(
    "fields",
    [
        {"scheme": "pairs"},
        {"cluster": "worker", "weights": "w"},
        {"cluster": "firm"},
        {"cluster": "year"},
        {"scheme": "bayesian", "weights": "w"},
        {"strata": "region", "cluster": "worker"},
        {"strata": "firm", "scheme": "pairs"},
        {"scheme": "wild", "cluster": "worker", "intervals": ["jackknife", "inverted", "studentized"]},
    ],
    ids=str,
)
def test_everything_is_as_with_dummies(factors, fields):
    fields = {"intervals": ["jackknife"]} | fields
    tests = [{"hypothesis": ["x = 1", "z"], "method": "wild" if "cluster" in fields else "jackknife"}]
    jobs = both(
        WORKERS,
        f"y ~ x * z + I(x^2) | {factors}",
        compare=f"y ~ x | {factors}",
        tests=tests,
        replicates=12,
        level=0.8,
        **fields,
    )
    ours, theirs = (each.summary.result for each in jobs)
    np.testing.assert_allclose(*map(coefficients, jobs), atol=1e-9)
    assert dict(ours.fit) == pytest.approx(dict(theirs.fit))
    assert ours.comparison.statistic == pytest.approx(theirs.comparison.statistic)
    exact = "cluster" in fields
    assert ours.tests[0].p_value == pytest.approx(theirs.tests[0].p_value, abs=1e-9 if exact else 0.02)
    for one, other in zip(ours.terms, theirs.terms, strict=True):
        assert one.robust.std_error == pytest.approx(other.robust.std_error, rel=1e-8 if exact else 0.03)
        for name in fields["intervals"]:
            assert np.ptp(ends(one, name)) == pytest.approx(np.ptp(ends(other, name)), rel=0.04)


@pytest.mark.parametrize(
    ("model", "formula", "fields"),
    [
        ("poisson", "count ~ x + z | worker + firm", {"cluster": "firm", "weights": "w"}),
        ("poisson", "I(count %/% 9) ~ x + z | worker + firm + year", {"cluster": "worker"}),
        ("poisson", "I(count %/% 9) ~ z | worker + firm", {"scheme": "pairs", "intervals": ["profile"]}),
        ("gamma", "amount ~ z + offset(x / 4) | worker + firm", {"cluster": "worker", "strata": "region"}),
    ],
    ids=str,
)
def test_counts_and_amounts_are_as_with_dummies(model, formula, fields):
    """Sparse counts leave effects with no finite estimate, in the data and in resamples."""
    accepted = "none" if model == "gamma" else None
    jobs = both(WORKERS, formula, model=model, replicates=8, bias_correction=accepted, **fields)
    ours, theirs = (each.summary.result for each in jobs)
    np.testing.assert_allclose(*map(coefficients, jobs), atol=1e-6 * theirs.terms[0].robust.std_error)
    assert ours.fit.deviance == pytest.approx(theirs.fit.deviance)
    assert ours.terms[0].classical.std_error == pytest.approx(theirs.terms[0].classical.std_error)
    for name in fields.get("intervals", ()):
        assert ends(ours.terms[0], name) == pytest.approx(ends(theirs.terms[0], name))


def test_the_zeros_that_a_term_picks_out_are_left_out():
    frame = WORKERS.assign(none=(WORKERS["count"] == 0) & (WORKERS.year < 3))
    with iterating():
        found = result(frame, "count ~ x + none | worker + firm", model="poisson", replicates=4)
    rest = result(frame, "count ~ x | worker + firm", model="poisson", subset="!none", replicates=4)
    assert [each.estimate for each in found.terms] == [pytest.approx(rest.terms[0].estimate), None]


def test_the_saddlepoint_is_refused():
    with iterating(), pytest.raises(SpecError, match=r"saddlepoint.*profile"):
        result(WORKERS, "count ~ x | worker + firm", model="poisson", intervals=["saddlepoint"])


def test_several_models_and_their_fit_statistics_are_as_with_dummies():
    models = {"m": "x ~ z | worker + firm", "y": {"formula": TWO, "subset": "year < 6"}}
    derived = {"indirect": "m$z * y$x", "fit": "y$r_squared"}
    jobs = both(WORKERS, None, models=models, derived=derived, cluster="worker", replicates=12)
    ours, theirs = ([(row.estimate, row.sd) for row in each.summary.result.derived] for each in jobs)
    np.testing.assert_allclose(ours, theirs, rtol=1e-8)


@pytest.mark.parametrize(
    ("formula", "cluster"),
    [("y ~ year | worker + firm | x ~ instrument", "firm"), (TWO, ["worker", "firm"])],
    ids=str,
)
def test_instruments_and_two_way_clusters_are_as_with_dummies(formula, cluster):
    frame = WORKERS.assign(instrument=WORKERS.x + WORKERS.z)
    jobs = both(frame, formula, cluster=cluster, replicates=8)
    # Two-way replicates are drawn in by the jackknife, which is approximate for crossed factors.
    np.testing.assert_allclose(*map(coefficients, jobs), atol=1e-8 if cluster == "firm" else 2e-3)
    ours, theirs = (each.summary.result.terms[0] for each in jobs)
    assert ours.robust.std_error == pytest.approx(theirs.robust.std_error)
    assert np.ptp(ends(ours, ours.recommended)) == pytest.approx(
        np.ptp(ends(theirs, ours.recommended)), rel=0.05
    )


def test_a_resamples_cross_products_are_those_of_what_dummies_leave():
    with iterating():
        job = finish(WORKERS, TWO, cluster="firm", weights="w", replicates=2).job
    columns = job.study.fit.columns.T / np.sqrt(WORKERS.w.to_numpy())[:, None]
    refitter = job.study.refitter
    found = refitter.equations.matrices(
        refitter.scheme.tiles(open_streams(stream_key(1, REPLICATES), 0, 2)), 2
    )
    for number, products in enumerate(found, 1):
        resample = steps.replay(job, number)
        rows = np.array(resample.rows) - 1
        left = within(WORKERS.iloc[rows], columns[rows], np.array(resample.weights))
        np.testing.assert_allclose(products, left.T @ left, rtol=1e-9)


def test_replicates_have_the_same_bits_however_they_are_chunked():
    with iterating():
        finished = finish(WORKERS, TWO, cluster="worker", replicates=11)
    pieces = [steps.run(finished.job, REPLICATES, each)[COEFFICIENTS] for each in (range(3), range(3, 11))]
    np.testing.assert_array_equal(np.vstack(pieces), coefficients(finished))


def test_a_term_that_the_effects_explain_is_aliased():
    terms = "I(1e6 + firm / 7) + x + I(log(worker) - sqrt(firm)) + I(x + 1e3 * firm)"
    with iterating():
        found = result(WORKERS, f"y ~ {terms} | worker + firm", replicates=2)
    assert [term.estimate is None for term in found.terms] == [True, False, True, True]


@pytest.mark.parametrize("fields", [{"cluster": "worker"}, {"cluster": "firm"}, {"scheme": "pairs"}], ids=str)
def test_a_term_that_rests_on_one_unit_is_lost_with_it_and_has_no_interval(fields):
    frame = WORKERS.assign(once=1.0 * (WORKERS.index == WORKERS.query("year == 5").firm.mod(100).idxmin()))
    jobs = both(frame, "y ~ x + once | worker + firm", replicates=16, **fields)
    np.testing.assert_allclose(*map(coefficients, jobs), atol=1e-8)
    assert np.isnan(coefficients(jobs[0])[:, 1]).any()
    assert ("rests_on_one", "once") in codes(jobs[0].summary.result)


def chain(firms):
    """Each worker has two rows at one firm and two at the next, and nobody else links them."""
    random, rows = np.random.default_rng(0), np.arange(4 * firms)
    frame = pd.DataFrame({"worker": rows // 4, "firm": (rows + 2) // 4, "x": random.normal(size=len(rows))})
    return frame.assign(y=frame.x + frame.firm + random.normal(size=len(rows)), size=np.sqrt(frame.firm))


def test_a_chain_of_more_firms_than_a_design_has_columns_gives_the_slope_within_its_cells():
    frame = chain(1100)
    finished = finish(frame, "y ~ x + size | worker + firm", cluster="worker", replicates=4)
    x, y = (frame[name].to_numpy().reshape(-1, 2) @ [1, -1] for name in "xy")
    found = finished.summary.result
    assert [term.estimate for term in found.terms] == [pytest.approx(x @ y / (x @ x), rel=1e-11), None]
    assert found.fit.df_residual == len(x) - 1
    for number, slope in enumerate(coefficients(finished)[:, 0], 1):
        resample = steps.replay(finished.job, number)
        counts = np.bincount(np.array(resample.rows) - 1, resample.weights, len(frame))[::2]
        assert slope == pytest.approx(counts * x @ y / (counts * x @ x), abs=1e-10)


def test_long_levels_of_sorted_and_repeated_values_converge_to_the_slope_with_dummies():
    random, rows = np.random.default_rng(0), np.arange(240_000)
    x = np.sort(random.integers(3, size=(len(rows) // 6, 6)), axis=1).ravel()
    frame = pd.DataFrame({"unit": rows // 6, "year": rows % 6, "x": x})
    frame["y"] = np.sort((frame.x + random.integers(2, size=len(rows))).to_numpy().reshape(-1, 6), 0).ravel()
    iterated, exact = both(frame, "y ~ x | unit + year", cluster="unit", replicates=2)
    assert iterated.summary.result.terms[0].estimate == pytest.approx(exact.summary.result.terms[0].estimate)


def test_effects_that_do_not_converge_fail_the_job():
    with patch.object(cells, "MOST_STEPS", 50), pytest.raises(FitError, match="too poorly connected"):
        result(chain(1100), "y ~ x | worker + firm")
