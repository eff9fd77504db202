import numpy as np
import pandas as pd
import pytest

from tests.stats.twins import result


def stores(starts=(2003, 2005, 2007, 0)):
    """Shuffled, with rows lost. The effect grows by 1 a year, and the noise is slight."""
    random, (store, year) = np.random.default_rng(0), np.mgrid[:40, 2001:2009].reshape(2, -1)
    cohort = np.array(starts)[store % len(starts)]
    frame = pd.DataFrame({"store": store, "year": year, "cohort": cohort, "x": random.normal(size=320)})
    frame["open"] = (cohort > 0) & (year >= cohort)
    frame["d"] = frame["treated_now"] = frame.open * 1
    frame["since"] = np.where(cohort > 0, year - cohort, -1000)
    frame["effect"] = frame.d * (frame.since + 1)
    usual = np.exp(3 + np.sin(store) / 9 + (year - 2000) / 99)
    frame["sales"] = usual + frame.effect + random.normal(size=320) / 99
    return frame.assign(coin=random.integers(0, 2, 320)).sample(frac=0.9, random_state=0)


@pytest.mark.parametrize(
    "formula",
    [
        "sales ~ d | store + year",
        "sales ~ x + open | year + store",
        "sales ~ d + factor(store) + factor(year)",
        "sales ~ I(since >= 0) | store + year",
        "sales ~ i(since, ref = c(-1, -1000)) | store + year",
    ],
)
def test_staggered_starts_in_a_linear_model_get_the_effect_on_the_treated(formula):
    frame = stores()
    average = result(frame, formula, replicates=2).adoption[0]
    imputable = frame.open & frame.store.isin(frame.store[~frame.open])
    assert average.estimate == pytest.approx(frame.effect[imputable].mean(), abs=0.01)


def test_a_poisson_model_gets_a_note_and_no_rows():
    found = result(stores(), "sales ~ d | store + year", model="poisson", replicates=2)
    assert not found.adoption
    assert "staggered_treatment" in {note.code for note in found.notes}


@pytest.mark.parametrize(
    ("starts", "formula"),
    [
        ((2005, 0), "sales ~ d | store + year"),
        ((2005, 0), "sales ~ i(since, ref = c(-1, -1000)) | store + year"),
        ((2005, 0), "sales ~ i(year, cohort > 0, ref = 2004) | store + year"),
        ((2003, 2005, 0), "sales ~ coin | store + year"),
        ((2003, 2005, 0), "sales ~ d | store"),
    ],
    ids=str,
)
def test_one_start_or_another_kind_of_term_gets_no_rows_and_no_note(starts, formula):
    found = result(stores(starts), formula, replicates=2)
    assert not found.adoption
    assert "staggered_treatment" not in {note.code for note in found.notes}
