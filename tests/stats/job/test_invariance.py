"""What must not change a result, on random tables under every combination of a few options."""

import numpy as np
import pandas as pd
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from tests.stats.twins import ends, result

SEEDS = st.integers(0, 2**32)
JOBS = st.fixed_dictionaries(
    {},
    optional={
        "model": st.just("logistic"),
        "cluster": st.just("g"),
        "strata": st.just("s"),
        "weights": st.just("w"),
    },
)
quick = settings(max_examples=25)


def table(seed):
    """40 firms of 6 years with gaps, in 20 clusters and 4 strata, with skewed errors."""
    random, (firm, year) = np.random.default_rng(seed), np.divmod(np.arange(240), 6)
    x, y = random.normal(size=240), random.lognormal(size=240) + random.normal(size=40)[firm]
    frame = pd.DataFrame(
        {"firm": firm, "year": year, "g": firm // 2, "s": firm // 10, "x": x, "y": y + 0.3 * x}
    )
    frame = frame.assign(w=random.lognormal(0, 0.5, 240), kind=random.choice(list("abc"), 240))
    return frame[random.random(240) > 0.1]


def run(frame, right, fields):
    response = "I(y > 1.3)" if "model" in fields else "y"
    return result(frame, f"{response} ~ {right}", replicates=64, **fields)


def estimates(found):
    return [term.estimate for term in found.terms]


@quick
@given(SEEDS, JOBS, st.sampled_from([1e-6, 0.37, 1000, 1e7]))
def test_scaling_the_weights_changes_no_estimate_default_interval_or_test(seed, fields, factor):
    tests = ["x = 0.2", {"hypothesis": ["kindb = 0", "kindc = 0"]}]
    fields = fields | {"weights": "w", "tests": tests, "derived": {"growth": "exp(x)"}}
    plain, scaled = (run(table(seed).eval(f"w = w * {each}"), "x + kind", fields) for each in (1, factor))
    for ours, theirs in zip([*plain.terms, *plain.derived], [*scaled.terms, *scaled.derived], strict=True):
        numbers = ([each.estimate, each.p_value, *ends(each, ours.recommended)] for each in (ours, theirs))
        assert theirs.recommended == ours.recommended
        assert next(numbers) == pytest.approx(next(numbers), rel=1e-5, abs=1e-8)
    assert [test.p_value for test in scaled.tests] == pytest.approx([test.p_value for test in plain.tests])


@quick
@given(SEEDS, JOBS)
def test_renaming_levels_or_groups_changes_no_estimate(seed, fields):
    frame, fields = table(seed), fields | {"panel": "firm", "order_by": "year"}
    names = np.array([f"name {each}" for each in np.random.default_rng(seed).permutation(40)])
    renamed = frame.assign(**{column: names[frame[column]] for column in ("firm", "g", "s")})
    renamed["kind"] = frame.kind.map({"a": "first", "b": "third", "c": "second"})
    intercept, slope, b, c = estimates(run(frame, "lag(x) + kind", fields))
    assert estimates(run(renamed, "lag(x) + kind", fields)) == pytest.approx([intercept, slope, c, b])


@quick
@given(
    SEEDS,
    st.sampled_from(["lag(x)", "lag(x, 2) + lag(y)", "lag(x) | firm", "lag(x) | firm + year"]),
    st.sampled_from(["pairs", "rescaled", "bayesian", "wild", "residual"]),
    st.sampled_from([None, "g", "s", "year", "g^year"]),
)
def test_given_a_panel_no_scheme_or_cluster_changes_an_estimate(seed, right, scheme, cluster):
    fields = {"panel": "firm", "order_by": "year"}
    other = fields | {"scheme": scheme, "cluster": None if scheme == "residual" else cluster}
    assert estimates(run(table(seed), right, other)) == pytest.approx(
        estimates(run(table(seed), right, fields))
    )


@quick
@given(SEEDS, JOBS, st.booleans())
def test_shuffling_rows_that_have_an_order_changes_nothing(seed, fields, one_series):
    frame = table(seed).eval("t = 6 * firm + year")
    if one_series:
        fields = {name: fields[name] for name in fields.keys() - {"cluster", "strata"}} | {"order_by": "t"}
    else:
        fields = fields | {"panel": "firm", "order_by": "year"}
    plain, shuffled = (
        run(each, "lag(x) + kind", fields) for each in (frame, frame.sample(frac=1, random_state=seed % 99))
    )
    assert shuffled.model_dump(exclude={"influence"}) == plain.model_dump(exclude={"influence"})


@pytest.mark.parametrize("seed", range(3))
def test_shuffling_a_panel_given_as_clusters_changes_no_estimate_or_jackknife(seed):
    frame, fields = table(seed), {"cluster": "firm", "order_by": "year", "intervals": ["jackknife"]}
    plain, shuffled = (
        run(each, "lag(x)", fields).terms[1] for each in (frame, frame.sample(frac=1, random_state=0))
    )
    assert [shuffled.estimate, *ends(shuffled, "jackknife")] == pytest.approx(
        [plain.estimate, *ends(plain, "jackknife")]
    )
