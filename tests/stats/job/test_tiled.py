"""A job by tiles must give what the same job gives with every row in memory."""

import io

import numpy as np
import pandas as pd
import pytest

from bootfit import local, tables
from bootfit.contract.spec import ReadOptions, Spec
from bootfit.errors import FitError, LimitError, SpecError
from bootfit.settings import Settings
from bootfit.stats.job import steps
from bootfit.stats.job.tiled import cells, census, rules
from bootfit.tables import parts, table

SETTINGS, ROWS = Settings(concurrency=1), 9000
JOBS = {
    "linear": {"formula": "y ~ x * arm + region + I(2 * x)", "derived": {"ratio": "x / arm"}},
    "weights": {"formula": "y ~ x + offset(arm)", "weights": "w", "subset": "x < 2"},
    "no intercept": {"formula": "log(spent) ~ 0 + factor(late) + x"},
    "means": {"formula": "late ~ arm", "derived": {"risk": "1 + arm / `(Intercept)`"}},
    "statistics": {
        "derived": {
            "lift": "mean(spent[arm == 1]) / mean(spent[arm == 0]) - 1",
            "total": "sum(spent)",
            "sd": "sd(stamp)",
            "r": "cor(x, y)",
        }
    },
    "groups": {"derived": {"mean": "mean(y)", "var": "var(x)"}, "by": "region", "weights": "w"},
    "models": {
        "columns": {"big": "spent > 1"},
        "models": {"m": "x ~ arm", "n": {"formula": "big ~ x + arm", "subset": "late == 1"}},
        "derived": {"both": "m$arm * n$x / mean(spent)"},
    },
}


@pytest.fixture(autouse=True)
def short_tiles(monkeypatch):
    for module in (table, parts):
        monkeypatch.setattr(module, "TILE_ROWS", 1000)


@pytest.fixture(scope="module")
def users():
    """Some levels are in one tile only, and the values that are missing differ by column."""
    random, row = np.random.default_rng(1), np.arange(ROWS)
    arm, shop = random.integers(2, size=ROWS), random.integers(150, size=ROWS)
    x = random.normal(size=ROWS) + arm
    frame = pd.DataFrame(
        {
            "arm": arm,
            "x": x,
            "y": x + arm + random.normal(size=150)[shop] + random.normal(size=ROWS) * (1 + arm),
            "shop": [f"s{number}" for number in shop],
            "region": np.where(row >= 8500, "annex", random.choice(["east", "west"], ROWS)),
            "late": 1 * (row >= 5000),
            "spent": random.lognormal(size=ROWS),
            "stamp": 1e9 + random.normal(size=ROWS),
            "w": random.integers(4, size=ROWS) / 2,
        }
    )
    for name in ("y", "x", "region"):
        frame.loc[random.random(ROWS) < 0.02, name] = None
    return frame


def run(frame, settings=SETTINGS, **fields):
    spec = Spec.parse({"seed": 1, "replicates": 20, "scheme": "buckets"} | fields)
    return local.run_job(spec, tables.from_frame(frame, settings), settings)


def figures(finished, name):
    return np.array([getattr(row, name) for row in finished.summary.result.quantities()], float)


def recommended(finished):
    rows = [row for row in finished.summary.result.quantities() if row.estimate is not None]
    intervals = [row.intervals[row.recommended] for row in rows]
    return np.array([(interval.lower, interval.upper) for interval in intervals])


def numbers(answer):
    return np.array([value for _, value in answer or () if not isinstance(value, str)], float)


@pytest.mark.parametrize("name", JOBS)
def test_by_few_clusters_it_is_the_pairs_bootstrap(users, name):
    tiled, held = (run(users, **JOBS[name], cluster="shop", scheme=scheme) for scheme in ("buckets", "pairs"))
    for figure in ("estimate", "sd", "effective_df", "against"):
        assert figures(tiled, figure) == pytest.approx(figures(held, figure), rel=1e-5, nan_ok=True)
    assert (np.abs(recommended(tiled) - recommended(held)) < 0.01 * np.diff(recommended(held))).all()
    ours, theirs = tiled.summary.result, held.summary.result
    assert (ours.rows, ours.units, ours.notes) == (theirs.rows, theirs.units, theirs.notes)


@pytest.mark.parametrize("method", ["bca", "basic", "normal"])
def test_by_few_clusters_other_intervals_and_a_joint_test_are_unchanged(users, method):
    tests = [{"hypothesis": ["x = 1", "arm = 1"]}]
    fields = JOBS["linear"] | {"cluster": "shop", "replicates": 400, "intervals": [method], "tests": tests}
    tiled, held = (run(users, **fields, scheme=scheme) for scheme in ("buckets", "pairs"))
    assert recommended(tiled) == pytest.approx(recommended(held), rel=1e-5)
    assert tiled.summary.result.tests[0].p_value == pytest.approx(held.summary.result.tests[0].p_value)


