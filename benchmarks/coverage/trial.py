"""One simulated dataset through the product, with every choice left to it."""

import zlib
from dataclasses import dataclass

import numpy as np

from benchmarks.coverage.designs import DESIGNS, Columns
from bootfit import local
from bootfit.errors import SeparationError
from bootfit.results import Bounds, Classical, Prediction
from bootfit.settings import Settings
from bootfit.spec import Spec
from bootfit.tables import Column, ColumnProfile, Profile, Table

SETTINGS = Settings(concurrency=1)
CAUTIONS = {"few_rows", "few_clusters", "skewed_errors", "persistent_series", "uneven_series", "separation"}


@dataclass(frozen=True)
class Trial:
    covered: list[float]
    """By the default, the percentile and the classical interval. A missing endpoint excludes nothing."""
    widths: list[float]
    rejected: float
    cautioned: bool
    recommended: str


def run_trial(index: int, replicates: int, number: int) -> Trial | None:
    """None for separated data, which the product refuses."""
    try:
        return _run(index, replicates, number)
    except SeparationError:
        return None


def _run(index: int, replicates: int, number: int) -> Trial:
    design = DESIGNS[index]
    random = np.random.default_rng([zlib.crc32(design.name.encode()), number])
    tested = not {"derived", "predict"} & set(design.fields)
    tests = {"tests": [f"`{design.term}` = {design.truth}"]} if tested else {}
    spec = Spec.parse(
        {"formula": design.formula, "replicates": replicates, "seed": number, **design.fields, **tests}
    )
    result = local.run_job(spec, _table(design.simulate(random)), SETTINGS).summary.result
    row = next(
        each for each in result.predictions or result.derived or result.terms if each.term == design.term
    )
    intervals: list[Bounds | Classical] = [
        row.intervals[row.recommended],
        row.intervals["percentile"],
        row.classical,
    ]
    ends, truths = [_ends(each) for each in intervals], np.array([design.truth])
    if design.new_observation and isinstance(row, Prediction):
        ends, truths = [_ends(row.prediction_interval)], design.new_observation(random, 100)
    p_value = result.tests[0].p_value or 1 if result.tests else np.nan
    return Trial(
        covered=[float(np.mean((lower <= truths) & (truths <= upper))) for lower, upper in ends],
        widths=[upper - lower for lower, upper in ends],
        rejected=float(p_value <= 0.05) if tested else np.nan,
        cautioned=any(note.code in CAUTIONS and note.term in (None, design.term) for note in result.notes),
        recommended="prediction" if design.new_observation else row.recommended,
    )


def _ends(interval: Bounds | Classical) -> tuple[float, float]:
    return (
        -np.inf if interval.lower is None else interval.lower,
        np.inf if interval.upper is None else interval.upper,
    )


def _table(columns: Columns) -> Table:
    profiles = [ColumnProfile(name=name, type="number", missing=0) for name in columns]
    profile = Profile(rows=len(columns["y"]), columns=profiles, preview=[])
    return Table(profile, {each.name: Column(each, columns[each.name]) for each in profiles})
