"""The values that the wild test does not reject (Roodman, MacKinnon, Nielsen and Webb, 2019).

The restricted residuals are linear in the gap between the estimate and the value. So a draw's t statistic is,
for every value at once, a line over the root of a quadratic: five numbers.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from bootfit.arrays import Arrays, Floats
from bootfit.stats.capabilities import Capability
from bootfit.stats.intervals.curve import ConfidenceCurve, Pair, Unavailable, halved
from bootfit.stats.intervals.method import Bootstrapped, IntervalMethod
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.least_squares.fixed_x import whole_row_block
from bootfit.stats.models.least_squares.perturbation import Perturbation, perturbation_cost
from bootfit.stats.models.restriction import Null
from bootfit.stats.names import INVERSION, VALUES
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.resampling.draws import TIE, share_as_extreme
from bootfit.stats.resampling.wild import WildDraws
from bootfit.stats.resampling.work import Work
from bootfit.stats.study import Study

_PARTS = 5
_GRID = np.concatenate([[0], 1.25 ** np.arange(-6, 16), 10.0 ** np.arange(2, 7)])
_HALVINGS = 40


def _perturbations(null: Null) -> tuple[Perturbation, Perturbation]:
    """The part of a draw that is there with no gap, and the part that grows with it."""
    return null.wild(null.fit.residuals), null.wild(null.along @ null.gaps)


def _parts(fixed: Perturbation, growing: Perturbation, weights: Floats) -> Floats:
    shifts = fixed.shifts(weights), growing.shifts(weights)
    quadratic = np.zeros((3, len(weights)))
    for (_, a), (_, b) in zip(
        fixed.scores(weights, shifts[0]), growing.scores(weights, shifts[1]), strict=True
    ):
        quadratic += [np.vecdot(*pair)[:, 0] for pair in ((a, a), (a, b), (b, b))]
    return np.column_stack([*(shift @ fixed.directions[0] for shift in shifts), *quadratic])


@dataclass(frozen=True)
class Inverted(ConfidenceCurve):
    estimate: float
    error: float
    parts: list[Floats]
    """With the gap in standard errors."""
    exact: bool
    tails_counted = 1

    @property
    def draws(self) -> int:
        return len(self.parts[0])

    def bounds(self, level: float) -> Pair:
        lower, upper = (self.estimate - self.error * self._reach(side, 1 - level) for side in (1, -1))
        return lower, upper

    def errors(self, level: float) -> Pair:
        if self.exact:
            return 0.0, 0.0
        size, noise = 1 - level, np.sqrt(level * (1 - level) / self.draws)
        step = min(2 * noise, size / 2)
        spans = (self._reach(side, size - step) - self._reach(side, size + step) for side in (1, -1))
        low, high = (abs(span) * self.error * noise / (2 * step) for span in spans)
        return low, high

    def tails(self, value: float) -> Pair:
        return halved(self._p_value((self.estimate - value) / self.error), self.estimate - value)

    def _p_value(self, t: float) -> float:
        start, slope, constant, linear, square = self.parts
        milder = (start + t * slope) ** 2 < (t * (1 - TIE)) ** 2 * (constant + t * (2 * linear + t * square))
        return share_as_extreme(self.draws - int(milder.sum()), self.draws, self.exact)

    def _reach(self, side: int, size: float) -> float:
        """The farthest t on this side that is not rejected."""
        last = max(
            step for step, t in enumerate(_GRID) if not t or self._p_value(side * t) > size * (1 + TIE)
        )
        if last + 1 == len(_GRID):
            return side * np.inf
        inside, outside = _GRID[last : last + 2]
        for _ in range(_HALVINGS):
            middle = (inside + outside) / 2
            inside, outside = (
                (middle, outside) if self._p_value(side * middle) > size * (1 + TIE) else (inside, middle)
            )
        return float(side * inside)


def _error(study: Study, quantity: Quantity) -> Floats:
    return np.asarray(study.coefficients.pivot_errors[quantity.index])


def _work(study: Study, quantities: Sequence[Quantity]) -> Work:
    """It shares the wild tests' stream, so that they agree draw for draw."""
    fit, source = study.fit, WildDraws.of(study.fit, study.spec)
    cells = 2 * len(quantities) * fit.sampling.count * fit.rank
    study.limits.enforce("max_design_cells", cells, f"Inverting the wild test needs {cells:,} cells.")
    pairs = [
        _perturbations(Null.of(fit, quantity.loadings[None], _error(study, quantity)[None]))
        for quantity in quantities
    ]

    def compute(first: int, streams: Words) -> Arrays:
        weights = source.multipliers(first, streams)
        return {VALUES: np.hstack([_parts(*pair, weights) for pair in pairs])}

    def count(replicates: int) -> int:
        return source.count if source.exact else replicates

    cost, width = 2 * len(pairs) * perturbation_cost(fit, 1), _PARTS * len(pairs)
    return Work(
        study.qualified(INVERSION), study.key("wild"), compute, count, whole_row_block(fit), cost, width
    )


def _curve(subject: Bootstrapped) -> ConfidenceCurve:
    study, place = subject.study, subject.place("inverted")
    error = float(_error(study, subject.quantity))
    if place is None:
        raise Unavailable(
            "the wild test takes only linear hypotheses" if error else "its standard error is 0"
        )
    parts = [subject.column(INVERSION, _PARTS * place + part) for part in range(_PARTS)]
    return Inverted(subject.quantity.estimate, error, parts, WildDraws.of(study.fit, study.spec).exact)


METHOD = IntervalMethod(
    description=lambda _: "inversions of the wild bootstrap test",
    curve=_curve,
    needs=frozenset({Capability.ADDITIVE_ERRORS, Capability.INDEPENDENT_UNITS, Capability.ONE_WAY}),
    uses_replicates=False,
    work=_work,
    draws_for=lambda study, quantity: quantity.is_input and bool(_error(study, quantity)),
)
