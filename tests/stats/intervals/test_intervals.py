from types import SimpleNamespace

import numpy as np
import pytest
from scipy import stats

from bootfit.stats.intervals import calibrated
from bootfit.stats.intervals.basic import basic
from bootfit.stats.intervals.bca import Bca
from bootfit.stats.intervals.normal import Normal
from bootfit.stats.intervals.percentile import Percentile
from bootfit.stats.intervals.studentized import studentized
from bootfit.stats.names import CALIBRATION, VALUES
from bootfit.stats.resampling.draws import Draws
from bootfit.stats.resampling.variance import skewness_of_sum
from tests.stats.twins import autoregression, codes, coefficients, design, drawn, ends, finish, result, uneven

QUICK = [
    "percentile",
    "basic",
    "normal",
    "bca",
    "studentized",
    "inverted",
    "stretched",
    "jackknife",
    "envelope",
]


@pytest.mark.parametrize("unit", ["t", "g"])
@pytest.mark.parametrize("name", ["percentile", "basic", "bca"])
def test_intervals_are_scipys_on_the_same_replicates(name, unit):
    frame, cluster = uneven(), "g" if unit == "g" else None
    finished = finish(frame, "y ~ x + z", replicates=999, level=0.9, intervals=[name], cluster=cluster)
    slope, values = finished.summary.result.terms[1], coefficients(finished)[:, 1]

    def refit(units):
        kept = frame[frame[unit].isin(units)]
        return slope.estimate if len(kept) == len(frame) else np.linalg.lstsq(design(kept), kept.y)[0][1]

    values = np.where(np.isclose(values, slope.estimate, rtol=1e-12), slope.estimate, values)
    expected = stats.bootstrap(
        [frame[unit].unique()], refit, n_resamples=0, confidence_level=0.9, method=name,
        bootstrap_result=SimpleNamespace(bootstrap_distribution=values),
    )  # fmt: skip
    assert ends(slope, name) == pytest.approx(tuple(expected.confidence_interval))


def test_intervals_are_boot_cis_but_for_its_quantile_rule_and_bias_correction(from_r):
    boot = from_r["boot"]
    (estimate, variance), values = boot["t0"], np.array(boot["t"])
    draws, ts = Draws(estimate, values), (values - estimate) / np.sqrt(boot["variances"])
    assert np.subtract(Normal(draws).bounds(0.9), draws.bias) == pytest.approx(boot["normal"])
    methods = {
        "percentile": Percentile(draws),
        "basic": basic(draws),
        "bca": Bca.of(draws, skewness_of_sum(np.array(boot["influence"])) / 6),
        "studentized": studentized(estimate, np.sqrt(variance), ts),
    }
    for name, method in methods.items():
        ranks = np.searchsorted(method.replicates.ordered, [method.bounds(0.9), boot[name]])
        assert np.abs(ranks[0] - ranks[1]).max() <= 2, name


def test_calibrated_is_a_plain_double_loop():
    random, frame = np.random.default_rng(0), uneven(15)
    y, missed = frame.y.to_numpy(), []
    finished = finish(frame, "y ~ 1", level=0.8, intervals=["calibrated"])
    for _ in range(4000):
        inner = random.choice(random.choice(y, 15), (500, 15)).mean(axis=1)
        missed.append(abs(2 * np.mean(inner < y.mean()) - 1))
    needed = drawn(finished, CALIBRATION, VALUES)[:, 0]
    assert stats.ks_2samp(needed, missed).statistic < 0.06
    level = np.quantile(needed, 0.8)
    assert level == pytest.approx(np.quantile(missed, 0.8), abs=0.03)
    expected = np.quantile(coefficients(finished), [(1 - level) / 2, (1 + level) / 2])
    assert ends(finished.summary.result.terms[0], "calibrated") == pytest.approx(expected)


