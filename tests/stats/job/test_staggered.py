import json
import re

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


def advice(frame, formula, **fields):
    notes = result(frame, formula, replicates=2, **fields).notes
    return [note.message for note in notes if note.code == "staggered_treatment"]


@pytest.mark.parametrize(
    ("formula", "model"),
    [
        ("sales ~ d | store + year", "linear"),
        ("sales ~ x + open | year + store", "linear"),
        ("sales ~ d + factor(store) + factor(year)", "linear"),
        ("sales ~ I(since >= 0) | store + year", "linear"),
        ("sales ~ i(since, ref = c(-1, -1000)) | store + year", "linear"),
        ("sales ~ d | store + year", "poisson"),
    ],
)
def test_staggered_starts_get_a_note_whose_model_finds_the_effect_on_the_treated(formula, model):
    frame = stores()
    (message,) = advice(frame, formula, model=model)
    better, effects = re.search(r"Then fit (.*) with effects: (.*), clustered by store", message).groups()
    found = result(frame, better, model=model, effects=json.loads(effects), cluster="store", replicates=2)
    assert found.effects[0].estimate == pytest.approx(frame.effect[frame.open].mean(), abs=0.03)
    assert not advice(frame, better, model=model)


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
def test_one_start_or_another_kind_of_term_gets_no_note(starts, formula):
    assert not advice(stores(starts), formula)
