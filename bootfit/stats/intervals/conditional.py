"""The conditional likelihood-ratio interval (Moreira, 2003), on a robust covariance (Kleibergen, 2005).

With spare instruments Anderson and Rubin's set shrinks, even to nothing, as they disagree. This one does not.
It also holds the jackknife's, since effects that vary can put the likeliest value far from the estimate.
"""

from functools import cache

import numpy as np
from scipy import special

from bootfit.arrays import Floats
from bootfit.stats.capabilities import Capability
from bootfit.stats.intervals.curve import ConfidenceCurve
from bootfit.stats.intervals.method import Bootstrapped, IntervalMethod
from bootfit.stats.intervals.weak_instruments import Evidence, inverted, not_instrumented
from bootfit.stats.resampling.variance import hotelling
from bootfit.stats.variance.reduced_form import ReducedForm

_NODES, _LEAST_P = 40, 1e-300


def _curve(subject: Bootstrapped) -> ConfidenceCurve:
    def p_values(form: ReducedForm, angles: Floats) -> Floats:
        by_jackknife = 2 * special.stdtr(subject.quantity.variance.df, -np.abs(np.tan(angles)))
        return np.asarray(np.fmax(_p_values(Evidence.against(form, angles)), by_jackknife))

    return inverted(subject, p_values)


def _p_values(evidence: Evidence) -> Floats:
    """Both parts of the statistic are first carried from their F distributions to χ² (Sun, 2013)."""
    spare, df = evidence.form.spare, evidence.form.df
    if not spare:
        return hotelling(evidence.statistic, 1, df)
    score, strength = _score_and_strength(evidence)
    rest = np.maximum(evidence.statistic - score, 0)
    tails = special.fdtrc(1, df - spare, score * (df - spare) / (df + rest)), hotelling(rest, spare, df)
    score, rest = special.chdtri([[1], [spare]], np.maximum(tails, _LEAST_P))
    gap = score + rest - strength
    root = np.sqrt(gap**2 + 4 * score * strength)
    ratio = np.where(gap > 0, (gap + root) / 2, 2 * score * strength / (root - gap))
    return conditional_tail(ratio, strength, spare)


def _score_and_strength(evidence: Evidence) -> tuple[Floats, Floats]:
    """Kleibergen's K, and how well the instruments move the least well moved direction."""
    form, mixes, precisions = evidence.form, evidence.mixes, evidence.precisions
    axes = np.linalg.qr(mixes[:, :, None], mode="complete")[0]
    shared = np.einsum("ijlm,gj,gm->gli", form.covariances, mixes, evidence.scores, optimize=True)
    slopes = (form.coefficients - shared) @ axes[:, :, 1:]
    inverse = np.linalg.pinv(slopes.transpose(0, 2, 1) @ precisions @ slopes)
    along = np.einsum("glk,gl->gk", slopes, evidence.scores)
    noise = np.einsum("glm,ijml->gij", precisions, form.covariances, optimize=True) / len(form.coefficients)
    noise = axes.transpose(0, 2, 1) @ noise @ axes
    left = noise[:, 1:, 1:] - noise[:, 1:, :1] * noise[:, :1, 1:] / noise[:, :1, :1]
    weakness = np.linalg.eigvals(np.nan_to_num(inverse @ left)).real.max(axis=1)
    return np.einsum("gk,gkj,gj->g", along, inverse, along), 1 / np.maximum(weakness, 1e-12)


def conditional_tail(ratio: Floats, strength: Floats, spare: int) -> Floats:
    """The chance of a larger likelihood ratio at that strength (Andrews, Moreira and Stock, 2007)."""
    angles, weights = _quadrature()
    weights, ratio, strength = weights * np.cos(angles) ** (spare - 1), ratio[:, None], strength[:, None]
    needed = ratio * (ratio + strength) / (ratio + strength * np.sin(angles) ** 2)
    return np.asarray(special.chdtrc(spare + 1, needed) @ weights / weights.sum())


@cache
def _quadrature() -> tuple[Floats, Floats]:
    nodes, weights = special.roots_legendre(_NODES)
    return (nodes + 1) * np.pi / 4, weights


METHOD = IntervalMethod(
    description=lambda _: "conditional likelihood-ratio intervals (Moreira 2003), widened to the jackknife's",
    curve=_curve,
    needs=frozenset({Capability.INSTRUMENTS}),
    uses_replicates=False,
    refuses=not_instrumented,
)
