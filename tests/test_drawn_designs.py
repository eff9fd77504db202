"""The drawn coverage study repeats from its seed, and its samples estimate what it takes as the truth."""

import numpy as np
import pytest

from benchmarks.coverage.drawn import sampling
from benchmarks.coverage.drawn.design import DrawnDesign, draw_design
from benchmarks.coverage.drawn.populations import POPULATIONS
from benchmarks.coverage.drawn.questions import ARM, Question

AMES = POPULATIONS[0]
TOTAL = Question("", {"y": "price"}, {"derived": {"it": "sum(y)"}}, is_total=True)


def descriptions(seed):
    return [draw_design([AMES], seed, number).description for number in range(30)]


def test_a_seed_gives_the_same_designs_and_another_seed_gives_others():
    assert descriptions(1) == descriptions(1)
    assert len(set(descriptions(1) + descriptions(2))) == 60


@pytest.mark.parametrize(
    "kind",
    [
        sampling.rows,
        sampling.whole_clusters,
        sampling.rows_in_strata,
        sampling.clusters_in_strata,
        sampling.unequal_chances,
    ],
)
def test_weighted_totals_are_unbiased_for_the_truth(kind):
    """Every question is a function of weighted totals, so this makes the population's figure its estimand."""
    random = np.random.default_rng(1)
    design = DrawnDesign(AMES, kind(random, AMES), TOTAL)
    samples = [design.sample(random) for _ in range(400)]
    totals = [sample["w"] @ sample["y"] for sample in samples]
    assert design.truth() == pytest.approx(AMES.values("price").sum())
    assert np.mean(totals) == pytest.approx(design.truth(), abs=3.5 * np.std(totals) / np.sqrt(400))
    assert design.sampling.fields.get("weights") == "w" or np.ptp(samples[0]["w"]) == 0


def test_drawn_clusters_are_whole_and_each_lies_in_one_stratum():
    random = np.random.default_rng(1)
    plan = sampling.clusters_in_strata(random, AMES)
    rows, layout = plan.draw(random)
    for cluster in np.unique(layout["g"]):
        members = layout["g"] == cluster
        unit = plan.unit_of_row[rows[members][0]]
        assert list(rows[members]) == list(np.flatnonzero(plan.unit_of_row == unit))
        assert all(unit in plan.strata[int(stratum)].units for stratum in layout["s"][members])


def test_an_experiments_truth_is_the_effect_that_it_was_given():
    question = Question("", {"y": "price", "x": ARM, "z0": "area"}, {"formula": "y ~ x + z0"}, "x")
    design = DrawnDesign(AMES, sampling.experiment(np.random.default_rng(1), AMES), question, lift=0.1)
    assert design.truth() == pytest.approx(0.1 * AMES.values("price").mean())


@pytest.mark.parametrize(
    ("y", "x", "expected"),
    [("price", "area", True), ("log(price)", "area", False), ("price", "central_air == 'N'", False)],
)
def test_only_a_long_tail_on_a_long_tail_is_a_named_exception(y, x, expected):
    question = Question("", {"y": y, "x": x}, {"formula": "y ~ x"}, "x", is_slope_of_mean=True)
    design = DrawnDesign(AMES, sampling.rows(np.random.default_rng(1), AMES), question)
    assert design.is_named_exception == expected
