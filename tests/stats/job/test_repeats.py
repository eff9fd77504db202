"""A table whose rows repeat is drawn as one multinomial, which must be the same bootstrap."""

import numpy as np
import pandas as pd
import pytest

from bootfit import local, tables
from bootfit.contract.spec import Spec
from bootfit.errors import SpecError
from bootfit.settings import Settings
from bootfit.stats.job import steps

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
    with pytest.raises(SpecError, match="ties matter"):
        run(users, formula="spent ~ arm", model="quantile", scheme="multinomial")
