"""Each kind of quantity, computed plainly on a replicate's resample, is that replicate."""

import numpy as np
import pytest

from bootfit import tables
from bootfit.contract.spec import Spec
from bootfit.local import Finished
from bootfit.settings import Settings
from bootfit.stats.job import steps
from bootfit.stats.names import REPLICATES
from tests.stats.trial import (
    TRIAL,
    cov,
    enlarged,
    estimates,
    fitted,
    matrix,
    mean,
    predicted,
    quantile,
    replicates,
    resampled,
)
from tests.stats.twins import finish, result

LARGE = enlarged(16)
DESIGNS = {
    "pairs": (TRIAL, {}),
    "counts": (TRIAL, {"counts": "copies"}),
    "counts in clusters": (TRIAL, {"counts": "copies", "cluster": "firm", "weights": "w"}),
    "rescaled": (TRIAL, {"strata": "k", "cluster": "k^firm", "weights": "w"}),
    "pairs in strata": (TRIAL, {"strata": "g", "scheme": "pairs"}),
    "bayesian": (TRIAL, {"scheme": "bayesian", "cluster": "firm", "subset": "x > 1.2"}),
    "block": (
        TRIAL.assign(day=np.arange(150) * 7 % 150),
        {"scheme": "block", "order_by": "day", "block_length": 4},
    ),
    "many rows": (LARGE, {}),
    "many clusters": (LARGE, {"cluster": "firm", "weights": "w"}),
    "many in strata": (LARGE, {"strata": "k"}),
    "many bayesian": (LARGE, {"scheme": "bayesian"}),
}
everywhere = pytest.mark.parametrize(("frame", "fields"), DESIGNS.values(), ids=DESIGNS)
EFFECTS = [
    "t",
    {"of": "x", "by": "g"},
    {"of": "t", "scale": "ratio", "at": {"z": 1}, "among": "x > 2"},
    {"of": "x", "values": [2], "scale": "mean"},
]
MODELS = {
    "a": "m ~ x",
    "b": {"formula": "y ~ x + m", "weights": "time"},
    "c": {"formula": "event ~ x", "model": "logistic", "subset": "g != 'a' & firm > 2"},
}


def draw(frame, formula, **fields):
    """Three replicates, with no summary."""
    spec = Spec.parse({"formula": formula, "seed": 1, "intervals": ["percentile"], **fields})
    table = tables.from_frame(frame, Settings())
    job = steps.prepare(steps.check(spec, table.profile, Settings()), table, Settings())
    return Finished(job.spec, job, None, {REPLICATES: [steps.run(job, REPLICATES, range(3))]})


def assert_replays(frame, finished, section, plain, tolerance=1e-7):
    for k, found in enumerate(replicates(finished, section), 1):
        expected = plain(resampled(frame, finished, k))
        assert found == pytest.approx(np.array(expected), rel=tolerance, abs=tolerance, nan_ok=True), k


@everywhere
def test_statistics(frame, fields):
    texts = ["mean(m)", "sum(cost[t == 1])", "length(m)", "sd(y)", "cov(m, y)", "cor(m, y)"]
    texts += ["median(count)", "quantile(y[t == 1], 0.95)", "quantile(m, 0.02)"]
    finished = draw(frame, None, derived={f"q{j}": text for j, text in enumerate(texts)}, **fields)
    counted = finished.spec.scheme in ("pairs", "block") and "weights" not in fields

    def plain(rows):
        full, treated = rows.dropna(), rows[rows.t == 1]
        return [
            mean(full, full.m),
            treated.cost @ treated.weight,
            full.weight.sum(),
            np.sqrt(cov(rows, rows.y, rows.y)),
            cov(full, full.m, full.y),
            cov(full, full.m, full.y) / np.sqrt(cov(full, full.m, full.m) * cov(full, full.y, full.y)),
            quantile(rows, rows["count"], 0.5, counted),
            quantile(treated, treated.y, 0.95, counted),
            quantile(full, full.m, 0.02, counted),
        ]

    assert_replays(frame, finished, "derived", plain)


