import io
import time

import numpy as np
import pandas as pd
import pytest

from bootfit.service import resamples
from bootfit.stats.job import steps
from bootfit.stats.summary import covariance, summariser
from bootfit.store.pruning import prune
from bootfit.store.schema import jobs

pytestmark = pytest.mark.parametrize("store_settings", ["sqlite"], indirect=True)

RARE = "y,x,g\n" + "".join(f"{row * 7 % 11},{row},{'aabbbccccccccc'[row]}\n" for row in range(14))


def test_a_large_covariance_is_computed_in_bands_from_the_replicates(api, database, monkeypatch):
    kept = api.run(table=RARE.encode(), formula="y ~ x + g", scheme="pairs")
    monkeypatch.setattr(summariser, "MOST_KEPT_TERMS", 1)
    monkeypatch.setattr(covariance, "_BAND_CELLS", 12)
    job = api.run(table=RARE.encode(), formula="y ~ x + g", scheme="pairs")
    table = pd.read_csv(io.BytesIO(api.get(f"{job}/replicates.csv").data)).iloc[:, 1:]
    assert table.isna().any().any()
    for each in (kept, job):
        found = api.get(f"{each}/covariance").json
        assert found["terms"] == list(table)
        np.testing.assert_allclose(found["matrix"], table.cov())
    prune(database, time.time() + 1)
    assert [api.get(f"{each}/covariance").status_code for each in (kept, job)] == [200, 410]


def test_a_large_resample_is_made_in_another_process(api, database, monkeypatch):
    job = api.run()
    expected = api.get(f"{job}/resamples/3").data
    monkeypatch.setattr(resamples, "SMALL_CELLS", 0)
    monkeypatch.setattr(steps, "replay", None)
    assert api.get(f"{job}/resamples/3").data == expected
    with database.write() as connection:
        connection.execute(jobs.update().values(draws_version=0))
    refusal = api.get(f"{job}/resamples/3")
    assert (refusal.status_code, refusal.json["type"]) == (409, "urn:bootfit:problem:conflict")
