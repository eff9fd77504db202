import numba
import numpy as np
import pytest
from scipy.special import erfcx

from bootfit.stats.kernels import elementary

SIZES = np.append(np.geomspace(1e-12, 700, 2000), 0)


@pytest.mark.parametrize(
    ("function", "twin", "values", "tolerance"),
    [
        (elementary.exp, np.exp, np.append(SIZES, -SIZES), 1e-15),
        (elementary.log, np.log, np.geomspace(1e-300, 1e300, 2000), 1e-15),
        (elementary.mills_ratio, lambda x: np.sqrt(np.pi / 2) * erfcx(x / np.sqrt(2)), SIZES, 1e-13),
    ],
)
def test_a_function_is_the_librarys_but_for_rounding(function, twin, values, tolerance):
    compiled = numba.njit(lambda value: function(value))
    np.testing.assert_allclose([compiled(value) for value in values], twin(values), rtol=tolerance)
