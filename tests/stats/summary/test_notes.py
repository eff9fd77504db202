import numpy as np
import pandas as pd
import pytest

from bootfit.errors import FitError
from bootfit.stats.remarks import Remark, as_notes, listed
from tests.stats.twins import autoregression, result

ROWS = 150
RANDOM = np.random.default_rng(3)
X, Z, NOISE = RANDOM.normal(size=(3, ROWS))
TABLE = pd.DataFrame({"x": X, "z": Z, "y": X + NOISE, "t": np.arange(ROWS), "d": np.arange(ROWS) % 2})
TABLE["arm"] = np.where(TABLE.d, "treated", "control")
NO_CONTROLS = TABLE.assign(z=np.where(TABLE.d, Z, np.nan))
LONG_TAIL = TABLE.assign(y=np.exp(2 * NOISE), log_y=np.exp(2 * NOISE))


def notes(frame, formula, code, **fields):
    return [note for note in result(frame, formula, replicates=400, **fields).notes if note.code == code]


@pytest.mark.parametrize(
    ("frame", "formula"),
    [
        (TABLE.sort_values("y"), "y ~ x"),
        (TABLE.sort_values("y", ascending=False), "I(y > 0) ~ z"),
        (TABLE.sort_values(["d", "y"]), "y ~ d + z"),
        (TABLE.assign(y=2 * X**2 + NOISE).sort_values("x"), "y ~ x"),
        (TABLE.assign(y=TABLE.y + np.repeat([0, 4, 1], 50)), "y ~ x"),
    ],
    ids=["response", "events", "group and response", "term", "group"],
)
def test_a_table_that_is_only_sorted_is_not_called_a_series(frame, formula):
    assert not notes(frame, formula, "autocorrelation")


@pytest.mark.parametrize(
    ("y", "formula"),
    [
        (autoregression(ROWS, 0.7), "y ~ x"),
        (TABLE.t / 10 + autoregression(ROWS, 0.7), "y ~ t"),
        (np.cumsum(np.exp(NOISE)), "y ~ t"),
        (NOISE + 4 * (TABLE.t > 40), "y ~ t"),
        (TABLE.y + 2 * np.repeat(Z[:30], 5), "y ~ x"),
    ],
    ids=["stationary", "trend", "always rising", "break", "clusters"],
)
def test_rows_that_depend_on_their_neighbours_are_noticed(y, formula):
    assert notes(TABLE.assign(y=y), formula, "autocorrelation")


@pytest.mark.parametrize(("text", "capping"), [("mean(y)", True), ("sum(y)", False), ("mean(log_y)", False)])
def test_capping_is_advised_only_for_a_mean_of_amounts(text, capping):
    (note,) = notes(LONG_TAIL, None, "skewed_errors", derived={"it": text})
    assert ("capping" in note.message) == capping


def test_many_dummies_draw_one_short_note():
    (note,) = notes(TABLE.assign(g=TABLE.t // 6), "y ~ x + factor(g)", "rests_on_one", cluster="g")
    assert note.terms == ["(Intercept)", *(f"factor(g){level}" for level in range(1, 25))]
    assert note.term == "(Intercept)"
    assert note.message.startswith("(Intercept) and 24 coefficients of factor(g) each rest on one cluster")


def test_remarks_merge_only_where_their_reasons_agree():
    template = "{rows} [loses|lose] {figure}: {why}."
    lost = [("{a}", 3, "x"), ("b", 7, "[y|z]"), ("c", 1200, "x")]
    found = as_notes(Remark("lost", row, template, count, {"why": why}) for row, count, why in lost)
    assert [(note.message, note.term, note.terms) for note in found] == [
        ("{a} and c lose 3 to 1,200: x.", "{a}", ["{a}", "c"]),
        ("b loses 7: [y|z].", "b", None),
    ]
    assert listed(list("abcdefghij")) == "a, b, c, d, e, f and 4 more"


@pytest.mark.parametrize(("rare", "noted"), [(2, True), (6, False)])
def test_a_handful_of_lost_resamples_goes_unsaid(rare, noted):
    found = result(TABLE, f"y ~ I(t < {rare})", replicates=2000, scheme="pairs")
    assert found.terms[1].usable < 2000
    assert any(note.code == "lost_in_resamples" for note in found.notes) == noted


def test_a_term_that_is_constant_within_sets_is_told_from_a_combination():
    frame = TABLE.assign(pair=TABLE.t // 2, age=np.repeat(Z[:75], 2))
    found = notes(frame, "d ~ x + age + I(2 * x) | pair", "aliased", model="logistic")
    assert [note.message.partition(",")[0] for note in found] == [
        "age does not vary within any level of pair",
        "I(2 * x) is a combination of earlier terms",
    ]


def test_a_denominator_goes_by_the_name_that_the_user_gave_it():
    derived = {"size": "cohens_d(z[d == 1], z[d == 0])", "a": "1 / size", "b": "1 / (gap + 0.001)"}
    effects = [{"of": "d", "name": "gap"}]
    fields = {"model": "logistic", "derived": derived, "effects": effects}
    first, second = notes(TABLE, "I(x > 0) ~ d + z", "denominator_near_zero", **fields)
    assert first.message.startswith("a divides by size,")
    assert second.message.startswith("b divides by a quantity,")


def test_no_note_shows_a_name_that_the_user_did_not_write():
    frame = TABLE.assign(x=TABLE.x.mask(TABLE.t < 3), y=TABLE.y.mask(TABLE.t > 145))[["x", "y", "d"]]
    derived = {"size": "cohens_d(y[d == 1], y[d == 0])"}
    for formula, fields in [("y ~ .", {"propensity": "d ~ x"}), (None, {"derived": derived})]:
        said = " ".join(note.message for note in result(frame, formula, replicates=400, **fields).notes)
        assert "missing" in said
        assert not any(part in said for part in ("weights(", "rows(", "var("))


@pytest.mark.parametrize(
    ("formula", "fields", "reason"),
    [
        ("y ~ arm + z", {}, "in z removed every row where arm is control"),
        ("arm ~ z", {"model": "logistic"}, "in z removed every row where arm is control"),
        ("d ~ z", {"model": "logistic"}, "in z removed every row where d is 0"),
        ("y ~ d + z", {"effects": ["d"]}, "in z removed every row where d is 0"),
        ("y ~ d", {"propensity": "d ~ z"}, "in z removed every row where d is 0"),
        ("z ~ d", {"propensity": "d ~ x"}, "removed every control row"),
    ],
)
def test_a_refusal_says_when_missing_values_removed_a_level(formula, fields, reason):
    with pytest.raises(FitError, match=reason):
        result(NO_CONTROLS, formula, replicates=400, **fields)


def test_missing_values_are_blamed_only_for_a_level_that_they_removed():
    assert notes(NO_CONTROLS, "y ~ d + z", "level_dropped")
    with pytest.raises(FitError, match="Take it out"):
        result(TABLE.assign(z=TABLE.z.mask(TABLE.t < 4)), "y ~ arm + z", subset="d == 1")
