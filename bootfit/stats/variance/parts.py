"""The sources of a quantity's noise: a model's fit, or some rows that are summed.

A quantity depends on each through a vector: loadings on a fit's Q, or a change for each unit.
"""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.stats.cached import cached
from bootfit.stats.models.fit import ORTHOGONAL, Fit
from bootfit.stats.models.refitter import Refitter
from bootfit.stats.models.shared import SharedResampling
from bootfit.stats.resampling.design import SamplingDesign
from bootfit.stats.variance.effective_df import Adjustment, jackknife_adjustments
from bootfit.stats.variance.leave_one_out import LeaveOneOut
from bootfit.stats.variance.skew import ClusterSkew, Skew, deciding_units, skewness_of_sum
from bootfit.stats.variance.sparse_clusters import SparseClusters

_LENT_SKEW = 0.55
"""Set by the coverage study."""
_LARGE_SHARE = 0.45
"""A cosine: one unit then holds a fifth of the variance."""


def leave_out_units(fit: Fit) -> LeaveOneOut | SparseClusters:
    if fit.sampling.clustered and fit.sparse:
        return SparseClusters.of(fit, fit.sparse)
    return LeaveOneOut.of(fit)


class Part(ABC):
    @property
    @abstractmethod
    def units(self) -> int:
        """How many of the job's it has."""

    @abstractmethod
    def changes(self, vector: Floats) -> Floats:
        """As each of the job's units is left out."""

    @abstractmethod
    def in_views(self, vector: Floats) -> list[tuple["Part", Floats]]:
        """With two-way clusters, itself and the vector by each way, and then by the cells."""

    @abstractmethod
    def adjustment(self, vector: Floats) -> Adjustment: ...

    @abstractmethod
    def skewness(self, vector: Floats) -> float: ...

    @abstractmethod
    def rests_on_one(self, vector: Floats, averaged: bool) -> bool: ...


@dataclass(frozen=True, eq=False)
class ModelPart(Part):
    fit: Fit
    resampling: SharedResampling
    rows: Ints | None
    """Its rows among the job's. None if it has them all."""

    @cached
    def refitter(self) -> Refitter:
        return self.resampling.refitter(self.fit, self.rows)

    @cached
    def views(self) -> list["ModelPart"]:
        views = zip(self.fit.views, self.resampling.views, strict=True)
        return [ModelPart(fit, resampling, self.rows) for fit, resampling in views]

    @cached
    def leave_one_out(self) -> LeaveOneOut | SparseClusters:
        return leave_out_units(self.fit)

    @cached
    def leave_one_drawn_out(self) -> LeaveOneOut | SparseClusters:
        return leave_out_units(self.refitter.fit) if self.resampling.draws_groups else self.leave_one_out

    @cached
    def skew(self) -> Skew | ClusterSkew:
        return ClusterSkew.of(self.fit) if self.fit.sampling.clustered else Skew.of(self.fit)

    @property
    def units(self) -> int:
        return self.fit.sampling.count

    def on_all_rows(self, values: Floats, fill: float = 0.0) -> Floats:
        """From a value for each of its rows to one for each of the job's."""
        if self.rows is None:
            return values
        whole = np.full(len(self.resampling.fit.residuals), fill)
        whole[self.rows] = values
        return whole

    def changes(self, vector: Floats) -> Floats:
        own = self.own_changes(vector)
        if self.rows is None or self.views:
            return own
        changes = np.zeros((*own.shape[:-1], self.resampling.sampling.count))
        changes[..., self.resampling.units_of(self.rows)] = own
        return changes

    def own_changes(self, loadings: Floats) -> Floats:
        """Of one target or several, as `own_adjustments` centre them."""
        if self.views:
            return np.concatenate([each.changes(loadings) for each in self.views], axis=-1)
        return self.leave_one_out.changes(loadings)

    def own_adjustments(self, loadings: Floats) -> list[Adjustment]:
        if not self.views:
            return jackknife_adjustments(self.fit, self.leave_one_out, loadings)
        by_view = zip(*(each.own_adjustments(loadings) for each in self.views), strict=True)
        return [
            Adjustment.of_views(adjustments, [each.changes(vector) for each in self.views])
            for adjustments, vector in zip(by_view, loadings, strict=True)
        ]

    def adjusted_changes(self, loadings: Floats, adjustments: Sequence[Adjustment]) -> Floats:
        """Their cross products are the targets' covariance."""
        rows = zip(adjustments, self.own_changes(loadings), strict=True)
        return np.array([each.centred(row) / each.scale for each, row in rows])

    def need_one_unit(self, loadings: Floats, cosine: float = ORTHOGONAL) -> Bools:
        """Which targets some single row or cluster is needed to identify."""
        parts = self.views[:2] or [self]
        found = [each.leave_one_drawn_out.rests_on_one(loadings, cosine) for each in parts]
        return np.asarray(np.any(found, axis=0))

    def in_views(self, vector: Floats) -> list[tuple[Part, Floats]]:
        return [(each, vector) for each in self.views]

    def adjustment(self, vector: Floats) -> Adjustment:
        own = self.own_adjustments(vector[None])[0]
        return replace(own, strata=self.resampling.sampling.strata) if own.strata else own

    def skewness(self, vector: Floats) -> float:
        return self.skew.distortion(vector)

    def rests_on_one(self, vector: Floats, averaged: bool) -> bool:
        """An average leans a little on every unit's own effect, and sees that noise as the rows'."""
        return bool(self.need_one_unit(vector[None], _LARGE_SHARE if averaged else ORTHOGONAL)[0])


