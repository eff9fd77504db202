"""Terms that learn a basis from the data: scale, poly, and the splines bs and ns."""

from typing import Any

import numpy as np

from bootfit.arrays import Floats
from bootfit.formula import arithmetic
from bootfit.formula.scope import Arguments
from bootfit.formula.values import Value, derived

HIGHEST_SPLINE_DEGREE = 20  # The work for each row grows with its square.


def _basis(call: Arguments, columns: Floats) -> Value:
    columns[call.column().gaps()] = np.nan
    if columns.shape[1] == 1:
        return derived("number", columns[:, 0], call.column())
    return derived("matrix", columns, call.column())


def scale(call: Arguments) -> Value:
    x = call.measurements()
    centre, spread = _fixed(call, "center", 0), _fixed(call, "scale", 1)
    if not call.checking:
        centre, spread = call.learn(lambda: _centre_and_spread(call, centre, spread))
        x = (x - centre) / spread
    return derived("number", x, call.column())


def _fixed(call: Arguments, name: str, neutral: float) -> float | None:
    """The number to use, or None where it is to be learnt."""
    if name not in call.given or call.given[name].kind == "boolean":
        return None if call.flag(name, True) else neutral
    if call.constants(name).size != 1:
        raise call.wrong(name, "TRUE, FALSE or one number")
    return float(call.constants(name)[0])


def _centre_and_spread(call: Arguments, centre: float | None, spread: float | None) -> tuple[float, float]:
    x = call.observed()
    if centre is None:
        centre = arithmetic.mean(x)
    if spread is None:
        spread = float(np.sqrt(np.square(x - centre).sum() / max(1, len(x) - 1)))
    if spread == 0 or not np.isfinite(spread):
        raise call.failure(f"would divide by a spread of {spread:g}.")
    return centre, spread


def poly(call: Arguments) -> Value:
    x, degree, raw = call.measurements(), call.whole("degree", 1, 1), call.flag("raw", False)
    call.reserve(degree)
    columns = np.empty((len(x), degree))
    if call.checking:
        return _basis(call, columns)
    if raw:
        for index in range(degree):
            columns[:, index] = arithmetic.power(x, np.array([index + 1.0]))
        return _basis(call, columns)
    centre, steps = call.learn(lambda: _recurrence(call, degree))
    x, previous, current = x - centre, np.zeros_like(x), np.full_like(x, 1 / steps[0][1])
    for index, (shift, norm) in enumerate(steps[1:]):
        previous, current = current, ((x - shift) * current - steps[index][1] * previous) / norm
        columns[:, index] = current
    return _basis(call, columns)


def _recurrence(call: Arguments, degree: int) -> tuple[float, list[tuple[float, float]]]:
    """The centre, and the three-term recurrence of the orthonormal polynomials (Stieltjes' procedure)."""
    x = call.observed()
    if degree >= (distinct := len(np.unique(x))):
        raise call.failure(
            f"needs more than {degree} different values, but has {distinct}.", "Lower the degree."
        )
    centre = arithmetic.mean(x)
    steps = [(0.0, float(np.sqrt(len(x))))]
    x, previous, current = x - centre, np.zeros_like(x), np.full_like(x, 1 / steps[0][1])
    for _ in range(degree):
        shift = float((x * current * current).sum())
        following = (x - shift) * current - steps[-1][1] * previous
        steps.append((shift, float(np.sqrt(np.square(following).sum()))))
        previous, current = current, following / steps[-1][1]
        if not abs(current.sum()) / steps[0][1] < 1e-9 or not np.isfinite(steps[-1][1]):
            raise call.failure("loses its accuracy at that degree.", "Lower the degree, or use ns().")
    return centre, steps


def bs(call: Arguments) -> Value:
    x, degree, first = call.measurements(), call.whole("degree", 3, 1), 1 - call.flag("intercept", False)
    inner = _count_knots(call, degree + 1 - first)
    if degree > HIGHEST_SPLINE_DEGREE:
        raise call.wrong("degree", f"at most {HIGHEST_SPLINE_DEGREE}")
    if call.checking:
        return _basis(call, np.empty((0, inner + degree + 1 - first)))
    knots = call.learn(lambda: _knots(call, inner, degree))
    return _basis(call, _spline(knots, np.eye(inner + degree + 1)[:, first:], degree)(x))


def ns(call: Arguments) -> Value:
    x, first = call.measurements(), 1 - call.flag("intercept", False)
    inner = _count_knots(call, 2 - first)
    if call.checking:
        return _basis(call, np.empty((0, inner + 2 - first)))
    knots = call.learn(lambda: _knots(call, inner, 3))
    cubics = np.eye(inner + 4)[:, first:]
    curvature = _spline(knots, cubics, 3)(knots[[0, -1]], nu=2)
    spline = _spline(knots, cubics @ _null_space(curvature), 3)
    inside = np.clip(x, knots[0], knots[-1])
    columns, outside = spline(inside), np.abs(x - inside) > 0
    columns[outside] += (x - inside)[outside, None] * spline(inside[outside], nu=1)
    return _basis(call, columns)


def _spline(knots: Floats, coefficients: Floats, degree: int) -> Any:
    from scipy.interpolate import BSpline  # Slow to import, and most fits have no spline.

    return BSpline(knots, coefficients, degree)


def _null_space(constraints: Floats) -> Floats:
    """By Householder reflections with the signs of R's qr, which fix the columns of ns."""
    rest, basis = constraints.T, np.eye(constraints.shape[1])
    while rest.shape[1]:
        normal = rest[:, 0] / np.linalg.norm(rest[:, 0]) * (-1 if rest[0, 0] < 0 else 1)
        normal[0] += 1
        reflection = np.eye(len(normal)) - np.outer(normal, normal) / normal[0]
        rest, basis = (reflection @ rest)[1:, 1:], (basis @ reflection)[:, 1:]
    return basis


def _count_knots(call: Arguments, least_df: int) -> int:
    if "Boundary.knots" in call.given and call.constants("Boundary.knots").size != 2:
        raise call.wrong("Boundary.knots", "two numbers")
    inner = (
        call.constants("knots").size
        if "knots" in call.given
        else call.whole("df", least_df, least_df) - least_df
    )
    call.reserve(inner + least_df)
    return inner


def _knots(call: Arguments, count: int, degree: int) -> Floats:
    x = call.observed()
    low, high = (
        sorted(call.constants("Boundary.knots")) if "Boundary.knots" in call.given else (x.min(), x.max())
    )
    x = x[(low <= x) & (x <= high)]
    if not (x.size and -np.inf < low < high < np.inf):
        raise call.failure("needs two different, finite boundary knots, with values between them.")
    given = "knots" in call.given
    inner = np.sort(call.constants("knots")) if given else np.quantile(x, np.linspace(0, 1, count + 2)[1:-1])
    if not ((low < inner) & (inner < high)).all():
        hint = "Give knots that lie strictly between them." if given else "Lower df, or give the knots."
        raise call.failure(f"has a knot on or past its boundaries, {low:g} and {high:g}.", hint)
    return np.concatenate([[low] * (degree + 1), inner, [high] * (degree + 1)])
