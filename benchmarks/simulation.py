"""What the coverage study and the sweep share: simulated columns through the product, on every core."""

import multiprocessing
import zlib
from concurrent.futures import ProcessPoolExecutor
from typing import Any
from unittest.mock import patch

import numpy as np

from bootfit import local
from bootfit.arrays import Floats
from bootfit.contract.results import Bounds, Classical, Result
from bootfit.contract.spec import Spec
from bootfit.settings import Settings
from bootfit.stats.models.basis import choice
from bootfit.tables import Column, ColumnProfile, Profile, Table

Columns = dict[str, Floats]

SETTINGS = Settings(concurrency=1)
COVERS, REJECTS = (93.5, 97.5), (3.0, 7.0)
"""The bands, in per cent, for a 95% interval and a 5% test."""
ALTERNATIVES = ("two-sided", "greater", "less")


def pool(processes: int) -> ProcessPoolExecutor:
    return ProcessPoolExecutor(processes, multiprocessing.get_context("spawn"))


def generator(name: str, number: int) -> np.random.Generator:
    return np.random.default_rng([zlib.crc32(name.encode()), number])


def as_table(columns: Columns) -> Table:
    profiles = [ColumnProfile(name=name, type="number", missing=0) for name in columns]
    profile = Profile(rows=len(columns["y"]), columns=profiles, preview=[])
    return Table(profile, {each.name: Column(each, columns[each.name]) for each in profiles})


def analyse(columns: Columns, fields: dict[str, Any]) -> tuple[Spec, Result]:
    finished = finish(columns, fields)
    return finished.spec, finished.summary.result


def finish(columns: Columns, fields: dict[str, Any]) -> local.Finished:
    """Several absorbed factors are iterated as large ones are. Dummies would only repeat `factor()`."""
    with patch.object(choice, "MOST_COLUMNS", 0):
        return local.run_job(Spec.parse(fields), as_table(columns), SETTINGS)


def each_side(term: str, truth: float) -> list[dict[str, str]]:
    return [{"hypothesis": f"`{term}` = {float(truth)!r}", "alternative": each} for each in ALTERNATIVES]


def rejections(result: Result) -> list[bool]:
    return [test.p_value is not None and test.p_value <= 0.05 for test in result.tests or ()]


def ends(interval: Bounds | Classical) -> tuple[float, float]:
    """A missing endpoint excludes nothing."""
    return (
        -np.inf if interval.lower is None else interval.lower,
        np.inf if interval.upper is None else interval.upper,
    )
