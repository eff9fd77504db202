"""One simulated dataset through the product, with every choice left to it."""

from dataclasses import dataclass, replace

import numpy as np

from benchmarks import simulation
from benchmarks.coverage.designs import DESIGNS
from benchmarks.coverage.reading import CAUTIONS, Reading, read
from bootfit.contract.results import Prediction, Result
from bootfit.contract.spec import WITH_BASELINE
from bootfit.errors import BootfitError


@dataclass(frozen=True)
class Trial:
    covered: list[float]
    """By the default, the percentile and the classical interval."""
    widths: list[float]
    rejected: list[bool]
    reading: Reading


def run_trial(index: int, replicates: int, tests: bool, number: int) -> Trial | None:
    """None for a dataset that the product refuses."""
    design = DESIGNS[index]
    random, fields = simulation.generator(design.name, number), dict(design.fields)
    if tests and not (design.together or design.earlier_periods or {"derived", "predict"} & fields.keys()):
        fields["tests"] = (
            [{"hypothesis": design.joint}]
            if design.joint
            else simulation.each_side(design.term, design.truth)
        )
    if "replicate_weights" not in fields:
        fields = {"replicates": replicates, "seed": number} | fields
    fields = {"formula": design.formula} | fields
    try:
        spec, result = simulation.analyse(design.simulate(random), fields)
    except BootfitError:
        return None
    if design.together:
        return _together(result, design.truth)
    row = next(each for each in result.quantities() if each.term == design.term)
    reading, truths = read(result, row), np.array([design.truth])
    ends = [reading.recommended, reading.percentile, simulation.ends(row.classical)]
    if spec.replicate_weights and not spec.replicate_weights.are_resamples:
        ends[1] = (np.nan, np.nan)
    if design.earlier_periods and (test := (result.staggering or {})["adoption"].earlier_periods):
        result = result.model_copy(update={"tests": [test]})
    if design.is_joint:
        reading = replace(reading, method=result.tests[0].method)
    if design.new_observation and isinstance(row, Prediction):
        ends, truths = [simulation.ends(row.prediction_interval)], design.new_observation(random, 100)
        # The width that is needed here is that of the new observations themselves.
        reading = replace(reading, method="prediction", estimate=truths[0], sd=np.nan)
    is_statistic = "derived" in fields and (not design.formula or "r_squared" in str(fields["derived"]))
    is_plain_effect = not spec.propensity and spec.model not in WITH_BASELINE
    is_component = row in (result.components or ())
    if is_statistic or is_component or result.adoption or (spec.effects and not is_plain_effect):
        ends = ends[:2]
    return Trial(
        covered=[float(np.mean((lower <= truths) & (truths <= upper))) for lower, upper in ends],
        widths=[upper - lower for lower, upper in ends],
        rejected=simulation.rejections(result),
        reading=reading,
    )


def _together(result: Result, truth: float) -> Trial:
    """Its test is whether any adjusted p-value rejects. Its width and SD are those of its last row."""
    rows = [row for row in result.quantities() if row.simultaneous]
    family = [row.simultaneous for row in rows]
    cautioned = any(note.code in CAUTIONS for note in result.notes)
    lower, upper = np.transpose([simulation.ends(each) for each in family])
    return Trial(
        covered=[float(((lower <= truth) & (truth <= upper)).all())],
        widths=[float(upper[-1] - lower[-1])],
        rejected=[any(each.p_value is not None and each.p_value <= 0.05 for each in family)],
        reading=replace(read(result, rows[-1]), method="simultaneous", cautioned=cautioned),
    )
