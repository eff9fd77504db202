"""What all the units' errors say of a long tail that the few which decide an estimate may have missed.

Each unit's change is a signed size, known from the design, times an error. A small group has usually drawn
none of the largest errors, so its own changes look both small and symmetric. The other units have seen them.
"""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Bools, Floats
from bootfit.stats.corrections import over_leverage
from bootfit.stats.models.fit import ORTHOGONAL, Fit
from bootfit.stats.resampling.design import SamplingDesign
from bootfit.stats.resampling.draws import TIE
from bootfit.stats.resampling.variance import deciding_units, skewness_of_sum
from bootfit.stats.variance.geometry import Geometry, Vectors, changes_of

MATERIAL = 0.1
"""An estimate this skewed is missed on one side about a third more often than on the other."""
_FEWEST_CLUSTERS = 12
"""Fewer cannot show the shape of their errors."""
_CLEAR = 1.5
"""The errors' skewness counts once it is this many of the standard errors that it has for normal errors."""
_MISSED = 5
"""A group misses errors that it should have drawn this many times less than once in a hundred samples."""


@dataclass(frozen=True)
class Tail:
    skewness: float = 0.0
    """That of the estimate, if every unit's error were drawn from all of them."""
    stretch: float = 1.0
    """How many times larger its standard error may then be."""

    @classmethod
    def of(cls, sizes: Floats, changes: Floats, sampling: SamplingDesign) -> Self:
        matter = np.abs(sizes) > ORTHOGONAL * np.abs(sizes).max()
        sizes, changes = sizes[matter], changes[matter]
        if sampling.clustered and len(sizes) < _FEWEST_CLUSTERS:
            return cls()
        if sampling.copies is not None:
            copies = sampling.copies[matter]
            return cls._of_copies(sizes / np.sqrt(copies), changes / copies, copies)
        errors = _centred(-changes / sizes, matter, sampling)
        skewness = clear_skewness(errors) * skewness_of_sum(sizes)
        if abs(skewness) <= MATERIAL:
            return cls(skewness)
        observed = np.square(
            sampling.strata.centred(_placed(changes, matter)) if sampling.strata else changes
        )
        pooled = np.sqrt(sizes @ sizes * errors.var() / observed.sum())
        return cls(skewness, max(1.0, pooled * _plausible_share(sizes, errors)))

    @classmethod
    def _of_copies(cls, sizes: Floats, changes: Floats, copies: Floats) -> Self:
        """The rows are so many that any skewness is clear."""
        errors = np.average(changes / sizes, weights=copies) - changes / sizes
        variance, third = (np.average(errors**power, weights=copies) for power in (2, 3))
        skewness = third / variance**1.5 * (copies @ sizes**3) / (copies @ sizes**2) ** 1.5
        pooled = float(np.sqrt(copies @ sizes**2 * variance / (copies @ changes**2)))
        return cls(float(skewness), max(1.0, pooled) if abs(skewness) > MATERIAL else 1.0)


def unit_sizes(vectors: Vectors, rest: Floats | float) -> Floats:
    """For a quantity of several responses. Signs are those of the one that adds most variance."""
    by_errors: dict[object, dict[Geometry, Floats]] = {}
    for geometry, vector in vectors.items():
        by_errors.setdefault(geometry.errors, {})[geometry] = vector
    sizes = [_sizes(alike) for alike in by_errors.values()]
    if len(sizes) == 1 and not np.any(rest):
        return sizes[0]
    spreads = [np.linalg.norm(changes_of(alike)) for alike in by_errors.values()]
    squares = sum(
        np.square(spread * size / np.linalg.norm(size)) for spread, size in zip(spreads, sizes, strict=True)
    )
    leading = sizes[int(np.argmax(spreads))]
    return np.asarray(np.sign(leading) * np.sqrt(squares + np.mean(np.square(rest))))


def clear_skewness(centred: Floats) -> float:
    """0 where normal errors could have given it."""
    skewness = skewness_of_sum(centred) * np.sqrt(len(centred))
    return float(skewness) if abs(skewness) > _CLEAR * np.sqrt(6 / len(centred)) else 0.0


