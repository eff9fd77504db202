"""One simulated dataset through the product, with every choice left to it."""

from dataclasses import dataclass

import numpy as np

from benchmarks import simulation
from benchmarks.coverage.designs import DESIGNS
from bootfit.errors import BootfitError
from bootfit.results import Prediction, Result

CAUTIONS = {
    *("few_rows", "few_clusters", "skewed_errors", "separation", "thin_tail"),
    *("persistent_series", "uneven_series", "near_unit_root", "weak_instruments"),
}


@dataclass(frozen=True)
class Trial:
    covered: list[float]
    """By the default, the percentile and the classical interval."""
    widths: list[float]
    rejected: list[bool]
    cautioned: bool
    recommended: str


def run_trial(index: int, replicates: int, number: int) -> Trial | None:
    """None for a dataset that the product refuses."""
    design = DESIGNS[index]
    random, fields = simulation.generator(design.name, number), dict(design.fields)
    if not (design.together or {"derived", "predict"} & fields.keys()):
        fields["tests"] = (
            [{"hypothesis": design.joint}]
            if design.joint
            else simulation.each_side(design.term, design.truth)
        )
    fields = {"formula": design.formula, "replicates": replicates, "seed": number} | fields
    try:
        _, result = simulation.analyse(design.simulate(random), fields)
    except BootfitError:
        return None
    if design.together:
        return _together(result, design.truth)
    row = next(each for each in result.quantities() if each.term == design.term)
    ends = list(
        map(simulation.ends, (row.intervals[row.recommended], row.intervals["percentile"], row.classical))
    )
    truths, method = np.array([design.truth]), result.tests[0].method if design.joint else row.recommended
    if design.new_observation and isinstance(row, Prediction):
        ends, truths = [simulation.ends(row.prediction_interval)], design.new_observation(random, 100)
    if "derived" in fields and (not design.formula or "r_squared" in str(fields["derived"])):
        ends = ends[:2]
    return Trial(
        covered=[float(np.mean((lower <= truths) & (truths <= upper))) for lower, upper in ends],
        widths=[upper - lower for lower, upper in ends],
        rejected=simulation.rejections(result),
        cautioned=any(note.code in CAUTIONS and note.term in (None, design.term) for note in result.notes),
        recommended="prediction" if design.new_observation else method,
    )


def _together(result: Result, truth: float) -> Trial:
    """Its test is whether any adjusted p-value rejects."""
    family = [each.simultaneous for each in result.quantities() if each.simultaneous]
    lower, upper = np.transpose([simulation.ends(each) for each in family])
    return Trial(
        covered=[float(((lower <= truth) & (truth <= upper)).all())],
        widths=[float(np.median(upper - lower))],
        rejected=[any(each.p_value is not None and each.p_value <= 0.05 for each in family)],
        cautioned=any(note.code in CAUTIONS for note in result.notes),
        recommended="simultaneous",
    )
