import numpy as np
import pytest

from bootfit.errors import FitError
from bootfit.stats.job import steps
from tests.stats.designs import SURVEY, R
from tests.stats.twins import codes, coefficients, ends, finish, replayed, result

DESIGN = {"formula": "y ~ x", "strata": "stratum", "cluster": "uid"}
CASES = {
    "slope": {},
    "mean": {"formula": "y ~ 1"},
    "weighted": {"weights": "w"},
    "rows": {"cluster": None},
    "lonely": {"strata": "lonely"},
    "logistic": {"formula": "I(y > median(y)) ~ x", "model": "logistic", "weights": "w"},
}


@pytest.mark.parametrize("name", CASES)
def test_robust_errors_are_svyglms_but_for_the_small_sample_factor(name):
    found, expected = result(SURVEY, **DESIGN | CASES[name], replicates=9), R["surveys"][name]
    rows, rank = len(SURVEY), len(found.terms)
    errors = [term.robust.std_error / np.sqrt((rows - 1) / (rows - rank)) for term in found.terms]
    assert [term.estimate for term in found.terms] == pytest.approx(np.ravel(expected["estimates"]), rel=1e-6)
    assert errors == pytest.approx(np.ravel(expected["errors"]), rel=0.03 if name == "rows" else 1e-4)  # HC3


@pytest.mark.parametrize("name", ["slope", "mean", "rows", "lonely"])
def test_the_sd_and_the_interval_are_near_svyglms(name):
    finished, expected = finish(SURVEY, **DESIGN | CASES[name]), R["surveys"][name]
    term = finished.summary.result.terms[-1]
    assert finished.spec.scheme == "rescaled"
    assert term.sd == pytest.approx(np.ravel(expected["errors"])[-1], rel=0.2)
    assert np.ptp(ends(term, "jackknife")) == pytest.approx(np.ptp(expected["interval"]), rel=0.17)
    assert term.effective_df <= finished.job.study.sampling.strata.df


def test_the_sd_is_that_of_surveys_rao_wu_bootstrap():
    assert [term.sd for term in result(SURVEY, **DESIGN).terms] == pytest.approx(
        R["surveys"]["rao_wu"], rel=0.03
    )
    (mean,) = result(SURVEY, **DESIGN | {"formula": "y ~ 1"}, subset="x > 0.5").terms
    assert mean.sd == pytest.approx(R["surveys"]["rao_wu_domain"], rel=0.03)


@pytest.mark.parametrize(("name", "cluster"), [("domain", "uid"), ("domain_of_rows", None)])
def test_a_subset_keeps_the_units_that_it_empties_in_the_design(name, cluster):
    found = result(SURVEY, "y ~ 1", strata="stratum", cluster=cluster, weights="w", subset="x > 0.5")
    assert found.terms[0].robust.std_error == pytest.approx(R["surveys"][name], rel=1e-6 if cluster else 0.04)
    assert ("lonely_stratum", None) not in codes(found)


def test_effects_for_the_strata_leave_the_draws_within_them_if_the_terms_vary_within_clusters():
    frame = SURVEY.assign(x=np.random.default_rng(0).normal(size=len(SURVEY)))
    frame["y"] += frame.x * frame.stratum
    (slope,) = result(frame, **DESIGN | {"formula": "y ~ x | stratum"}).terms
    assert slope.sd == pytest.approx(slope.robust.std_error, rel=0.1)


def test_a_stratum_with_one_cluster_has_a_note():
    lonely, plain = (codes(result(SURVEY, **DESIGN | {"strata": name})) for name in ("lonely", "stratum"))
    assert (lonely, plain) == ({("lonely_stratum", None)}, set())


def test_a_rescaled_replicate_has_one_cluster_fewer_from_each_stratum():
    finished, lone = finish(SURVEY, **DESIGN | {"strata": "lonely"}, replicates=30), set()
    sizes, x = SURVEY.groupby("lonely").uid.nunique(), np.column_stack([np.ones(len(SURVEY)), SURVEY.x])
    for k, values in enumerate(coefficients(finished), 1):
        resample = steps.replay(finished.job, k)
        assert values == pytest.approx(replayed(x, resample))
        drawn = (
            SURVEY.iloc[np.array(resample.rows) - 1].assign(weight=resample.weights).drop_duplicates("uid")
        )
        totals = drawn.groupby("lonely").weight.sum().reindex(sizes.index, fill_value=0)
        assert totals[sizes > 1].tolist() == pytest.approx(sizes[sizes > 1].tolist())
        times = drawn.weight * (1 - 1 / drawn.lonely.map(sizes))
        assert times.tolist() == pytest.approx(times.round().tolist())
        lone |= set(totals[sizes == 1])
    assert lone == {0, 2}


def test_under_pairs_the_jackknife_is_the_same_and_the_small_sd_has_a_note():
    rescaled, pairs = (result(SURVEY, **DESIGN, scheme=name) for name in ("rescaled", "pairs"))
    assert ends(pairs.terms[1], "jackknife") == ends(rescaled.terms[1], "jackknife")
    assert pairs.terms[1].sd < 0.8 * rescaled.terms[1].sd
    assert codes(pairs) == {("small_strata", None)}


def test_labels_that_repeat_in_each_stratum_are_nested_by_a_caret():
    with pytest.raises(FitError, match=r'cluster: "stratum\^psu"'):
        result(SURVEY, **DESIGN | {"cluster": "psu"})
    assert result(SURVEY, **DESIGN | {"cluster": "stratum^psu"}) == result(SURVEY, **DESIGN)


@pytest.mark.parametrize("method", [None, "wild", "jackknife"])
def test_a_test_of_a_stratified_mean_sees_the_strata(method):
    estimate, error = (R["surveys"]["mean"][name] for name in ("estimates", "errors"))
    frame = SURVEY.assign(y=SURVEY.y + 50 * (SURVEY.stratum - SURVEY.stratum.mean()))
    test = {"hypothesis": f"(Intercept) = {estimate + 3 * error}", "method": method}
    (found,) = result(frame, **DESIGN | {"formula": "y ~ 1"}, tests=[test]).tests
    assert found.statistic == pytest.approx(-3)
    assert 0.001 < found.p_value < 0.03
