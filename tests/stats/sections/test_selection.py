from collections import Counter
from itertools import combinations

import numpy as np
import pandas as pd
import pytest

from bootfit.errors import LimitError
from bootfit.stats.job import steps
from tests.stats.toolkit import HOUSES, R
from tests.stats.twins import codes, finish, result

SEVEN = "price ~ area + lot_area + bedrooms + bathrooms + rooms + fireplaces + year_sold"


@pytest.mark.parametrize(("criterion", "sign"), [("bic", 1), ("adj_r_squared", -1)])
def test_the_best_models_are_those_of_leaps(criterion, sign):
    found = result(HOUSES, SEVEN, kind="selection", criterion=criterion)
    ranked = sorted(R["subsets"], key=lambda each: sign * each[criterion])
    assert (found.replicates, found.selection.searched) == (1000, 127)
    assert [model.terms for model in found.selection.models[:10]] == [each["terms"] for each in ranked[:10]]
    by_size = [next(each for each in ranked if len(each["terms"]) == size) for size in range(1, 8)]
    assert [model.terms for model in found.selection.best_by_size] == [each["terms"] for each in by_size]
    assert [model.adj_r_squared for model in found.selection.best_by_size] == pytest.approx(
        [each["adj_r_squared"] for each in by_size]
    )
    assert ("selected_model", None) in codes(found)


def test_a_models_figures_are_those_of_its_own_fit():
    best = result(HOUSES, SEVEN, kind="selection", weights="w", replicates=5).selection.models[0]
    own = result(HOUSES, f"price ~ {' + '.join(best.terms)}", weights="w", replicates=1).fit
    assert (best.aic, best.bic, best.sigma, best.r_squared) == pytest.approx(
        (own.aic, own.bic, own.sigma, own.r_squared)
    )


@pytest.mark.parametrize(
    "fields", [{}, {"hierarchy": False}, {"cluster": "c"}, {"scheme": "wild"}, {"weights": "w"}]
)
def test_each_resample_chooses_what_a_plain_search_does(fields):
    random = np.random.default_rng(3)
    frame = pd.DataFrame(random.normal(size=(40, 3)), columns=["a", "b", "y"]).eval("y = y + 0.4 * a * b")
    frame = frame.assign(
        g=["p"] * 19 + ["q"] * 19 + ["r"] * 2, c=np.arange(40) % 13, w=random.uniform(1, 3, 40)
    )
    columns = {
        "a": [frame.a],
        "b": [frame.b],
        "g": [frame.g == "q", frame.g == "r"],
        "a:b": [frame.a * frame.b],
    }
    subsets = [each for size in range(1, 5) for each in combinations(columns, size)]
    subsets = [
        each for each in subsets if "a:b" not in each or {"a", "b"} < set(each) or "hierarchy" in fields
    ]

    def aic(subset, drawn):
        x = np.column_stack([np.ones(40), *(column for term in subset for column in columns[term])])
        root = np.sqrt(drawn.weights)
        x, y = x[np.array(drawn.rows) - 1] * root[:, None], drawn.response * root
        return 40 * np.log(np.square(y - x @ np.linalg.lstsq(x, y)[0]).sum()) + 2 * np.linalg.matrix_rank(x)

    finished = finish(frame, "y ~ a * b + g", kind="selection", replicates=60, **fields)
    resamples = [steps.replay(finished.job, k) for k in range(1, 61)]
    chosen = Counter(min(subsets, key=lambda subset: aic(subset, drawn)) for drawn in resamples)
    found = finished.summary.result.selection
    assert found.searched == len(subsets)
    assert [model.chosen_share for model in found.models] == [
        chosen[tuple(model.terms)] / 60 for model in found.models
    ]
    assert found.inclusion == {
        term: sum(count for each, count in chosen.items() if term in each) / 60 for term in columns
    }


def test_more_than_twenty_terms_are_refused():
    with pytest.raises(LimitError, match=r"21 terms.*limit is 20"):
        result(pd.DataFrame(np.eye(22)).add_prefix("x"), "x0 ~ .", kind="selection")