@pytest.mark.parametrize("cluster", [None, "shop"])
@pytest.mark.parametrize("name", ["linear", "weights", "no intercept"])
def test_the_classical_figures_are_those_of_all_the_rows(users, monkeypatch, name, cluster):
    monkeypatch.setattr(cells, "MOST_BUCKETS", 100)
    monkeypatch.setattr(cells, "_FEWEST_BUCKETS", 100)
    ours, theirs = (
        run(users, **JOBS[name], cluster=cluster, scheme=scheme).summary.result
        for scheme in ("buckets", "pairs")
    )
    assert numbers(ours.fit) == pytest.approx(numbers(theirs.fit), rel=1e-8, nan_ok=True)
    assert ours.units == theirs.units
    for one, other in zip(ours.terms, theirs.terms, strict=True):
        assert one.term == other.term
        assert numbers(one.classical) == pytest.approx(numbers(other.classical), rel=1e-7, nan_ok=True)


@pytest.mark.parametrize("name", JOBS)
def test_buckets_of_rows_spread_as_the_rows_do(users, monkeypatch, name):
    monkeypatch.setattr(cells, "MOST_BUCKETS", 3000)
    tiled, held = (
        run(users, **JOBS[name], replicates=3000, scheme=scheme) for scheme in ("buckets", "pairs")
    )
    assert figures(tiled, "estimate") == pytest.approx(figures(held, "estimate"), rel=1e-6, nan_ok=True)
    assert figures(tiled, "sd") == pytest.approx(figures(held, "sd"), rel=0.1, nan_ok=True)
    assert np.diff(recommended(tiled)) == pytest.approx(np.diff(recommended(held)), rel=0.1)


def test_a_total_of_values_far_from_zero_does_not_vary_with_the_buckets_sizes(users, monkeypatch):
    monkeypatch.setattr(cells, "MOST_BUCKETS", 3000)
    (total,) = run(users, derived={"total": "sum(100 + arm)"}, replicates=2000).summary.result.derived
    interval, error = total.intervals[total.recommended], np.sqrt(ROWS) * users.arm.std()
    assert (total.sd, (interval.upper - interval.lower) / 3.92) == pytest.approx((error, error), rel=0.08)


def test_a_replicate_is_the_estimate_on_its_replayed_rows(users, monkeypatch):
    monkeypatch.setattr(cells, "MOST_BUCKETS", 3000)
    finished = run(users, formula="y ~ x", weights="w", derived={"total": "sum(spent)"})
    resample, chunk = steps.replay(finished.job, 20), finished.chunks["replicates"][-1]
    rows = users.iloc[np.array(resample.rows) - 1].assign(drawn=resample.weights)
    assert chunk["derived"][-1] == pytest.approx([rows.drawn @ rows.spent])
    np.testing.assert_allclose(np.array(resample.response, float), rows.y.where(rows.x.notna()))
    rows = rows.dropna(subset=["x", "y"])
    assert chunk["coefficients"][-1] == pytest.approx(np.polyfit(rows.x, rows.y, 1, w=rows.drawn**0.5)[::-1])


def test_a_stored_table_gives_the_same_however_its_parts_are_cut(users):
    spec = Spec.parse(JOBS["linear"] | {"scheme": "buckets", "cluster": "shop", "seed": 1, "replicates": 20})
    with tables.ingest(io.BytesIO(tables.frame_to_parquet(users)), ReadOptions.parse({}), SETTINGS) as upload:
        whole = parts.read_part(next(upload.parts()), range(len(users.columns)))
    pieces = (whole.slice(start, 1300) for start in range(0, ROWS, 1300))
    stored = [part for piece in pieces for part in parts.write_parts(piece.to_batches())]
    found = local.run_job(spec, tables.Parts(upload.profile, lambda: stored), SETTINGS)
    assert found.summary.result == run(users, **spec.model_dump(exclude_unset=True)).summary.result


