"""A table whose rows repeat is drawn as one multinomial, which must be the same bootstrap."""

import numpy as np
import pandas as pd
import pytest

from bootfit import local, tables
from bootfit.contract.spec import Spec
from bootfit.errors import SpecError
from bootfit.settings import Settings
from bootfit.stats.job import repeats, steps

SETTINGS = Settings(concurrency=1)
STATISTICS = {
    "lift": "mean(spent[arm == 1]) / mean(spent[arm == 0])",
    "sd": "sd(spent)",
    "high": "quantile(spent, 0.95)",
    "middle": "quantile(size, 0.333)",
    "gini": "gini(spent)",
    "auc": "auc(bought, size)",
}
JOBS = {
    "statistics": {"derived": STATISTICS},
    "linear": {"formula": "spent ~ arm * factor(size)", "weights": "1 + size", "effects": ["arm"]},
    "logistic": {"formula": "bought ~ arm + size + I(2 * size)", "model": "logistic", "effects": ["arm"]},
    "absorbed": {"formula": "spent ~ arm | size", "model": "poisson", "effects": ["arm"]},
    "ordinal": {"formula": "size ~ arm", "model": "ordinal", "effects": ["arm"]},
    "some rows": {
        "models": {"a": "spent ~ 1 | arm ~ size", "b": {"formula": "bought ~ arm", "subset": "size > 0"}}
    },
}


@pytest.fixture(scope="module")
def users():
    random = np.random.default_rng(1)
    size = random.integers(0, 3, 15_000)
    arm = 1 * (random.random(len(size)) < 0.3 + 0.2 * size)
    bought = 1 * (random.random(len(size)) < 0.06 + 0.03 * arm)
    return pd.DataFrame(
        {"arm": arm, "size": size, "bought": bought, "spent": bought * random.exponential(9, len(size))}
    )


def run(frame, **fields):
    spec = Spec.parse({"seed": 1, "replicates": 3} | fields)
    return local.run_job(spec, tables.from_frame(frame, SETTINGS), SETTINGS)


@pytest.mark.parametrize("name", JOBS)
def test_a_replicate_is_the_estimate_on_its_replayed_rows(users, name):
    finished = run(users, **JOBS[name])
    assert finished.spec.scheme == "multinomial"
    resample = steps.replay(finished.job, 3)
    copies = users.iloc[np.repeat(resample.rows, np.array(resample.multipliers, int)) - 1]
    assert len(copies) == len(users)
    expected = run(copies, scheme="pairs", **JOBS[name]).summary.result
    for section, array in {"terms": "coefficients", "effects": "effects", "derived": "derived"}.items():
        if rows := expected.section(section):
            found = finished.chunks["replicates"][-1][array][-1]
            assert found == pytest.approx(
                np.array([row.estimate for row in rows], float), rel=1e-6, nan_ok=True
            )


def test_it_spreads_as_resampled_rows_do(users):
    merged, apart = (
        run(users, derived=STATISTICS, replicates=1500, scheme=scheme).summary.result.derived
        for scheme in ("multinomial", "pairs")
    )
    for one, other in zip(merged, apart, strict=True):
        assert one.sd == pytest.approx(other.sd, rel=0.1)
        assert one.effective_df == pytest.approx(other.effective_df, rel=1e-6, nan_ok=True)


def test_rows_that_differ_keep_the_pairs_scheme(users):
    assert run(users.assign(x=np.arange(len(users))), formula="bought ~ x").spec.scheme == "pairs"


def test_it_is_refused_where_ties_matter(users):
    with pytest.raises(SpecError, match="ties or groups matter"):
        run(users, formula="spent ~ arm", model="quantile", scheme="multinomial")


CELLS = pd.DataFrame({"arm": [0, 0, 1, 1] * 2, "size": [0] * 4 + [1] * 4, "bought": [0, 1] * 4})
COUNTED = {
    "statistics": {
        "derived": {
            "total": "sum(bought)",
            "sd": "sd(bought)",
            "lift": "mean(bought[arm == 1]) / mean(bought[arm == 0])",
        }
    },
    "linear": {
        "formula": "bought ~ arm + size",
        "tests": [{"hypothesis": ["arm = 0", "size = 0"], "method": "jackknife"}],
    },
    "poisson": {"formula": "bought ~ arm + size", "model": "poisson", "effects": ["arm"]},
}


def figures(answer):
    return answer.model_dump(exclude_none=True) if answer else {}


@pytest.mark.parametrize("name", COUNTED)
def test_large_counts_give_what_all_their_rows_would(name, monkeypatch):
    cells, fields = (
        CELLS.assign(n=[30_000, 1500, 9000, 500, 14_000, 900, 3000, 150]),
        COUNTED[name] | {"counts": "n", "replicates": 2000},
    )
    whole = run(cells, **fields).summary.result
    monkeypatch.setattr(repeats, "_MANY_COUNTED", 1000)
    finished = run(cells, **fields)
    fewer = finished.summary.result
    assert len(finished.job.fitted.rows.frame.rows) < 15_000
    assert fewer.rows == whole.rows
    assert figures(fewer.fit) == pytest.approx(figures(whole.fit), rel=1e-6)
    for one, other in zip(fewer.quantities(), whole.quantities(), strict=True):
        ours, theirs = (row.intervals[row.recommended] for row in (one, other))
        assert one.estimate == pytest.approx(other.estimate, rel=1e-6)
        assert figures(one.classical) == pytest.approx(figures(other.classical), rel=1e-5)
        assert one.robust.std_error == pytest.approx(other.robust.std_error, rel=0.01)
        assert one.sd == pytest.approx(other.sd, rel=0.06)
        assert (ours.lower, ours.upper) == pytest.approx((theirs.lower, theirs.upper), abs=0.25 * other.sd)
    assert sum(steps.replay(finished.job, 1).multipliers) == cells.n.sum()


def test_a_billion_users_have_the_binomial_error():
    cells = CELLS[:4].assign(n=[475_000_000, 25_000_000, 474_000_000, 26_000_000])
    row = run(cells, formula="bought ~ arm", counts="n", replicates=4000).summary.result.terms[1]
    error = np.sqrt((0.05 * 0.95 + 0.052 * 0.948) / 5e8)
    assert row.sd == pytest.approx(error, rel=0.04)
    assert row.intervals[row.recommended].upper == pytest.approx(0.002 + 1.96 * error, abs=0.03 * error)


def test_a_small_arm_with_no_events_is_not_certain_beside_a_huge_one():
    cells = CELLS[:3].assign(n=[990_000_000, 10_000_000, 100])
    row = run(cells, formula="bought ~ arm", counts="n", replicates=400).summary.result.terms[1]
    assert row.intervals[row.recommended].upper > 0
