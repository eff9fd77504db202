"""Slow, obvious versions of what the kernel does quickly."""

import numpy as np
import pandas as pd

from bootfit import local, tables
from bootfit.settings import Settings
from bootfit.spec import Spec
from bootfit.stats.stages import COEFFICIENTS, REPLICATES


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
    return {(note.code, note.term) for note in result.notes}


def least_squares(x, y, weights):
    """Weighted `lstsq`, with NaN for a coefficient whose column the others explain."""
    x, y = x * np.sqrt(weights)[:, None], y * np.sqrt(weights)
    rank = np.linalg.matrix_rank(x)
    needed = [np.linalg.matrix_rank(np.delete(x, j, axis=1)) < rank for j in range(x.shape[1])]
    return np.where(needed, np.linalg.lstsq(x, y)[0], np.nan)


def replayed(x, resample):
    rows = np.array(resample.rows) - 1
    return least_squares(x[rows], np.array(resample.response), np.array(resample.weights))