def test_it_is_the_default_for_a_long_table_where_it_serves(users, monkeypatch):
    assert run(users, formula="y ~ x", scheme=None).spec.scheme == "pairs"
    monkeypatch.setattr(rules, "_LONG", ROWS)
    assert run(users, formula="y ~ x", scheme=None).spec.scheme == "buckets"
    assert run(users, derived={"middle": "median(y)"}, scheme=None).spec.scheme == "pairs"


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"formula": "y ~ poly(spent, 2)"}, "poly"),
        ({"formula": "y ~ I(spent - mean(spent))"}, "mean"),
        ({"formula": "y ~ as.numeric(factor(late))"}, "factor"),
        ({"formula": "y ~ x | shop"}, r"a \| in its formula"),
        ({"formula": "late ~ x", "model": "logistic"}, "logistic"),
        ({"derived": {"middle": "median(y)"}}, "median"),
    ],
)
def test_what_needs_all_the_rows_at_once_is_refused_by_name(users, fields, cause):
    with pytest.raises(SpecError, match=cause):
        run(users, **fields)
    profile = tables.from_frame(users, SETTINGS).profile.model_copy(update={"rows": 10**8})
    with pytest.raises(LimitError, match=rf"{cause}.* must hold all its 100,000,000 rows"):
        steps.check(Spec.parse(fields), profile, SETTINGS)


def test_a_bad_value_is_named_by_its_row_in_the_whole_table(users):
    with pytest.raises(FitError, match=r"row 7,?501"):
        run(users.assign(spent=users.spent * (users.index != 7500)), formula="log(spent) ~ arm")


def test_a_subset_that_no_tile_meets_is_refused(users):
    with pytest.raises(FitError, match="No row"):
        run(users, formula="y ~ x", subset="x > 100")


@pytest.mark.parametrize("fields", [{"formula": "none ~ arm"}, {"derived": {"it": "mean(none[arm == 0])"}}])
def test_a_group_with_no_event_gets_the_exact_binomial_limit(users, monkeypatch, fields):
    monkeypatch.setattr(cells, "MOST_BUCKETS", 2000)
    frame, trials = users.assign(none=users.late * users.arm), (users.arm == 0).sum()
    assert recommended(run(frame, **fields))[0] == pytest.approx([0, 1 - 0.025 ** (1 / trials)], abs=1e-6)
    counted = frame.groupby(["arm", "none"], as_index=False).size().assign(n=lambda d: d["size"] * 1000)
    found = recommended(run(counted, **fields, counts="n", scheme=None))[0]
    assert found == pytest.approx([0, 1 - 0.025 ** (0.001 / trials)], abs=1e-9)


def test_a_plot_draws_true_rows_and_says_that_they_are_an_excerpt(users):
    finished = run(users, formula="y ~ x")
    sketch, (intercept, slope) = finished.summary.sketch, figures(finished, "estimate")
    drawn = users.iloc[sketch.rows - 1]
    np.testing.assert_allclose(sketch.residuals, drawn.y - intercept - slope * drawn.x, atol=1e-5)
    assert sketch.of_excerpt
    assert not run(users, formula="y ~ x", scheme="pairs").summary.sketch.of_excerpt


@pytest.mark.parametrize(
    "more", [{}, {"cluster": "shop"}, {"cluster": "shop", "weights": "w", "by": "region"}]
)
def test_a_constant_has_no_spread_for_rounding_to_correlate(users, monkeypatch, more):
    monkeypatch.setattr(cells, "MOST_BUCKETS", 2000)
    frame = users.assign(year=np.where(users.late, 2013.1, 7))
    derived = {"r": "cor(year, y)", "back": "cor(y, year)", "sd": "sd(year)"}
    result = run(frame, formula="year ~ x", derived=derived, subset="late == 1", **more).summary.result
    assert {row.estimate for row in result.derived} == {None, 0}
    assert result.fit.r_squared is None


def test_what_varies_in_a_few_rows_is_not_taken_for_a_constant(users, monkeypatch):
    monkeypatch.setattr(census, "_EXCERPT_ROWS", 100)
    frame = users.assign(rare=users.index.isin([3050, 4050, 5050]) * users.index)
    for fields in ({"formula": "spent ~ 0 + rare"}, {"formula": "spent ~ arm", "cluster": "rare"}):
        tiled, held = (run(frame, **fields, scheme=scheme) for scheme in ("buckets", "pairs"))
        assert figures(tiled, "estimate") == pytest.approx(figures(held, "estimate"))


def test_a_job_too_wide_for_buckets_holds_its_rows_if_it_may(users):
    fields = {"derived": {"it": "mean(spent)"}, "by": "shop"}
    assert run(users, **fields).summary.result == run(users, **fields, scheme="pairs").summary.result
    with pytest.raises(LimitError, match="times the room"):
        run(users, Settings(concurrency=1, max_held_rows=1000), **fields)


def test_the_robust_error_of_a_term_with_few_rows_is_near_hc3(users, monkeypatch):
    monkeypatch.setattr(cells, "MOST_BUCKETS", 3000)
    frame = users.assign(rare=1 * (users.index < 3))
    ours, theirs = (
        run(frame, formula="spent ~ rare", scheme=scheme).summary.result.terms[1].robust.std_error
        for scheme in ("buckets", "pairs")
    )
    assert ours == pytest.approx(theirs, rel=0.01)