@dataclass(frozen=True, eq=False)
class RowsPart(Part):
    sampling: SamplingDesign
    count: int
    effective: float
    """How many equal units would leave its variance as uncertain, if the rows were independent."""
    views: Sequence["RowsPart"] = ()

    @classmethod
    def of(cls, sampling: SamplingDesign, weights: Floats) -> Self:
        """`weights` are those of the job's rows, and 0 for any that it lacks."""
        if views := [cls.of(each, weights) for each in sampling.views]:
            return cls(sampling, *min((each.count, each.effective) for each in views), views)
        by_unit = np.sqrt(sampling.by_unit(weights * weights))
        count = int(np.count_nonzero(by_unit))
        return cls(sampling, count, deciding_units(by_unit / by_unit.max()) if count else 0.0)

    @property
    def units(self) -> int:
        return self.count

    def changes(self, vector: Floats) -> Floats:
        return vector

    def in_views(self, vector: Floats) -> list[tuple[Part, Floats]]:
        ends = np.cumsum([each.sampling.count for each in self.views], dtype=int)
        return list(zip(self.views, np.split(vector, ends), strict=False))

    def adjustment(self, vector: Floats) -> Adjustment:
        """That of a mean."""
        if self.views:
            return _across_views({self: vector}, self.sampling)
        df, strata = max(self.effective - 1, 1), self.sampling.strata
        if strata:
            return Adjustment(max(df * strata.df / self.sampling.count, 1), 1.0, strata)
        return Adjustment(df, float(np.sqrt(self.count / max(self.count - 1, 1))))

    def skewness(self, vector: Floats) -> float:
        return -skewness_of_sum(self.adjustment(vector).centred(vector))

    def rests_on_one(self, vector: Floats, averaged: bool) -> bool:
        return self.count < 2


def combine_parts(vectors: Mapping[Part, Floats], sampling: SamplingDesign) -> tuple[Adjustment, float]:
    """The adjustment and the skewness of a sum of parts.

    The degrees of freedom are Welch and Satterthwaite's, lowered as far as the parts share their units.
    """
    if sampling.views:
        return _across_views(vectors, sampling), 0.0
    changes = {part: part.changes(vector) for part, vector in vectors.items()}
    sizes = {part: np.linalg.norm(each) for part, each in changes.items()}
    parts = [part for part in vectors if sizes[part] > ORTHOGONAL * max(sizes.values())]
    if not parts:
        return Adjustment(np.nan, np.nan), 0.0
    adjustments = [part.adjustment(vectors[part]) for part in parts]
    variances = np.array(
        [np.square(each.centred(changes[part])).sum() for part, each in zip(parts, adjustments, strict=True)]
    )
    shares = variances / variances.sum()
    df, scales = np.array([(each.df, each.scale) for each in adjustments]).T
    apart = min(1.0, sampling.count / sum(part.units for part in parts))
    combined = max(apart / (shares**2 / df).sum(), df.min())
    strata = adjustments[0].strata if all(each.strata for each in adjustments) else None
    skewness = shares**1.5 @ _skewnesses({part: vectors[part] for part in parts})
    return Adjustment(float(combined), float((shares @ scales**-2) ** -0.5), strata), float(skewness)


def _across_views(vectors: Mapping[Part, Floats], sampling: SamplingDesign) -> Adjustment:
    views = [
        dict(each) for each in zip(*(part.in_views(vector) for part, vector in vectors.items()), strict=True)
    ]
    return Adjustment.of_views(
        [combine_parts(view, design)[0] for view, design in zip(views, sampling.views, strict=True)],
        [np.sum([part.changes(vector) for part, vector in view.items()], axis=0) for view in views],
    )


def _skewnesses(vectors: Mapping[Part, Floats]) -> Floats:
    """A small group has probably missed its long tail, so it borrows from the largest, which has seen it."""
    found = {part: float(np.nan_to_num(part.skewness(vector))) for part, vector in vectors.items()}
    groups = [part for part in vectors if isinstance(part, RowsPart)]
    if largest := max(groups, key=lambda part: part.effective, default=None):
        lent = _LENT_SKEW * abs(found[largest]) * np.sqrt(largest.effective)
        for part in groups:
            found[part] = np.copysign(max(abs(found[part]), lent / np.sqrt(part.effective)), found[part])
    return np.array(list(found.values()))
