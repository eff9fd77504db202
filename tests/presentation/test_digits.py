import pytest

from bootfit.contract.results import Bounds, Ratio
from bootfit.presentation import digits


@pytest.mark.parametrize(
    ("estimate", "lower", "upper", "sd", "written"),
    [
        (0.22413, 0.07512, 0.36449, 0.0721, "0.224: 0.075 to 0.364"),
        (-0.012541, -0.025863, -0.00063872, 0.0064, "-0.0125: -0.0259 to -0.0006"),
        (-2837.77, -4899.1, -786.4, 1040.0, "-2,840: -4,900 to -790"),
        (3.618, 0.004, 8.687, 2.1, "3.618: 0.004 to 8.687"),
        (-0.001, -2.04, 2.04, 1.0, "0.0: -2.0 to 2.0"),
        (1.2345e-9, 1.0e-9, 1.47e-9, 1.2e-10, "1.23e-09: 1.00e-09 to 1.47e-09"),
        (1.23456, 1.23456, 1.23456, 0.0, "1.2346: 1.2346 to 1.2346"),
        (1.23456, 0.5, None, None, "1.23: 0.50 to –"),
        (None, None, None, None, "–: –"),
    ],
)
def test_a_row_has_the_digits_that_its_uncertainty_supports(estimate, lower, upper, sd, written):
    bounds = Bounds(lower=lower, upper=upper)
    own = digits.supported(estimate, bounds, sd)
    assert f"{own.number(estimate)}: {own.span(bounds)}" == written


def test_a_ratio_that_excludes_one_does_not_seem_to_touch_it():
    ratio = Ratio(estimate=2.5, lower=1.002, upper=6.2)
    assert digits.of_ratio(ratio).span(ratio) == "1.002 to 6.200"


def test_a_ratio_whose_limits_are_orders_apart_keeps_both():
    ratio = Ratio(estimate=1.8266e-40, lower=3.1234e-46, upper=2.136830626e-35)
    assert digits.of_ratio(ratio).span(ratio) == "3.12e-46 to 2.14e-35"
