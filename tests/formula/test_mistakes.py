import numpy as np
import pytest

from bootfit.contract.spec import Spec
from bootfit.errors import BootfitError
from tests.stats.firms import FIRMS
from tests.stats.twins import result

LEVELS = ["A", "New York", "18-24", "65+", "Zed (x)", ">=5", "n/a", "it's"]
TABLE = FIRMS.assign(town=np.resize(LEVELS, len(FIRMS)), **{"floor area": FIRMS.z2})


@pytest.mark.parametrize(
    ("fields", "hint"),
    [
        ({"formula": "y = x"}, "has ~ after its response"),
        ({"formula": "y <- x"}, "has ~ after its response"),
        ({"formula": "lm(y ~ x, data = d)"}, "formula alone"),
        ({"formula": "y ~ x, d"}, "Join terms with"),
        ({"formula": "y ~ x +"}, "Add a term"),
        ({"formula": "y ~ plogis(x)"}, r"1 / \(1 \+ exp"),
        ({"formula": "y ~ qnorm(x)"}, "one row alone, so compute it beforehand"),
        ({"formula": "y ~ fitted(x)"}, "Name one in models"),
        ({"formula": "y ~ resid(x)"}, r"write residuals\(m\)"),
        ({"formula": "ntile(y) ~ x"}, r"Write rank\(x\)"),
        ({"formula": "y ~ x", "derived": {"a": "roc(d, x)"}}, "write auc"),
        ({"derived": {"a": "iqr(x)"}}, "Write IQR"),
        ({"formula": "Surv(y, d) ~ x"}, "An event must be 0 or 1"),
        ({"formula": "y ~ zzyzx(x)"}, "If it depends on one row alone.*SD would be wrong"),
        ({"formula": "y ~ size"}, "The columns are 'firm', 'year'"),
        ({"formula": "y ~ pmin(x, 10,000)"}, "without commas"),
        ({"formula": "y ~ I(g == b)"}, 'in quotes: "b"'),
        ({"subset": "g %in% c('a', b)"}, 'in quotes: "b"'),
        ({"subset": "town == New York"}, "label in quotes"),
        ({"subset": "x > 1,500"}, "without commas"),
        ({"subset": "x > 0 and d > 0"}, "& for and"),
        ({"subset": "0 < x < 1"}, "two comparisons"),
        ({"subset": "g = 'a'"}, "write =="),
        ({"tests": ["x = 0, d = 0"]}, "inner list"),
        ({"model": "logit"}, "Did you mean 'logistic'"),
    ],
)
def test_a_message_names_the_likely_mistake_and_no_far_name(fields, hint):
    with pytest.raises(BootfitError, match=hint) as refusal:
        result(TABLE, **{"formula": "y ~ x"} | fields)
    assert ("Did you mean" in str(refusal.value)) == ("Did you mean" in hint)


def test_numbers_may_be_typed_as_they_are_printed():
    spec = Spec.parse_text({"formula": ["y ~ x"], "replicates": ["10,000"], "level": ["97.5%"]})
    assert (spec.replicates, spec.level) == (10_000, 0.975)


@pytest.mark.parametrize(
    "formula",
    [
        "y ~ x * town",
        "y ~ factor(period) + I(x > 0) + poly(d, 2) + cut(z1, c(-9, 0, 0.5, 9))",
        "y ~ `floor area`:g + I(g == 'a'):x + i(period, treated, ref = -1) + e:i(state, ref = 0)",
    ],
)
@pytest.mark.parametrize("in_models", [False, True])
def test_a_name_copied_from_the_results_means_that_coefficient(formula, in_models):
    fields = {"formula": None, "models": {"m": formula}} if in_models else {"formula": formula}
    terms = result(TABLE, replicates=5, **fields).terms
    names, estimates = [each.term for each in terms], np.array([each.estimate for each in terms])
    derived = {f"q{j}": f"exp({name}) - 2 * {name} + {names[j - 1]}" for j, name in enumerate(names)}
    asked = {"derived": derived, "tests": [f"{name} = 0" for name in names], "simultaneous": names}
    found = result(TABLE, replicates=5, **fields, **asked)
    assert [each.estimate for each in found.derived] == pytest.approx(
        np.exp(estimates) - 2 * estimates + np.roll(estimates, 1)
    )
    assert [each.statistic for each in found.tests] == pytest.approx(
        [each.estimate / each.robust.std_error for each in terms]
    )


def test_an_effect_may_be_asked_for_by_a_coefficient_of_its_factor():
    own, plain = (
        result(TABLE, "y ~ g + factor(z3)", effects=names, replicates=5)
        for names in (["gb", "factor(z3)1"], ["g", "z3"])
    )
    assert own.effects == plain.effects
