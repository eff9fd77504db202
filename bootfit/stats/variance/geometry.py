"""A fit as a weighted least-squares regression on the job's rows, which gives the jackknife in closed form.

A quantity depends on a fit through a vector: its loadings on the coordinates of the fit's Q.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints, renumbered
from bootfit.formula.statistics import Picked
from bootfit.stats.cached import cached
from bootfit.stats.models.fit import ORTHOGONAL, Fit
from bootfit.stats.models.least_squares.fit import fit_linear
from bootfit.stats.models.links import IDENTITY
from bootfit.stats.models.sample import Sample
from bootfit.stats.models.shared import SharedResampling
from bootfit.stats.resampling.strata import Strata
from bootfit.stats.resampling.variance import Traces, Variance
from bootfit.stats.variance.groups import Groups
from bootfit.stats.variance.heteroskedasticity import Spread
from bootfit.stats.variance.leave_one_out import LeaveOneOut
from bootfit.stats.variance.long_run import cosine_traces
from bootfit.stats.variance.sparse_clusters import SparseClusters
from bootfit.stats.variance.traces import jackknife_traces, leave_out_units

_CLEARLY_UNEVEN = 9.0


@dataclass(frozen=True, eq=False)
class Geometry:
    fit: Fit
    resampling: SharedResampling
    rows: Ints | None
    """Its rows among the job's. None if it has them all."""
    response: str
    column: Floats | None = None
    """The response on more rows than the fit's, which tell its range better."""
    models_spread: bool = False
    """Whether its residuals may show how the errors' spread changes with the terms, as least squares' do."""

    @classmethod
    def of_mean(cls, resampling: SharedResampling, picked: Picked, name: str, weights: Floats | None) -> Self:
        """A mean is a regression on a constant. `weights` are on all of the job's rows."""
        whole, rows, column = resampling.fit.sample, np.flatnonzero(picked.rows), picked.columns[0]
        strata, sizes = whole.strata, whole.stratum_sizes
        if strata is not None and sizes is not None:
            used, strata = np.unique(strata[rows], return_inverse=True)
            sizes = sizes[used]
        copies = picked.pooled.copies if picked.pooled else resampling.copies
        sample = Sample(
            np.ones((len(rows), 1)),
            column[rows],
            weights=None if weights is None else weights[rows],
            cluster=None if whole.cluster is None else renumbered(whole.cluster[rows]),
            strata=strata,
            stratum_sizes=sizes,
            ways=tuple(codes[rows] for codes in whole.ways),
            copies=None if copies is None else copies[rows],
        )
        return cls(
            fit_linear(sample),
            resampling,
            None if len(rows) == len(column) else rows,
            name,
            picked.true_values,
        )

    @cached
    def groups(self) -> Groups | None:
        column = self.fit.sample.y if self.column is None else self.column[np.isfinite(self.column)]
        return Groups.of(self.fit, column)

    @property
    def errors(self) -> tuple[str, object]:
        """Two fits with the same value here have errors that are alike."""
        return self.response, IDENTITY if self.groups else self.fit.link

    @cached
    def groupings(self) -> list[Self]:
        groupings = zip(self.fit.groupings, self.resampling.groupings, strict=True)
        return [replace(self, fit=fit, resampling=resampling) for fit, resampling in groupings]

    @cached
    def leave_one_out(self) -> LeaveOneOut | SparseClusters:
        return leave_out_units(self.fit)

    @cached
    def clear_spread(self) -> Spread:
        """Even, unless the residuals clearly say otherwise."""
        return Spread.of(self.fit, _CLEARLY_UNEVEN)

    @cached
    def period(self) -> Floats:
        """The term or absorbed factor that varies most within clusters, less its cluster's first value."""
        sample, clusters = self.fit.sample, self.fit.sampling.of_rows
        firsts = np.unique(clusters, return_index=True)[1][clusters]
        changes = (column - column[firsts] for column in [*sample.x.T, *sample.absorbed])
        return np.asarray(max(changes, key=np.count_nonzero), float)

    def on_all_rows(self, values: Floats, fill: float = 0.0) -> Floats:
        """From a value for each of its rows to one for each of the job's."""
        if self.rows is None:
            return values
        whole = np.full(len(self.resampling.fit.residuals), fill)
        whole[self.rows] = values
        return whole

    def evened(self, vector: Floats) -> Floats:
        """For its traces. Means of groups are treated alike, whichever model they came from."""
        return self.groups.evened(vector) if self.fit.link is not IDENTITY and self.groups else vector

    def response_pulls(self, vector: Floats) -> Floats:
        """The derivative in each row's response."""
        fit = self.fit
        return fit.along(vector) * fit.root_weights / fit.link.slope(fit.linear_predictor)

    def changes(self, vector: Floats) -> Floats:
        """As each of the job's units is left out. In a series, the rows' first-order changes."""
        if self.groupings:
            return np.concatenate([way.changes(vector) for way in self.groupings])
        if self.resampling.sampling.is_series:
            return self.on_all_rows(-self.fit.along(vector) * self.fit.residuals)
        return self._on_all_units(self.leave_one_out.changes(vector))

    def variances(self, vectors: Floats) -> list[Variance]:
        """Found together, as they share most of their work."""
        sampling, traces = self.resampling.sampling, self.traces(np.array([*map(self.evened, vectors)]))
        return [
            sampling.variance(self.changes(vector), trace)
            for vector, trace in zip(vectors, traces, strict=False)
        ]

    def traces(self, vectors: Floats) -> Iterator[list[Traces]]:
        """For each vector, by each one-way design."""
        if self.groupings:
            by_way = zip(*(way.traces(vectors) for way in self.groupings), strict=True)
            yield from ([traces for (traces,) in ways] for ways in by_way)
        elif self.resampling.sampling.is_series:
            yield from ([_series_traces({self: vector})] for vector in vectors)
        else:
            lengths = np.linalg.norm(vectors, axis=1)
            found = jackknife_traces(self.fit, self.leave_one_out, vectors / lengths[:, None], self._strata)
            yield from (
                [self._placed(traces, length**2)] for traces, length in zip(found, lengths, strict=True)
            )

    def need_one_unit(self, vectors: Floats, cosine: float = ORTHOGONAL) -> Bools:
        """Which vectors some single row or cluster is needed to identify."""
        found = [
            way._leave_one_drawn_out.rests_on_one(vectors, cosine) for way in self.groupings[:2] or [self]
        ]
        return np.asarray(np.any(found, axis=0))

    @cached
    def _leave_one_drawn_out(self) -> LeaveOneOut | SparseClusters:
        if not self.resampling.draws_groups:
            return self.leave_one_out
        return leave_out_units(self.resampling.with_drawn_units(self.fit, self.rows))

    @cached
    def _units(self) -> Ints | None:
        """Their places among the job's."""
        return None if self.rows is None else self.resampling.units_of(self.rows)

    @cached
    def _strata(self) -> Strata | None:
        """The job's, for its own units."""
        strata = self.resampling.sampling.strata
        return (
            replace(strata, codes=strata.codes[self._units]) if strata and self.rows is not None else strata
        )

    def _on_all_units(self, values: Floats) -> Floats:
        if self._units is None:
            return values
        whole = np.zeros(self.resampling.sampling.count)
        whole[self._units] = values
        return whole

    def _placed(self, traces: Traces, variance: float) -> Traces:
        """From a direction's on its own units to a vector's on the job's."""
        overlaps = None
        if self._strata and traces.overlaps is not None:
            overlaps = np.pad(traces.overlaps, (0, len(self._strata.sizes) - len(traces.overlaps))) * variance
        diagonal = self._on_all_units(traces.diagonal) * variance
        return Traces(diagonal, traces.off_diagonal * variance**2, variance, overlaps)


