"""The scale on which a quantity's t interval is symmetric.

The interval is found for the quantity's tangent, and then carried along a path. On that path every input
moves the likeliest way to raise the quantity: an amount on its log, and a share on its logit.
"""

from collections.abc import Callable, Iterator

import numpy as np
from scipy import special

from bootfit.arrays import Floats
from bootfit.formula.ranges import Range
from bootfit.stats.models.links import IDENTITY, Link
from bootfit.stats.quantities.group_means import Members, OfGroupMeans
from bootfit.stats.quantities.quantity import Quantity

Path = Callable[[Floats], Floats]
"""A quantity's values at those numbers of standard errors from its estimate."""


def path_of(quantity: Quantity) -> Path | None:
    """None if the path is straight."""
    if not quantity.variance.error > 0 or _is_straight(quantity):
        return None
    variance, components = quantity.variance, quantity.components()

    def step(changes: Floats) -> float:
        return float(variance.components(changes) @ components / variance.error)

    if means := quantity.of_group_means:
        steps = [
            np.array([step(member.geometry.changes(vector)) for vector in member.loadings])
            for member in means.members
        ]
        return lambda times: means.at(
            [_moved_means(*pair, times) for pair in zip(means.members, steps, strict=True)]
        )
    moves = list(zip(quantity.inputs, map(step, quantity.inputs_left_out()), strict=True))
    return lambda times: quantity.evaluate(
        [_moved(source.estimate, source.range, times * move) for source, move in moves]
    )


def bend(quantity: Quantity, side: int) -> float:
    """How far the path already leans to one side: its curvature there, for each unit of the quantity.

    A missed tail would move the means on that side in a straight line, and must not be leant a second time.
    """
    pulls, variances, curvatures = (
        np.concatenate(values) for values in zip(*_predictors(quantity), strict=True)
    )
    leaning = side * pulls * curvatures > 0
    moves = (pulls * variances)[leaning]
    return (
        float(np.abs(pulls * curvatures)[leaning] @ moves**2 / (pulls[leaning] @ moves) ** 2)
        if leaning.any()
        else 0.0
    )


def _predictors(quantity: Quantity) -> Iterator[tuple[Floats, Floats, Floats]]:
    """Each group's or row's derivative, variance and curvature, on the path's scale."""
    means = quantity.of_group_means
    if means:
        for member, slopes in zip(means.members, means.slopes, strict=True):
            link = IDENTITY if means.is_linear else member.scale
            predictors = link.predictor(member.means)
            inside = np.isfinite(predictors)
            steepness = link.slope(predictors[inside])
            yield (
                slopes[inside] * steepness,
                1 / member.weights[inside] / steepness**2,
                link.curvature(predictors[inside]),
            )
        return
    for geometry, vector in quantity.vectors.items():
        fit = geometry.fit
        yield (
            fit.along(vector) * fit.root_weights,
            fit.root_weights**-2,
            fit.link.curvature(fit.linear_predictor),
        )


def _is_straight(quantity: Quantity) -> bool:
    means = quantity.of_group_means
    is_sum = quantity.is_input or quantity.expression.linear() is not None
    if means:
        return means.is_linear or (is_sum and _on_own_links(means))
    return is_sum and all(np.isinf(source.range).all() for source in quantity.inputs)


def _on_own_links(means: OfGroupMeans) -> bool:
    return all(member.scale is member.geometry.fit.link for member in means.members)


def _moved_means(member: Members, steps: Floats, times: Floats) -> Floats:
    link: Link = member.scale
    start, moves = link.predictor(member.means), np.outer(times, steps)
    return np.where(np.isfinite(start), link.mean(start + moves / link.slope(start)), member.means + moves)


def _moved(value: float, bounds: Range, moves: Floats) -> Floats:
    """On a scale that has no ends. For a correlation that is Fisher's z."""
    low, high = bounds
    if not low < value < high or np.isinf(bounds).all():
        return value + moves
    moves = moves * (1 / (value - low) + 1 / (high - value))
    if np.isfinite(bounds).all():
        return np.asarray(
            low + (high - low) * special.expit(special.logit((value - low) / (high - low)) + moves)
        )
    return np.asarray(
        low + (value - low) * np.exp(moves) if np.isfinite(low) else high - (high - value) * np.exp(-moves)
    )