@pytest.mark.parametrize(
    "fields",
    [{}, {"weights": "w"}, {"cluster": "g"}, {"cluster": "g", "wild_weights": "rademacher"}],
    ids=str,
)
def test_inverted_ends_where_the_wild_test_starts_to_reject(fields):
    lower, upper = ends(
        result(uneven(), "y ~ x + z", replicates=999, intervals=["inverted"], **fields).terms[1], "inverted"
    )
    values = [lower - 1e-5, lower + 1e-5, upper - 1e-5, upper + 1e-5]
    tests = [{"hypothesis": f"x = {value}", "method": "wild"} for value in values]
    found = result(uneven(), "y ~ x + z", replicates=999, tests=tests, **fields).tests
    assert [test.p_value <= 0.05 for test in found] == [True, False, False, True]


@pytest.mark.parametrize(
    "fields",
    [
        *({"intervals": [name]} for name in [*QUICK, "calibrated"]),
        *({"scheme": name} for name in ("sieve", "block")),
        {"cluster": "g", "intervals": ["envelope"]},
    ],
    ids=str,
)
def test_the_p_value_is_the_level_at_which_the_interval_reaches_zero(fields, monkeypatch):
    monkeypatch.setattr(calibrated, "OUTER", 100)
    frame = uneven()
    frame["y"] += (0.3 - np.linalg.lstsq(design(frame), frame.y)[0][2]) * frame.z

    def rows(level):
        found = result(frame, "y ~ x + z", replicates=999, level=level, derived={"d": "exp(z) - 1"}, **fields)
        return [found.terms[2], *(found.derived if fields.get("intervals") != ["inverted"] else [])]

    for place, row in enumerate(rows(0.95)):
        lowers = [ends(rows(1 - row.p_value * times)[place], row.recommended)[0] for times in (0.98, 1.02)]
        assert lowers[0] < 0 < lowers[1]


def spread_over_seeds(frame, seeds, **fields):
    """For each interval, the mean mc_error of the slope's endpoints over their actual SD."""
    found = [result(frame, "y ~ x + z", seed=seed, **fields).terms[1].intervals for seed in range(seeds)]
    return {
        name: np.mean([each[name].mc_error for each in found], axis=0)
        / np.std([(each[name].lower, each[name].upper) for each in found], axis=0, ddof=1)
        for name in fields["intervals"]
    }


@pytest.mark.parametrize(
    "fields",
    [
        {"intervals": QUICK[:7]},
        {"intervals": QUICK[:7], "cluster": "g"},
        {"intervals": ["studentized", "percentile"], "scheme": "sieve"},
        {"intervals": ["studentized"], "scheme": "block"},
    ],
    ids=str,
)
def test_mc_error_is_the_spread_over_seeds(fields):
    frame = uneven() if "scheme" not in fields else uneven().assign(y=autoregression(40, 0.5))
    for name, ratios in spread_over_seeds(frame, 100, replicates=1000, **fields).items():
        assert ratios == pytest.approx([1, 1], abs=0.25), name


def test_calibrateds_mc_error_counts_the_double_bootstraps_noise(monkeypatch):
    monkeypatch.setattr(calibrated, "OUTER", 60)
    ratios = spread_over_seeds(uneven(), 60, replicates=2000, level=0.7, intervals=["calibrated"])
    assert ratios["calibrated"] == pytest.approx([1, 1], abs=0.25)


def test_auto_stops_once_the_endpoints_are_settled():
    found = result(uneven(), "y ~ x + z", replicates="auto")
    for interval in (each for term in found.terms for each in term.intervals.values()):
        assert max(interval.mc_error) < 0.01 * (interval.upper - interval.lower)
    assert found.terms == result(uneven(), "y ~ x + z", replicates=found.replicates).terms
    assert result(uneven(), "y ~ x + z", replicates="auto", level=0.999).replicates > found.replicates


def test_an_exact_fit_has_a_percentile_interval_but_no_bca(twelve):
    found = result(twelve.assign(y=2 * twelve.x + 1), "y ~ x", replicates=500, intervals=["bca"])
    assert ends(found.terms[1], "percentile") == pytest.approx((2, 2))
    assert ends(found.terms[1], "bca") == (None, None)
    assert {("no_interval", "x"), ("perfect_fit", None)} <= codes(found)


def test_ten_replicates_give_finite_bca_limits_and_a_note(twelve):
    found = result(twelve, "y ~ x", replicates=10, intervals=["bca"])
    assert np.isfinite(ends(found.terms[1], "bca")).all()
    assert ("few_replicates", None) in codes(found)
