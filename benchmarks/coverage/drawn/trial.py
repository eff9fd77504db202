"""One drawn design's datasets through the product, and what they show."""

import time
from collections import Counter
from dataclasses import dataclass
from itertools import count

import numpy as np

from benchmarks import simulation
from benchmarks.coverage.drawn.design import DrawnDesign, draw_design
from benchmarks.coverage.drawn.populations import at_hand
from benchmarks.coverage.reading import Reading, median, read, relative_sd, relative_width
from bootfit.errors import BootfitError

REPLICATES, _PILOT, _ROUNDING = 499, 40, 1e-12

Answer = Reading | BootfitError | None
"""None where the result has no row for the quantity."""


@dataclass(frozen=True)
class Finding:
    """Shares are in per cent, of the datasets that gave an interval."""

    number: int
    description: str
    is_named_exception: bool
    redrawn: list[str]
    """The designs that were drawn before this one and refused, each with the reason."""
    refused: int
    no_interval: int
    answered: int
    cpu_seconds: float
    method: str = ""
    effective_df: float = np.nan
    covers: float = np.nan
    percentile_covers: float = np.nan
    width: float = np.nan
    sd: float = np.nan
    unbounded: float = np.nan
    cautioned: float = np.nan


def run_design(seed: int, datasets: int, number: int) -> Finding:
    """Draws again only if the product refuses the population, or most of the first datasets."""
    start, redrawn, attempts = time.process_time(), [], count()
    while True:
        design = draw_design(at_hand(), seed, number, next(attempts))
        try:
            truth, answers = design.truth(), _pilot(design, seed, min(_PILOT, datasets))
            break
        except BootfitError as error:
            redrawn.append(f"{design.description}. {error}")
    answers += [_answer(design, seed, dataset) for dataset in range(len(answers), datasets)]
    readings = [answer for answer in answers if isinstance(answer, Reading)]
    refused = sum(isinstance(answer, BootfitError) for answer in answers)
    answered = sum(reading.has_interval for reading in readings)
    return Finding(
        number=number,
        description=design.description,
        is_named_exception=design.is_named_exception,
        redrawn=redrawn,
        refused=refused,
        no_interval=datasets - refused - answered,
        answered=answered,
        cpu_seconds=time.process_time() - start,
        **(_figures(readings, truth) if answered else {}),
    )


def _pilot(design: DrawnDesign, seed: int, datasets: int) -> list[Answer]:
    answers = [_answer(design, seed, dataset) for dataset in range(datasets)]
    refusals = [answer for answer in answers if isinstance(answer, BootfitError)]
    if len(refusals) > datasets / 2:
        raise refusals[0]
    return answers


def _answer(design: DrawnDesign, seed: int, dataset: int) -> Answer:
    columns = design.sample(simulation.generator(f"{seed} {design.description}", dataset))
    try:
        _, result = simulation.analyse(columns, design.fields | {"replicates": REPLICATES, "seed": dataset})
    except BootfitError as error:
        return error
    except Exception as error:
        error.add_note(f"On dataset {dataset} of {design.description}")
        raise
    return next((read(result, row) for row in result.quantities() if row.term == design.question.term), None)


def _figures(readings: list[Reading], truth: float) -> dict[str, float | str]:
    """The true spread is that of every estimate, whether or not it came with an interval."""
    answered = [reading for reading in readings if reading.has_interval]
    widths = [reading.recommended[1] - reading.recommended[0] for reading in answered]
    return {
        "method": Counter(reading.method for reading in answered).most_common(1)[0][0],
        "effective_df": median([reading.effective_df for reading in answered]),
        "covers": _coverage([reading.recommended for reading in answered], truth),
        "percentile_covers": _coverage([reading.percentile for reading in answered], truth),
        "width": relative_width(widths, [reading.estimate for reading in readings]),
        "sd": relative_sd(readings),
        "unbounded": 100 * float(np.isinf(widths).mean()),
        "cautioned": 100 * float(np.mean([reading.cautioned for reading in answered])),
    }


def _coverage(intervals: list[tuple[float, float]], truth: float) -> float:
    """With tied values an end can be the truth itself, and rounding must not decide whether it covers."""
    lower, upper = np.transpose(intervals)
    rounding = _ROUNDING * max(abs(truth), 1)
    return 100 * float(np.mean((lower - rounding <= truth) & (truth <= upper + rounding)))
