"""A generalized linear model's estimate, from a cold start."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from bootfit.arrays import Bools, Floats
from bootfit.errors import FitError, SeparationError
from bootfit.stats.models.glm import newton
from bootfit.stats.models.glm.family import Family
from bootfit.stats.models.glm.likelihood import Likelihood
from bootfit.stats.models.glm.separation import SeparatedZeros, lost_and_diverging
from bootfit.stats.models.glm.shape import maximise_with_shape
from bootfit.stats.models.least_squares.fit import LinearFit, fit_linear
from bootfit.stats.models.sample import Sample

_ROUNDS = 3
_FIRST_SHAPE = 1.0  # 0 can be a lesser peak, where a large count is fitted exactly
_EVEN = 100
_FAR = 100  # on the link's scale, where no real exposure or odds could be


def estimate(family: Family, sample: Sample, names: Sequence[str]) -> tuple[Floats, float]:
    """Find the linear predictor and the shape. Raise `SeparationError` where no estimate exists.

    Flatness is judged in a basis that suits the rows' information. That is a guess at first, so a fit that
    looks flat is judged again in a basis that suits where it stopped.
    """
    guess, lower, upper = family.landmarks(sample.y)
    plain = fit_linear(replace(sample, y=guess))
    predictor, shapes = plain.fitted, np.array([_FIRST_SHAPE if family.shape else 0.0])
    weights = np.ones((1, len(guess)))
    for _ in range(_ROUNDS):
        working, roots = _basis(plain, family.information(guess, shapes[0]))
        likelihood = Likelihood.of(family, sample, working, roots, predictor, float(shapes[0]))
        shifts, maximise = np.zeros((1, likelihood.basis.width)), partial(newton.maximise, likelihood)
        converged = maximise_with_shape(likelihood, maximise, weights, np.arange(1), shifts, shapes)[0]
        if not np.isfinite(shifts).all():
            break
        predictor[likelihood.order] += likelihood.basis.moves(shifts)[0]
        loadings = working.transform[working.kept]
        flat = np.logical_or(*lost_and_diverging(likelihood, weights, shifts, shapes, loadings))[0]
        if converged and not flat.any():
            _refuse_wild_offset(family, sample, predictor)
            return predictor, float(shapes[0])
        guess = np.clip(predictor, lower, upper)
    _refuse_wild_offset(family, sample, predictor)
    if converged:
        raise _separation(family, [names[j] for j in working.kept[flat] if names], predictor <= lower)
    raise FitError(
        "The fit did not converge: its likelihood was still rising at the last step.",
        hint="Check that any offset is on the link's scale, as in offset(log(exposure)), or drop nearly "
        "redundant terms.",
    )


def _basis(plain: LinearFit, information: Floats) -> tuple[LinearFit, Floats]:
    """Give a least-squares fit, and what to divide its Q by so that the information is about the identity."""
    if information.max() < _EVEN * information.min():
        return plain, plain.root_weights * np.sqrt(information.mean())
    working = fit_linear(replace(plain.sample, weights=plain.sample.row_weights * information))
    return working, working.root_weights


def _refuse_wild_offset(family: Family, sample: Sample, predictor: Floats) -> None:
    """A wide offset is sound if the terms undo it, or if it only makes rows certain of their outcomes."""
    if sample.offset is None or np.ptp(sample.offset) < _FAR:
        return
    guess, lower, upper = family.landmarks(sample.y)
    if np.abs(np.clip(predictor, lower, upper) - guess).max() > _FAR:
        raise FitError(
            f"The offset runs from {sample.offset.min():g} to {sample.offset.max():g}, which puts some rows "
            "impossibly far from their responses.",
            hint="An offset is added on the link's scale. For an exposure, write offset(log(exposure)).",
        )


def _separation(family: Family, infinite: list[str], vanishing: Bools) -> SeparationError:
    """Dropping the term alone would put its rows' outcomes down to the other terms."""
    names = [name for name in infinite if name != "(Intercept)"] or infinite
    named = ("a combination of " if len(names) > 1 else "") + ", ".join(names[:6])
    named += f" and {len(names) - 6:,} more" if len(names) > 6 else ""
    hint = "To estimate the other terms, leave those rows out with subset, and then drop that term."
    if "(Intercept)" in infinite and len(names) > 1:
        hint += " If they are at a factor's baseline, choose another with baselines."
    if np.isfinite(family.largest):
        how = "can predict the outcome perfectly on some rows"
    else:
        how = "picks out rows whose counts are all 0"
    cause = f"The data are separated: {named:.300} {how}, and so has no finite estimate."
    if np.isfinite(family.largest):
        return SeparationError(cause, hint=hint)
    return SeparatedZeros(cause, hint=hint, rows=vanishing, infinite=infinite)
