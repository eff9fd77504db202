from collections import defaultdict

import numpy as np

from benchmarks.sweep import trial
from benchmarks.sweep.settings import QUESTIONS, all_settings, cases
from bootfit.spec import Spec

TUNING = {
    *("dataset", "formula", "subset", "replicates", "seed", "level", "intervals", "tests"),
    *("wild_weights", "block_type", "block_length", "gaps", "bias_correction", "simultaneous"),
    *("kind", "criterion", "hierarchy", "holdout", "quantile", "baselines"),
}


def test_every_field_of_the_spec_is_swept_or_only_tunes_what_is():
    swept = {field for field, _ in all_settings()} - {"absorbed", "asks", "instruments"} | {
        "effects",
        "models",
    }
    assert swept | set(QUESTIONS) | TUNING == set(Spec.model_fields)


def test_every_pair_runs_on_its_table():
    found = {case.name: case for case in cases()}
    assert {"strata + absorbed", "logistic + weights", "rescaled + panel"} <= found.keys()
    assert not {"logistic + wild", "counts + order_by"} & found.keys()
    for case in found.values():
        quantities = trial.run_trial(case, defaultdict(float), 0).quantities
        assert np.isfinite(quantities["slope"]).all(), case.name


def test_a_wrong_sd_or_a_narrow_interval_is_a_miss():
    estimates = np.random.default_rng(0).normal(size=2000)

    def misses(sd):
        trials = [
            trial.Trial({"x": (each, sd, abs(each) < 1.96 * sd)}, [abs(each) > 1.96] * 4, True)
            for each in estimates
        ]
        return [each.name for each in trial.figures(trials) if each.misses_by(2.5)]

    assert (misses(1), misses(0.8)) == ([], ["SD of x", "covers x"])
