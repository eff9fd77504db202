"""One resample of all a job's units, which each of its models and statistics shares."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints, renumbered
from bootfit.contract.spec import Spec
from bootfit.stats.cached import cached
from bootfit.stats.models.fit import Fit
from bootfit.stats.models.merged import Merged
from bootfit.stats.models.refitter import Refitter
from bootfit.stats.models.small_groups import SmallGroups
from bootfit.stats.resampling.deletions import Deletions
from bootfit.stats.resampling.design import SamplingDesign
from bootfit.stats.resampling.multinomial import OfRepeats, Repeats, SomeRepeats, SummedDeletions
from bootfit.stats.resampling.scheme import Errors, Scheme, Weights, scheme_named
from bootfit.stats.resampling.supplied import Supplied
from bootfit.stats.resampling.two_way import TwoWay
from bootfit.stats.resampling.within import WeightsWithin, WildWithin


@dataclass(frozen=True, eq=False)
class SharedResampling:
    fit: Fit
    """On all the job's rows: a model's if one has them all, and otherwise a mean's."""
    resampled: Fit
    """The same, with the units that are drawn: small groups, if they are drawn whole."""
    scheme: Scheme
    finite: Floats | None = None
    copies: Floats | None = None
    """Both are as the `SamplingDesign` has them."""
    in_groups: Fit | None = None
    """The fit with small groups as its units, if they can be. The jackknife leaves them out whole."""

    @classmethod
    def of(cls, spec: Spec, fit: Fit, groups: SmallGroups | None) -> Self:
        in_groups = groups.as_units(fit) if groups and groups.drawn_whole else None
        resampled = in_groups if in_groups and spec.scheme == "rescaled" else fit
        scheme = scheme_named(spec.scheme or "pairs")
        if fit.groupings:
            first, second = (scheme.of(grouping, spec) for grouping in fit.groupings[:2])
            assert isinstance(first, Weights)
            assert isinstance(second, Weights)
            return cls(fit, fit, TwoWay(fit, (first, second)))
        drawing = scheme.of(resampled, spec)
        return cls(fit, resampled, drawing, in_groups=None if drawing.is_for_series() else in_groups)

    @cached
    def groupings(self) -> list[Self]:
        """For the jackknife of two-way clusters. They draw nothing."""
        return [replace(self, fit=grouping, resampled=grouping) for grouping in self.fit.groupings]

    @cached
    def sampling(self) -> SamplingDesign:
        is_series = self.scheme.is_for_series()
        if is_series or self.finite is not None or self.copies is not None:
            return replace(self.fit.sampling, is_series=is_series, finite=self.finite, copies=self.copies)
        return self.fit.sampling

    @cached
    def supplied(self) -> Supplied | None:
        """With these no closed form holds, as the clusters and strata are unknown."""
        return self.scheme if isinstance(self.scheme, Supplied) else None

    @cached
    def deletions(self) -> Deletions:
        return Deletions(self.in_groups or self.fit, self.sampling)

    @property
    def groups(self) -> Deletions | Supplied:
        """The weights that give a variance where there is no closed form."""
        return self.supplied or self.deletions

    @cached
    def jackknife(self) -> Self:
        """The same rows, with the jackknife's weights in place of the scheme's."""
        if isinstance(self.scheme, OfRepeats):
            return replace(self, scheme=SummedDeletions(self.fit, self.scheme.repeats, self.deletions))
        if self.supplied:
            return self
        return replace(self, resampled=self.in_groups or self.fit, scheme=self.deletions)

    def weighted(self, rows: Bools) -> Bools:
        """Those of some rows that can have a weight in a resample. One row stands for all its copies."""
        return rows & self.scheme.weighted_rows if isinstance(self.scheme, OfRepeats) else rows

    @property
    def draws_groups(self) -> bool:
        return self.resampled is not self.fit

    @property
    def unit(self) -> str:
        """What is drawn, in a word."""
        return "group" if self.draws_groups else self.sampled_unit

    @property
    def sampled_unit(self) -> str:
        return "cluster" if self.sampling.clustered and not self.scheme.pools_rows else "row"

    @property
    def units(self) -> int:
        """How many rows or clusters were sampled. With two-way clusters, the fewer."""
        counts = self.scheme.members if self.copies is None else self.copies
        if counts is not None:
            return round(float(counts.sum()))
        return min(grouping.count for grouping in self.sampling.groupings or [self.sampling])

    def with_drawn_units(self, fit: Fit, rows: Ints | None) -> Fit:
        """A fit on those of the job's rows, or on them all, with any small groups as its clusters."""
        if not self.draws_groups:
            return fit
        drawn, places = self.resampled.sample, slice(None) if rows is None else rows
        cluster, strata = (
            None if codes is None else renumbered(codes[places]) for codes in (drawn.cluster, drawn.strata)
        )
        return replace(fit, sample=replace(fit.sample, cluster=cluster, strata=strata, stratum_sizes=None))

    def refitter(self, fit: Fit, rows: Ints | None) -> Refitter:
        if isinstance(self.scheme, OfRepeats):
            repeats, places = self.scheme.repeats, np.arange(self.scheme.sampling.count)
            if rows is not None:
                places, units = np.unique(repeats.units[rows], return_inverse=True)
                repeats = Repeats(units)
            return Merged(fit, SomeRepeats(fit, repeats, self.scheme, places))
        fit = self.with_drawn_units(fit, rows)
        scheme = (
            self.supplied.not_negative if self.supplied and not fit.takes_negative_weights else self.scheme
        )
        if rows is None:
            return fit.refitter(replace(scheme, fit=fit))
        units = np.unique(self.scheme.sampling.of_rows[rows])
        if isinstance(scheme, Weights):
            return fit.refitter(WeightsWithin(fit, scheme, units))
        assert isinstance(scheme, Errors)
        return fit.refitter(WildWithin(fit, scheme, units))

    def units_of(self, rows: Ints) -> Ints:
        """Their places among a jackknife's changes."""
        return np.unique(self.sampling.of_rows[rows]) if self.sampling.clustered else rows