@everywhere
def test_figures_of_fit_beside_a_statistic_with_more_rows(frame, fields):
    derived = {"r": "r_squared", "adjusted": "adj_r_squared", "s": "sigma", "elasticity": "m / mean(y)"}

    def plain(rows):
        full = rows.dropna()
        x, count = matrix(full.m, full.t), full.drawn.sum()
        coefficients = fitted("linear", x, full.y, full.weight)
        squares = full.weight @ (full.y - x @ coefficients) ** 2
        share = squares / (full.weight @ (full.y - mean(full, full.y)) ** 2)
        adjusted = 1 - share * (count - 1) / (count - 3)
        return [1 - share, adjusted, np.sqrt(squares / (count - 3)), coefficients[1] / mean(rows, rows.y)]

    assert_replays(frame, draw(frame, "y ~ m + t", derived=derived, **fields), "derived", plain)


def plain_effects(model, rows, response):
    """`EFFECTS`, of the terms log(x) + z * t + m."""

    def design(part):
        return matrix(np.log(part.x), part.z, part.t, part.m, part.z * part.t)

    def average(part, **setting):
        return mean(part, predicted(model, design(part.assign(**setting)) @ coefficients))

    coefficients, among = fitted(model, design(rows), response, rows.weight), rows[rows.x > 2]
    return [
        average(rows, t=1) - average(rows, t=0),
        *(
            (average(own, x=own.x + 1e-5) - average(own, x=own.x - 1e-5)) / 2e-5
            for _, own in rows.groupby("g")
        ),
        average(among, t=1, z=1) / average(among, t=0, z=1),
        average(rows, x=2),
    ]


@pytest.mark.parametrize(
    ("model", "response", "design"),
    [
        *(("logistic", "event", design) for design in DESIGNS),
        *(("linear", "y", design) for design in ("pairs", "rescaled", "block", "many clusters")),
        ("probit", "event", "counts"),
        ("poisson", "count", "bayesian"),
        ("gamma", "cost", "rescaled"),
        ("logistic", "cbind(hits, misses)", "counts in clusters"),
    ],
)
def test_effects(model, response, design):
    frame, fields = DESIGNS[design]
    formula = f"{response} ~ log(x) + z * t + m"
    finished = draw(frame, formula, model=model, effects=EFFECTS, derived={"all": "mean(y)"}, **fields)

    def plain(rows):
        rows = rows.dropna().eval("trials = hits + misses")
        if response in rows:
            return plain_effects(model, rows, rows[response])
        return plain_effects(model, rows.eval("weight = weight * trials"), rows.hits / rows.trials)

    assert_replays(frame, finished, "effects", plain, 1e-3 if model != "linear" else 1e-7)


@pytest.mark.parametrize("fields", [{}, {"cluster": "firm", "weights": "w"}], ids=str)
def test_effects_and_models_under_wild_errors(fields):
    models = {"a": "y ~ log(x) + z * t + m", "b": "cost ~ x"}
    effects = [{**({"of": each} if isinstance(each, str) else each), "model": "a"} for each in EFFECTS]
    finished = draw(TRIAL, None, models=models, effects=effects, scheme="wild", **fields)
    for k in range(1, 4):
        rows = resampled(TRIAL, finished, k).assign(**steps.replay(finished.job, k).responses)
        full, slopes = rows.dropna(), fitted("linear", matrix(rows.x), rows.b, rows.weight)
        assert replicates(finished, "effects")[k - 1] == pytest.approx(plain_effects("linear", full, full.a))
        assert replicates(finished, "terms")[k - 1, -2:] == pytest.approx(slopes)


@everywhere
def test_models_with_their_own_rows(frame, fields):
    finished = draw(frame, None, models=MODELS, derived={"indirect": "a$x * b$m"}, **fields)

    def plain(rows):
        full = rows.dropna().query(fields.get("subset", "x > 0"))
        some = rows[(rows.g != "a") & (rows.firm > 2)]
        return [
            *fitted("linear", matrix(full.x), full.m, full.weight),
            *fitted("linear", matrix(full.x, full.m), full.y, full.drawn * full.time),
            *fitted("logistic", matrix(some.x), some.event, some.weight),
        ]

    assert_replays(frame, finished, "terms", plain, 1e-3)
    terms = replicates(finished, "terms")
    assert replicates(finished, "derived")[:, 0] == pytest.approx(terms[:, 1] * terms[:, 4])