Vectors = Mapping[Geometry, Floats]
"""A quantity's loadings on each fit that it depends on."""


def changes_of(vectors: Vectors) -> Floats | float:
    return sum((geometry.changes(vector) for geometry, vector in vectors.items()), 0.0)


def are_one_regression(vectors: Vectors) -> bool:
    """Whether the fits are to one response on separate rows, so one regression could make them all."""
    if len(vectors) == 1:
        return True
    if len({geometry.errors for geometry in vectors}) != 1:
        return False
    uses = sum(geometry.on_all_rows(np.ones(len(geometry.fit.residuals))) for geometry in vectors)
    return bool(np.max(uses) <= 1)


def variance_of(vectors: Vectors) -> Variance:
    """For fits that `are_one_regression`."""
    sampling = next(iter(vectors)).resampling.sampling
    evened = {geometry: geometry.evened(vector) for geometry, vector in vectors.items()}
    if sampling.is_series:
        traces = [_series_traces(evened)]
    else:
        by_fit = [next(geometry.traces(vector[None])) for geometry, vector in evened.items()]
        traces = [Traces.of_sum(parts) for parts in zip(*by_fit, strict=True)]
    return sampling.variance(np.asarray(changes_of(vectors)), traces)


def _series_traces(vectors: Vectors) -> Traces:
    pulls = np.sum(
        [geometry.on_all_rows(geometry.fit.along(vector)) for geometry, vector in vectors.items()], 0
    )
    basis = np.array([geometry.on_all_rows(column) for geometry in vectors for column in geometry.fit.q.T])
    spread = np.ones(len(pulls))
    geometry = next(iter(vectors))
    if len(vectors) == 1 and geometry.models_spread and not geometry.groups:
        # Half way to even: a log-linear spread overstates the extreme rows, which decide the traces.
        spread = geometry.on_all_rows(np.sqrt(geometry.clear_spread.at(geometry.fit.sample.x)), 1.0)
    return cosine_traces(pulls, basis, spread)
