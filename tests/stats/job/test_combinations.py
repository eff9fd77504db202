import pytest

from bootfit.contract.spec import Spec
from bootfit.errors import BootfitError, SpecError
from bootfit.stats.capabilities import Capability
from bootfit.stats.job import offers
from bootfit.stats.job.offers import capabilities, intervals_for, schemes_for
from bootfit.stats.models.estimator import MODELS
from tests.stats.twins import ends, finish, result, uneven

JOINT = {"hypothesis": ["x", "z"]}


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        (
            {"scheme": "residual", "cluster": "g"},
            "cluster has no meaning.*pairs or rescaled or bayesian or wild",
        ),
        ({"scheme": "wild", "strata": "s"}, "strata has no meaning.*pairs"),
        ({"block_type": "moving"}, "block_type has no meaning.*scheme: block"),
        ({"order_by": "t", "block_length": 3}, "block_length has no meaning with the sieve"),
        ({"scheme": "sieve", "order_by": "t", "formula": "y ~ lag(y)"}, "lag of the response"),
        ({"scheme": "block", "intervals": ["bca"]}, "bca interval is not valid.*studentized"),
        ({"scheme": "bayesian", "intervals": ["calibrated"]}, "calibrated interval is not valid"),
        ({"scheme": "sieve", "tests": [{"hypothesis": "x", "method": "wild"}]}, "wild test is not valid"),
        ({"tests": [{"hypothesis": []}]}, "empty list"),
        ({"cluster": "g", "tests": [{"hypothesis": "x", "method": "permutation"}]}, "break up the clusters"),
        ({"tests": [{**JOINT, "alternative": "less"}]}, "no sides"),
        ({"model": "logistic", "tests": [{**JOINT, "method": "profile"}]}, "takes one hypothesis.*jackknife"),
        ({"panel": "g", "scheme": "block"}, "one series, but panel names several"),
        ({"counts": "g", "scheme": "sieve"}, "copies of a row have no order"),
        ({"intervals": ["grid"]}, "for a lag of the response"),
        ({"gaps": "missing", "order_by": "t"}, "gaps has no meaning without lag"),
        ({"gaps": "missing", "formula": "y ~ lag(x)"}, "gaps has no meaning without order_by"),
        ({"bias_correction": "none"}, "bias_correction has no meaning"),
        ({"wild_weights": "webb"}, "Nothing in this job uses"),
        ({"scheme": "block", "block_type": "moving", "block_length": 2.5}, "whole number"),
    ],
)
def test_a_combination_with_no_meaning_is_refused_with_a_way_out(fields, message):
    with pytest.raises(SpecError, match=message):
        result(uneven(), **{"formula": "y ~ x + z", **fields})


@pytest.mark.parametrize(
    ("fields", "message"),
    [
        ({"cluster": "gg"}, "gg.*'g'"),
        ({"cluster": "s", "subset": "s == 0"}, "one cluster"),
        ({"strata": "t"}, "Every stratum"),
        ({"strata": "g", "cluster": "s"}, r"several strata.*g\^s"),
        ({"order_by": "g"}, "tie in order_by.*set panel"),
        ({"order_by": "s", "panel": "g"}, "Each series of g needs one row a time"),
        ({"scheme": "sieve", "subset": "t < 7"}, "too few"),
        ({"scheme": "block", "block_length": 40}, "nothing to resample"),
    ],
)
def test_data_that_a_scheme_cannot_resample_are_refused(fields, message):
    with pytest.raises(BootfitError, match=message):
        result(uneven(), "y ~ x", **fields)


@pytest.mark.parametrize(
    ("model", "scheme"), [(model, name) for model in MODELS for name in schemes_for(model)]
)
def test_all_that_the_table_offers_gives_numbers(model, scheme, monkeypatch):
    monkeypatch.setattr("bootfit.stats.intervals.calibrated.OUTER", 50)
    offered = capabilities(Spec(formula="y ~ x", model=model, scheme=scheme))
    intervals = intervals_for(offered)
    tests = [JOINT, *({"hypothesis": "z", "method": method} for method in offers.tests_for(offered))]
    responses = {"cox": "Surv(abs(y), o < 1)", "ordinal": "I((y > 1) + (y > 2.5))"}
    response = responses.get(model, "I(y > median(y))" if Capability.BINARY in offered else "abs(y)")
    found = result(
        uneven(),
        f"{response} ~ x + z",
        model=model,
        scheme=scheme,
        intervals=intervals,
        tests=tests,
        replicates=999,
        level=0.8,
    )
    row = next(row for row in found.terms if row.term == "z")
    for name in intervals:
        lower, upper = ends(row, name)
        assert lower < row.estimate < upper
    assert all(0 < test.p_value <= 1 for test in found.tests)


@pytest.mark.parametrize(
    ("fields", "defaults"),
    [
        ({"tests": ["x = 1"]}, {"scheme": "pairs", "wild_weights": None}),
        ({"tests": ["x = 1", JOINT]}, {"wild_weights": "rademacher"}),
        ({"cluster": "g", "tests": [{"hypothesis": "x = 1", "method": "wild"}]}, {"wild_weights": "webb"}),
        ({"strata": "s", "tests": ["x = 1", JOINT]}, {"scheme": "rescaled", "wild_weights": None}),
        ({"strata": "s", "intervals": ["calibrated"], "level": 0.5}, {"scheme": "pairs"}),
        ({"panel": "g", "order_by": "t"}, {"scheme": "pairs", "cluster": "g"}),
        ({"cluster": "g", "order_by": "t", "intervals": ["inverted"]}, {"scheme": "pairs"}),
        ({"order_by": "t", "tests": ["x", JOINT]}, {"scheme": "sieve"}),
        ({"scheme": "block", "derived": {"e": "exp(x)"}}, {"block_type": "stationary"}),
        ({"scheme": "wild", "predict": [{"x": 1, "z": 0}], "replicates": "auto"}, {"replicates": "auto"}),
    ],
    ids=str,
)
def test_the_resolved_spec_holds_the_defaults_and_repeats_the_result(fields, defaults):
    first = finish(uneven(), "y ~ x + z", **{"replicates": 300, **fields})
    spec = first.spec.model_dump(mode="json")
    assert defaults.items() <= spec.items()
    again = finish(uneven(), **spec)
    assert (again.spec, again.summary.result) == (first.spec, first.summary.result)
