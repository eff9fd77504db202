import numpy as np
import pandas as pd
import pytest

from tests.stats.twins import ends, result


def before_and_after(count=120, treated=15):
    random, (unit, after) = np.random.default_rng(1), np.divmod(np.arange(2 * count), 2)
    frame = pd.DataFrame({"unit": unit, "period": np.where(after, "after", "before"), "arm": unit < treated})
    y = random.normal(size=count)[unit] + after * random.lognormal(size=count)[unit]
    return frame.assign(x=frame.arm * after, y=y).sample(frac=1, random_state=0)


@pytest.mark.parametrize("formula", ["y ~ x + period + arm", "y ~ x + arm + period", "y ~ x | unit + period"])
@pytest.mark.parametrize("direction", [1, -1])
def test_the_interval_of_a_difference_in_differences_leans_to_the_changes_long_tail(formula, direction):
    frame = before_and_after()
    found = result(frame.assign(y=direction * frame.y), formula, cluster="unit", replicates=999)
    (term,) = (each for each in found.terms if each.term == "x")
    near, far = np.abs(np.subtract(ends(term, "envelope"), term.estimate))[::direction]
    assert term.recommended == "envelope"
    assert far > 1.3 * near
