from collections import defaultdict

import numpy as np
import pytest

from benchmarks.sweep import trial
from benchmarks.sweep.settings import QUESTIONS, all_settings, cases
from bootfit.contract.spec import Spec
from bootfit.stats.kernels.streams import open_streams, stream_key

TUNING = {
    *("dataset", "formula", "subset", "replicates", "seed", "level", "intervals", "tests"),
    *("wild_weights", "block_type", "block_length", "gaps", "bias_correction", "simultaneous"),
    *("by", "kind", "criterion", "hierarchy", "holdout", "quantile", "baselines", "show"),
}


def test_every_field_of_the_spec_is_swept_or_only_tunes_what_is():
    swept = {field for field, _ in all_settings()} - {"absorbed", "asks", "instruments"} | {
        "effects",
        "models",
        "columns",
    }
    assert swept | set(QUESTIONS) | TUNING == set(Spec.model_fields)


def test_the_pairs_are_those_that_the_product_accepts():
    found = {case.name: case for case in cases()}
    assert {"strata + absorbed", "logistic + weights", "rescaled + panel"} <= found.keys()
    assert {"logistic + propensity", "cluster + calibrate", "strata + population"} <= found.keys()
    assert {"statistics + replicate_weights", "weights + adoption"} <= found.keys()
    assert not {"logistic + wild", "counts + order_by"} & found.keys()
    assert {"cox + propensity", "ordinal + effects", "mixed + weights"} <= found.keys()
    assert {"conditional + strata", "cluster + leave_one_out"} <= found.keys()
    assert not {"mixed + propensity", "cox + wild"} & found.keys()


def test_every_pair_runs_and_a_replicate_is_the_exact_refit_of_its_resample():
    truth = defaultdict(float)
    for case in cases():
        # The linear model and pairs are the defaults, so these jobs would each be run twice.
        if ("model", "linear") in case.settings and "scheme" not in dict(case.settings):
            continue
        finished = trial.run_job(case, truth, 0, replicates=39)
        job, quantities = finished.job, trial.judged(case, truth, finished.summary.result).quantities
        assert np.isfinite(quantities["slope"]).all(), case.name
        stream = job.fitted.resampling.scheme.streams(0, open_streams(stream_key(0, "any"), 0, 1))
        for model in job.fitted.models.values():
            fit, refitter = model.fit, model.refitter
            targets = fit.targets(np.eye(len(fit.coefficients)))
            changes = fit.changes_on(fit.sample.redrawn(refitter.draw(stream.copy())), targets.contrasts)
            found = refitter.refit(stream.copy(), targets).values[0]
            assert found == pytest.approx(targets.estimates + changes, abs=1e-5), case.name


def test_a_wrong_sd_or_a_narrow_interval_is_a_miss():
    estimates = np.random.default_rng(0).normal(size=2000)

    def misses(sd):
        trials = [
            trial.Trial({"x": (each, sd, abs(each) < 1.96 * sd)}, [abs(each) > 1.96] * 4, True)
            for each in estimates
        ]
        return [each.name for each in trial.figures(trials) if each.misses_by(2.5)]

    assert (misses(1), misses(0.8)) == ([], ["SD of x", "covers x"])
