"""The stage that every job has: its quantities on each resample and, if wanted, their t statistics."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from bootfit.arrays import Arrays, Floats
from bootfit.stats.intervals.planning import IntervalPlan
from bootfit.stats.kernels.streams import Words, stream_key
from bootfit.stats.listing import Listing
from bootfit.stats.models.dithered import Dithered
from bootfit.stats.models.fit import ORTHOGONAL
from bootfit.stats.models.refitter import Refits
from bootfit.stats.models.restriction import wald_statistics
from bootfit.stats.models.together import RefitGroup, RefitRequest
from bootfit.stats.names import (
    DITHERED,
    FAILURES,
    JACKKNIFE,
    PIVOTS,
    REPLICATES,
    SECTION_ARRAYS,
    TANGENT_PIVOTS,
    UNCONVERGED,
    WALD,
)
from bootfit.stats.quantities.quantity import Quantity
from bootfit.stats.resampling.work import Work, one_a_replicate
from bootfit.stats.statistics.statistic import SUPPLIED_BLOCK, Block
from bootfit.stats.study import Study
from bootfit.stats.testing.hypotheses import PlannedTest, indices_of


def replicates_work(intervals: IntervalPlan, tests: Sequence[PlannedTest]) -> Work:
    listing, resampling = intervals.listing, intervals.listing.resampling
    studentized = {
        study.coefficients: study for study in listing.studies.values() if intervals.needs_pivots(study)
    }
    models = {
        RefitRequest(model.refitter(), model.geometry.rows, model.targets, model in studentized): model
        for model in listing.refitted
    }
    groups = RefitGroup.all_of(models)
    tied = {model: Dithered(model.refitter(), model.targets) for model in listing.refitted if model.is_tied}
    functions = {
        study: [quantity for quantity in listing.of_model(study) if not quantity.is_input]
        for study in studentized.values()
    }

    def compute(first: int, seeded: Words) -> Arrays:
        streams = resampling.scheme.streams(first, seeded)
        refits = {
            models[member].refits: found
            for group in groups
            for member, found in zip(group.members, group.refit(streams), strict=True)
        }
        plain = Block(resampling, streams, {**refits})
        arrays = _values(listing, plain)
        fits = (*refits.values(), *map(plain.once, listing.iterated))
        if failed := [found.unconverged for found in fits if found.unconverged is not None]:
            arrays[UNCONVERGED] = np.any(failed, axis=0)[:, None].astype(float)
        if listing.functions:
            arrays[FAILURES] = np.column_stack([function.failures(plain) for function in listing.functions])
        if tied:
            spread_out = {model.refits: dithered.refit(streams) for model, dithered in tied.items()}
            block = Block(resampling, streams, {**refits, **spread_out} | _calls(listing, plain))
            arrays |= {DITHERED + name: values for name, values in _values(listing, block).items()}
        for model, study in studentized.items():
            joint = [
                test
                for test in tests
                if test.column is not None and listing.study_of(*test.hypothesis.quantities) is study
            ]
            pivots = _pivots(study, functions[study], joint, refits[model.refits])
            arrays |= {study.qualified(name): values for name, values in pivots.items()}
        return arrays

    width = sum(map(len, listing.arrays.values())) + len(listing.sections["predictions"])
    width += len(listing.functions)
    width *= 2 if tied else 1
    for model, study in studentized.items():
        width += len(model.estimates) * (2 if functions[study] else 1)
        if study.sampling.clustered:
            cells = study.sampling.count * study.fit.rank**2
            study.limits.enforce("max_design_cells", cells, f"Studentizing by cluster needs {cells:,} cells.")
    size = (
        min((group.block for group in groups), default=0) or resampling.refitter(resampling.fit, None).block
    )
    size = min(size, *(statistic.largest_block for statistic in listing.statistics))
    size = min(size, SUPPLIED_BLOCK) if resampling.supplied else size
    cost = listing.cost + sum(group.cost for group in groups) + sum(model.refitter().cost for model in tied)
    key = stream_key(listing.spec.seed or 0, REPLICATES)
    return Work(REPLICATES, key, compute, one_a_replicate, size, max(cost, 1), width)


def _calls(listing: Listing, block: Block) -> dict[Any, Any]:
    return {function.calls: block.once(function.calls) for function in listing.functions}


def jackknife_work(listing: Listing) -> Work:
    """A function may be slow, so the workers share its jackknife too."""
    resampling, numbers = listing.resampling.jackknife, listing.resampling.groups.numbers

    def compute(first: int, streams: Words) -> Arrays:
        block = Block(resampling, numbers[first : first + len(streams)])
        return {str(place): function.replicates(block) for place, function in enumerate(listing.functions)}

    width = sum(len(function.estimates) for function in listing.functions)
    cost = sum(function.cost for function in listing.functions)
    return Work(JACKKNIFE, stream_key(0, JACKKNIFE), compute, lambda _: len(numbers), 8, cost, width)


def _values(listing: Listing, block: Block) -> Arrays:
    def stacked(columns: list[Floats]) -> Floats:
        return np.ascontiguousarray(np.reshape(columns, (len(columns), len(block.streams))).T)

    arrays = {
        name: stacked([quantity.replicates(block) for quantity in quantities])
        for name, quantities in listing.arrays.items()
    }
    means = [
        quantity.target.coefficients.fit.link.mean(values) if quantity.target else values
        for quantity in listing.sections["predictions"]
        for values in [quantity.replicates(block)]
    ]
    return arrays | {SECTION_ARRAYS["predictions"]: stacked(means)} if means else arrays


def _pivots(
    study: Study, functions: Sequence[Quantity], joint: Sequence[PlannedTest], refits: Refits
) -> Arrays:
    """Each target's t statistic. A function's standard error is by the delta method, in its own replicate."""
    targets, covariances, rounding = (
        study.coefficients.targets,
        refits.covariances,
        ORTHOGONAL * study.scheme_errors,
    )
    assert covariances is not None

    def divided(gaps: Floats, variances: Floats) -> Floats:
        errors = np.sqrt(np.maximum(variances, 0))
        return np.asarray(
            np.where(np.abs(gaps) < rounding, 0, gaps) / np.where(errors < 10 * rounding, 0, errors)
        )

    gaps = refits.values - targets.estimates
    variances = np.einsum("btr,tr->bt", targets.loadings @ covariances, targets.loadings)
    arrays = {TANGENT_PIVOTS: divided(gaps, variances)} if functions else {}
    for function in functions:
        columns = [source.index for source in function.inputs]
        slopes = function.gradients(refits.values[:, columns]) @ targets.loadings[columns]
        gaps[:, function.index] = function.from_targets(refits.values) - function.estimate
        variances[:, function.index] = np.einsum("br,brs,bs->b", slopes, covariances, slopes)
    wald = np.empty((len(gaps), len(joint)))
    for column, test in zip(wald.T, joint, strict=True):
        assert test.null
        rows, directions = indices_of(test.hypothesis), test.null.directions
        rotated = np.linalg.solve(targets.loadings[rows] @ directions.T, gaps[:, rows].T).T
        column[:] = wald_statistics(np.asarray(rotated, float), directions @ covariances @ directions.T)
    return arrays | {PIVOTS: divided(gaps, variances), WALD: wald}