def test_a_negative_binomial_effect_is_that_of_the_resample_fitted_anew():
    formula, fields = "count ~ poly(x, 2) + z * t + g", {"model": "negative_binomial", "effects": EFFECTS}

    def refitted(rows):
        return estimates(result(rows, formula, counts="drawn", replicates=1, **fields).effects)

    assert_replays(TRIAL, draw(TRIAL, formula, **fields), "effects", refitted, 1e-3)


def test_a_quantile_is_found_however_far_a_heavy_cluster_moves_it():
    frame = LARGE.assign(firm=np.minimum(LARGE.y.rank(method="first") // 3, 600), w=LARGE.y.rank() ** 4)
    derived = {"low": "quantile(y, 0.1)", "middle": "median(y)"}
    finished = finish(frame, None, derived=derived, cluster="firm", weights="w", replicates=12)
    assert_replays(
        frame, finished, "derived", lambda rows: [quantile(rows, rows.y, p, False) for p in (0.1, 0.5)]
    )


def test_a_rare_group_is_lost_from_the_resamples_that_lack_it():
    frame = TRIAL.assign(rare=TRIAL.index < 2)
    derived = {"mean": "mean(y[rare])", "median": "median(y[rare])"}
    finished = finish(frame, "y ~ t * z", derived=derived, effects=[{"of": "t", "by": "rare"}], replicates=30)

    def statistics(rows):
        rare = rows[rows.rare]
        return [mean(rare, rare.y), quantile(rare, rare.y, 0.5, True)]

    def effects(rows):
        slopes = fitted("linear", matrix(rows.t, rows.z, rows.t * rows.z), rows.y, rows.weight)
        return [slopes[1] + slopes[3] * mean(own, own.z) for own in (rows[~rows.rare], rows[rows.rare])]

    assert_replays(frame, finished, "derived", statistics)
    assert_replays(frame, finished, "effects", effects)
    assert 0 < np.isnan(replicates(finished, "derived")[:, 0]).sum() < 30


@pytest.mark.parametrize(("model", "response"), [("logistic", "event"), ("poisson", "count")])
def test_an_effect_stays_finite_where_a_level_is_separated_or_lost(model, response):
    frame = TRIAL.assign(rare=TRIAL.index < 3)
    frame.loc[:2, response] = [0, 1, 0]
    finished = finish(frame, f"{response} ~ t + x + rare", model=model, effects=["t", "rare"], replicates=40)

    def plain(rows):
        coefficients = fitted(model, matrix(rows.t, rows.x, rows.rare), rows[response], rows.weight)
        averages = [
            mean(rows, predicted(model, matrix(each.t, each.x, each.rare) @ coefficients))
            for each in (rows.assign(t=1), rows.assign(t=0), rows.assign(rare=1), rows.assign(rare=0))
        ]
        return [averages[0] - averages[1], averages[2] - averages[3] if rows.rare.any() else np.nan]

    assert np.isinf(replicates(finished, "terms")).any()
    assert_replays(frame, finished, "effects", plain, 1e-3)


@pytest.mark.parametrize("design", ["pairs", "counts in clusters", "block", "many bayesian"])
def test_a_seed_gives_the_same_bits_in_any_chunks_and_the_resolved_spec_repeats_them(design):
    frame, fields = DESIGNS[design]
    finished = finish(
        frame,
        None,
        models=MODELS | {"d": "scale(cost) ~ x", "e": "y ~ x", "f": "y ~ poly(x, 3) * g"},
        effects=[{"of": "x", "model": "c", "by": "t"}, {"of": "g", "model": "f"}],
        derived={"indirect": "a$x * b$m", "fit": "e$r_squared", "tail": "quantile(y, 0.9) / sd(m)"},
        tests=["indirect = 0", ["a$x = 1", "e$x = 0"]],
        simultaneous=True,
        replicates=70,
        **fields,
    )
    job = steps.prepare(finished.spec, tables.from_frame(frame, Settings()), Settings())
    pieces = [steps.run(job, REPLICATES, range(*each)) for each in ((0, 1), (1, 38), (38, 70))]
    for name in pieces[0]:
        whole = np.vstack([each[name] for each in finished.chunks[REPLICATES]])
        np.testing.assert_array_equal(np.vstack([each[name] for each in pieces]), whole, name)
    again = finish(frame, **finished.spec.model_dump(mode="json"))
    assert (again.spec, again.summary.result) == (finished.spec, finished.summary.result)
