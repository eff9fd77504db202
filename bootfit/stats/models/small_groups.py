"""Factors with many small levels, every one of which has an effect.

A resample that splits such a level loses what little it shows, so resampling rows overstates the SD: by a
third with two rows a level.
"""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bootfit.arrays import Ints, lies_within
from bootfit.formula import Design
from bootfit.stats.models.basis.levels import Levels
from bootfit.stats.models.fit import Fit

MANY_LEVELS = 10
_SMALL, _PAIRED = 5.5, 2.5
"""These count the units in a level."""
_BETWEEN = 0.3


@dataclass(frozen=True)
class SmallGroups:
    label: str
    codes: Ints
    drawn_whole: bool
    """If so, the rescaled scheme takes the levels as its units."""

    @classmethod
    def of(cls, design: Design, fit: Fit) -> Self | None:
        """Take the factor whose levels span the fewest units, if any is small."""
        if design.ways:
            return None
        sizes = {
            label: _size(codes, design.cluster, design.strata) for label, codes in design.factors.items()
        }
        label = min(sizes, key=sizes.__getitem__, default=None)
        if label is None or sizes[label] > _SMALL:
            return None
        codes = design.factors[label]
        if design.cluster is not None and not _compares_clusters(design, fit, label):
            return None
        # A term's levels then get no interval, so they are drawn whole only as strata of two.
        allowed = label in design.absorbed or (sizes[label] < _PAIRED and _same(codes, design.strata))
        return cls(label, codes, allowed and (design.cluster is None or lies_within(design.cluster, codes)))

    def as_units(self, fit: Fit) -> Fit:
        """Give the same fit with the levels as clusters, in the strata if they lie within larger ones."""
        strata = fit.sample.strata
        within = strata is not None and lies_within(self.codes, strata) and not _same(self.codes, strata)
        return replace(
            fit,
            sample=replace(
                fit.sample, cluster=self.codes, strata=strata if within else None, stratum_sizes=None
            ),
        )


def _compares_clusters(design: Design, fit: Fit, label: str) -> bool:
    """Say whether some term is told mostly by the differences between the clusters of a level.

    If all vary within the clusters, as sex does in a survey's, a resample that splits a level loses little.
    """
    assert design.cluster is not None
    cells = Levels.of(design.factors[label] * np.int64(fit.sampling.count) + design.cluster, fit.root_weights)
    others = (column for term in design.terms if term.label != label for column in term.columns)
    pulls = (fit.along(fit.transform[column]) for column in others)
    return any(cells.projected(pull) @ pull > _BETWEEN * (pull @ pull) for pull in pulls)


def _size(codes: Ints, cluster: Ints | None, strata: Ints | None) -> float:
    """Find the mean number of units that a level spans, among the levels that a resample could split."""
    if codes.max() + 1 < (2 if _same(codes, strata) else MANY_LEVELS):
        return np.inf
    if cluster is None:
        spans = np.bincount(codes)
    else:
        spans = np.bincount(np.unique(codes * np.int64(cluster.max() + 1) + cluster) // (cluster.max() + 1))
        # A level that spans most of a few clusters, as a year does, is no small group.
        if 2 * spans.max() > cluster.max() + 1:
            return np.inf
    split = spans[spans > 1]
    rows = np.bincount(codes)
    matters = 2 * rows[spans > 1].sum() > rows[rows > 1].sum()
    return float(split.mean()) if matters and len(split) > 1 else np.inf


def _same(codes: Ints, others: Ints | None) -> bool:
    return others is not None and lies_within(codes, others) and lies_within(others, codes)
