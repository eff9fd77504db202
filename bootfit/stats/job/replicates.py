"""The stage that every job has: its quantities on each resample and, if wanted, their t statistics."""

from collections.abc import Sequence

import numpy as np

from bootfit.arrays import Arrays, Floats
from bootfit.stats.estimands.resamples import Resamples
from bootfit.stats.intervals.planning import IntervalPlan
from bootfit.stats.kernels.streams import Words, stream_key
from bootfit.stats.listing import Listing
from bootfit.stats.models.dithered import Dithered
from bootfit.stats.models.fit import ORTHOGONAL
from bootfit.stats.models.refitter import Refits
from bootfit.stats.models.restriction import wald_statistics
from bootfit.stats.models.together import RefitGroup, Wanted
from bootfit.stats.names import DITHERED, PIVOTS, REPLICATES, SECTION_ARRAYS, TANGENT_PIVOTS, WALD
from bootfit.stats.resampling.work import Work, one_a_replicate
from bootfit.stats.study import Study
from bootfit.stats.testing.hypotheses import PlannedTest, indices_of


def replicates_work(intervals: IntervalPlan, tests: Sequence[PlannedTest]) -> Work:
    listing = intervals.listing
    studentized = [study for study in listing.studies.values() if intervals.needs_pivots(study)]
    parts = {
        Wanted(study.refitter, study.part.rows, study.quantities.linear, study in studentized): study.part
        for study in listing.studies.values()
    }
    for part in listing.halves:
        parts[Wanted(part.refitter, part.rows, part.fit.targets(np.eye(len(part.fit.coefficients))))] = part
    groups = RefitGroup.all_of(parts)
    tied = {part: Dithered(each.refitter, each.targets) for each, part in parts.items() if part.fit.is_tied}

    def compute(_first: int, streams: Words) -> Arrays:
        refits = {
            parts[member]: each
            for group in groups
            for member, each in zip(group.members, group.refit(streams), strict=True)
        }
        arrays = _values(listing, Resamples(streams, refits))
        if tied:
            dithered = Resamples(streams, refits | {part: each.refit(streams) for part, each in tied.items()})
            arrays |= {DITHERED + name: each for name, each in _values(listing, dithered).items()}
        for study in studentized:
            joint = [
                each
                for each in tests
                if each.column is not None and listing.study_of(*each.hypothesis.quantities) is study
            ]
            arrays |= {
                study.own(name): each for name, each in _pivots(study, joint, refits[study.part]).items()
            }
        return arrays

    width = sum(map(len, listing.arrays.values())) + len(listing.sections["predictions"])
    width *= 2 if tied else 1
    for study in studentized:
        width += len(study.estimands) * (2 if study.quantities.functions else 1)
        if study.sampling.clustered:
            cells = study.sampling.count * study.fit.rank**2
            study.limits.enforce("max_design_cells", cells, f"Studentizing by cluster needs {cells:,} cells.")
    block = min(
        (each.block for each in groups),
        default=listing.resampling.fit.refitter(listing.resampling.scheme).block,
    )
    cost, key = (
        listing.cost + sum(each.cost for each in groups) + sum(each.tied.cost for each in tied.values()),
        stream_key(listing.spec.seed or 0, REPLICATES),
    )
    return Work(REPLICATES, key, compute, one_a_replicate, block, max(cost, 1), width)


def _values(listing: Listing, resamples: Resamples) -> Arrays:
    def stacked(columns: list[Floats]) -> Floats:
        return np.ascontiguousarray(np.reshape(columns, (len(columns), len(resamples.streams))).T)

    arrays = {
        name: stacked([each.replicates(resamples) for each in quantities])
        for name, quantities in listing.arrays.items()
    }
    means = [
        study.estimator.link.mean(study.estimands[index].replicates(resamples))
        for study in listing.studies.values()
        for index in study.quantities.predictions
    ]
    return arrays | {SECTION_ARRAYS["predictions"]: stacked(means)} if means else arrays


def _pivots(study: Study, joint: Sequence[PlannedTest], refits: Refits) -> Arrays:
    linear, covariances = refits.values, refits.covariances
    assert covariances is not None
    quantities, rounding = study.quantities, ORTHOGONAL * study.scheme_errors

    def cleaned(values: Floats, errors: Floats) -> tuple[Floats, Floats]:
        gaps = values - quantities.estimates
        return np.where(np.abs(gaps) < rounding, 0, gaps), np.where(errors < 10 * rounding, 0, errors)

    gaps, errors = cleaned(quantities.values(linear), quantities.errors(linear, covariances))
    arrays = {PIVOTS: gaps / errors}
    if quantities.functions:
        arrays[TANGENT_PIVOTS] = np.divide(*cleaned(linear, quantities.tangent_errors(covariances)))
    wald = np.empty((len(linear), len(joint)))
    for column, each in zip(wald.T, joint, strict=True):
        assert each.null
        rows, directions = indices_of(each.hypothesis), each.null.directions
        rotated = np.linalg.solve(quantities.loadings[rows] @ directions.T, gaps[:, rows].T).T
        column[:] = wald_statistics(np.asarray(rotated, float), directions @ covariances @ directions.T)
    return arrays | {WALD: wald}