def _sizes(vectors: Vectors) -> Floats:
    """For fits to one response."""
    first = next(iter(vectors))
    sampling = first.resampling.sampling
    pulls = np.zeros(len(first.resampling.fit.residuals))
    for geometry, vector in vectors.items():
        along = geometry.fit.along(geometry.evened(vector))
        pulls += geometry.on_all_rows(
            along if sampling.clustered else over_leverage(along, geometry.fit.leverage, 0.5)
        )
    if not sampling.clustered and all(geometry.fit.sample.weights is None for geometry in vectors):
        return pulls
    residuals, roots, copies = np.zeros(len(pulls)), np.ones(len(pulls)), np.ones(len(pulls))
    for geometry in vectors:
        rows, sample = slice(None) if geometry.rows is None else geometry.rows, geometry.fit.sample
        residuals[rows], roots[rows] = _residuals(geometry.fit, bool(geometry.groups)), sample.root_weights
        if sampling.clustered:
            copies[rows] = sample.row_copies
    # From here on, each is that of one of the true rows that a row stands for.
    pulls, residuals, roots = (values / np.sqrt(copies) for values in (pulls, residuals, roots))
    used = np.abs(pulls) > ORTHOGONAL * np.abs(pulls).max()
    if _are_sampling_weights(residuals[used], roots[used]):
        pulls, residuals = pulls * roots, residuals / roots
    if not sampling.clustered:
        return pulls
    return _cluster_sizes(pulls, residuals, used, lambda values: sampling.total(values * copies), vectors)


def _residuals(fit: Fit, of_groups: bool) -> Floats:
    """Times the roots of the weights. Pearson's, unless the fit is of groups' means."""
    return (fit.sample.y - fit.fitted) * fit.sample.root_weights if of_groups else fit.residuals


def _are_sampling_weights(residuals: Floats, roots: Floats) -> bool:
    """Whether normal errors fit better with one variance than with a variance that the weights divide."""
    squares = np.square(residuals)
    return bool(np.log(np.mean(squares / roots**2)) < np.log(squares.mean()) - 2 * np.log(roots).mean())


def _cluster_sizes(
    pulls: Floats, residuals: Floats, used: Bools, total: Callable[[Floats], Floats], vectors: Vectors
) -> Floats:
    """A size has the sign of the skew that the cluster passes on.

    That cancels in a cluster of before against after. Its error is then its change, with a sign that must
    mean the same in every cluster, since the changes may be skewed.
    """
    shared = _shared_variance(residuals * used, used, total)
    together, apart = total(pulls) * np.sqrt(shared), pulls * np.sqrt(1 - shared)
    squares = apart * apart
    sizes, signs = np.sqrt(together**2 + total(squares)), together**3 + total(squares * apart)
    if (cancels := np.abs(signs) < TIE * sizes**3).any():
        periods = sum(geometry.on_all_rows(geometry.period) for geometry in vectors)
        signs = np.where(cancels, total(pulls * periods), signs)
    return np.asarray(np.where(signs < 0, -sizes, sizes))


def _shared_variance(residuals: Floats, used: Bools, total: Callable[[Floats], Floats]) -> float:
    """The share of the errors' variance that a cluster's rows have in common."""
    counts = np.maximum(total(used.astype(float)), 1)
    sums, squares = total(residuals), total(residuals**2)
    shared = ((sums**2 - squares) / counts).sum() / (squares * (1 - 1 / counts)).sum()
    return float(np.clip(np.nan_to_num(shared), 0, 1))


def _centred(errors: Floats, units: Bools, sampling: SamplingDesign) -> Floats:
    """Less the strata's means, which no sample varies."""
    if not sampling.strata:
        return np.asarray(errors - errors.mean())
    codes = sampling.strata.codes[units]
    return np.asarray(errors - (np.bincount(codes, errors) / np.maximum(np.bincount(codes), 1))[codes])


def _placed(values: Floats, units: Bools) -> Floats:
    whole = np.zeros(len(units))
    whole[units] = values
    return whole


def _plausible_share(sizes: Floats, errors: Floats) -> float:
    """The share of all the errors' scale that the deciding units' errors could have.

    It is under 1 if their largest falls short of errors that so many units could hardly have missed.
    """
    errors = errors * np.sign(skewness_of_sum(errors))
    deciding = sizes * skewness_of_sum(sizes) > 0
    count = deciding_units(sizes[deciding])
    largest = np.quantile(
        errors[deciding], 1 - 0.5 / count, weights=sizes[deciding] ** 2, method="inverted_cdf"
    )
    usual = np.quantile(errors, max(1 - _MISSED / count, 0.5))
    return 1.0 if usual <= max(largest, 0) else float(max(largest, 0) / usual)
