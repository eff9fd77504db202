"""Slow, obvious versions of what the kernel does quickly."""

import numpy as np
import pandas as pd
from scipy.signal import lfilter

from bootfit import local, tables
from bootfit.contract.spec import Spec
from bootfit.settings import Settings
from bootfit.stats.names import COEFFICIENTS, REPLICATES


def finish(frame, formula, **fields):
    table = tables.from_frame(frame, Settings()) if isinstance(frame, pd.DataFrame) else frame
    return local.run_job(
        Spec.parse({"formula": formula, "seed": 1, **fields}), table, Settings(concurrency=1)
    )


def result(frame, formula, **fields):
    return finish(frame, formula, **fields).summary.result


def coefficients(finished):
    return np.vstack([chunk[COEFFICIENTS] for chunk in finished.chunks[REPLICATES]])


def codes(result):
    return {(note.code, row) for note in result.notes for row in note.rows or [None]}


def least_squares(x, y, weights):
    """Weighted `lstsq`, with NaN for a coefficient whose column the others explain."""
    x, y = x * np.sqrt(weights)[:, None], y * np.sqrt(weights)
    rank = np.linalg.matrix_rank(x)
    needed = [np.linalg.matrix_rank(np.delete(x, j, axis=1)) < rank for j in range(x.shape[1])]
    return np.where(needed, np.linalg.lstsq(x, y)[0], np.nan)


def replayed(x, resample):
    rows = np.array(resample.rows) - 1
    return least_squares(x[rows], np.array(resample.response), np.array(resample.weights))


def uneven(rows=40, seed=0):
    """A spread that grows with x, with weights w, an offset o, and clusters g within strata s."""
    random = np.random.default_rng(seed)
    x, z, o = random.lognormal(0, 0.6, rows), *random.normal(size=(2, rows))
    g = random.permutation(np.concatenate([np.arange(8), random.integers(8, size=rows - 8)]))
    y, w = 1 + x + x * random.normal(size=rows), random.uniform(0.5, 3, rows)
    return pd.DataFrame({"y": y, "x": x, "z": z, "o": o, "w": w, "g": g, "s": g % 2, "t": np.arange(rows)})


def design(frame):
    """That of `y ~ x + z`."""
    return np.column_stack([np.ones(len(frame)), frame.x, frame.z])


def drawn(finished, stage, array):
    return np.vstack([chunk[array] for chunk in finished.chunks[stage]])


def ends(term, name):
    return term.intervals[name].lower, term.intervals[name].upper


def sandwich(x, y, cluster=None):
    """The coefficients, and their HC3 or CR1 covariance."""
    pull = np.linalg.pinv(x)
    scores = pull * (y - x @ pull @ y)
    if cluster is None:
        scores = scores / (1 - np.diag(x @ pull))
        return pull @ y, scores @ scores.T
    scores = scores @ (cluster[:, None] == np.unique(cluster))
    (rows, rank), count = x.shape, scores.shape[1]
    return pull @ y, scores @ scores.T * count / (count - 1) * (rows - 1) / (rows - rank)


def autoregression(rows, persistence, seed=0):
    return lfilter([1], [1, -persistence], np.random.default_rng(seed).normal(size=rows + 100))[100:]


def assert_drawn_in(replicates, refits, rows):
    """Under two-way clusters, each quantity's refits are moved towards its estimate by one factor."""
    estimates = np.array([row.estimate for row in rows])
    factors = (np.array(replicates) - estimates) / (np.array(refits) - estimates)
    np.testing.assert_allclose(factors, np.tile(factors[0], (len(factors), 1)), rtol=2e-3)
    assert ((factors > 0.5) & (factors < 1.15)).all()
