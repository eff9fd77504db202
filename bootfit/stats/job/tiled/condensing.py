"""A job on a few rows for each bucket, which have the sums and products of all the bucket's own.

Under any weights on the buckets, a linear model's estimate, a sum or a mean is then the whole table's.
"""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, field, replace
from functools import partial

import numpy as np

from bootfit import formula
from bootfit.arrays import Floats, Ints
from bootfit.contract.results import Note, Resample
from bootfit.contract.spec import Spec
from bootfit.errors import naming_model
from bootfit.formula import Design
from bootfit.formula.frame import Frame
from bootfit.formula.rows import Losses
from bootfit.formula.shared_rows import SharedRows
from bootfit.formula.staggered import Timing
from bootfit.settings import Limits
from bootfit.stats.job.columns import with_recipe
from bootfit.stats.job.fitting import FittedJob
from bootfit.stats.job.tiled.cells import Cells
from bootfit.stats.job.tiled.census import Census, Dealer
from bootfit.stats.job.tiled.moments import StandIns
from bootfit.stats.job.tiled.tile import Tile, read_tiles
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.fitting import fit_design, fit_frame
from bootfit.stats.models.sample import TrueRows
from bootfit.stats.models.shared import SharedResampling
from bootfit.stats.resampling.buckets import Buckets
from bootfit.stats.statistics.coefficients import Coefficients
from bootfit.stats.study import Study
from bootfit.tables import Parts, Table

_COUNTING_NOTES = ("rows_dropped", "zero_weights", "rows_skipped", "level_dropped")


@dataclass(frozen=True, eq=False, kw_only=True)
class CondensedDesign(Design):
    """Its `variables` are the excerpt's, and tell only of their kinds and levels."""

    x: Floats = field(repr=False)

    def matrix(self) -> Floats:
        return self.x


@dataclass(frozen=True)
class TiledJob(FittedJob):
    tiles: Callable[[], Iterator[Tile]]
    dealer: Dealer
    buckets: Ints
    """Those that are not empty, which are the units that are drawn."""

    def replay(self, stream: Words, learnt: Floats | None) -> Resample:
        scheme, count = self.resampling.scheme, self.rows.frame.observations
        assert isinstance(scheme, Buckets)
        self.limits.enforce_held(count, f"A resample of this job would list most of its {count:,} rows.")
        drawn, by_bucket = np.hstack(list(scheme.tiles(stream.copy())))[0], np.zeros(self.dealer.count)
        by_bucket[self.buckets] = drawn * (scheme.members.sum() / (drawn @ scheme.members))
        pieces = [list(self._drawn_from(tile, by_bucket)) for tile in self.tiles()]
        rows, multipliers, weights, *values = (
            np.concatenate(column).tolist() for column in zip(*pieces, strict=True)
        )
        responses = dict(zip(self.models, values, strict=True))
        lone = responses.pop("", [])
        return Resample(
            rows=rows, weights=weights, response=lone, multipliers=multipliers, responses=responses or None
        )

    def _drawn_from(self, tile: Tile, by_bucket: Floats) -> Iterator[Floats | Ints]:
        """The rows' numbers, their multipliers, their weights, and then each model's response."""
        multipliers = by_bucket[self.dealer.buckets(tile.keys())] * tile.used
        rows = np.flatnonzero(multipliers)
        yield from (tile.numbers[rows] + 1, multipliers[rows])
        yield multipliers[rows] * np.nan_to_num(tile.weights(self.row_spec, rows))
        for name, model in tile.models.items():
            response = np.full(len(multipliers), np.nan)
            response[model.kept] = model.response(self.models[name].design)
            yield response[rows]


def fit_by_tiles(spec: Spec, source: Table | Parts, limits: Limits) -> TiledJob:
    reading = formula.check(spec, source.profile, limits)
    tiles = partial(read_tiles, spec, reading, source, limits)
    census = Census(spec, reading, source.profile, limits)
    for tile in tiles():
        census.add(tile)
    table, numbers = census.excerpt()
    excerpt = FittedJob.of(spec.model_copy(update={"scheme": "pairs"}), table, limits)
    cells = Cells(excerpt, with_recipe(spec, reading.recipe, table, limits, np.zeros(0, bool))[0], census)
    members = census.clusters_by_bucket(cells.dealer) if spec.cluster else None
    for tile in tiles():
        cells.add(tile)
    frame, buckets = cells.frame(census.dropped), np.unique(cells.filled // cells.groups)
    members = cells.counts.reshape(-1, cells.groups).sum(axis=1) if members is None else members
    lead = fit_frame(spec, frame)
    resampling = SharedResampling(lead, lead, Buckets(lead, members[buckets], bool(spec.cluster)))
    models = {}
    for name, seen in excerpt.models.items():
        with naming_model(name):
            design = _design(seen.design, frame, cells.stand_ins(name), census.losses[name])
            models[name] = _study(seen, numbers, design, cells, frame, resampling)
    group = np.repeat(cells.filled % cells.groups, cells.size)
    picked = {text: cells.picked(text) for text in excerpt.rows.picked}
    notes = (*census.notes_of_statistics(), *_uncounted(excerpt.rows.notes))
    rows = SharedRows(
        frame, picked, dict.fromkeys(picked, np.empty(0, int)), notes, group <= len(excerpt.groups)
    )
    groups = [(setting, group == number) for number, (setting, _) in enumerate(excerpt.groups)]
    job = replace(excerpt, spec=spec, models=models, rows=rows, resampling=resampling, groups=groups)
    return TiledJob(**vars(job), tiles=tiles, dealer=cells.dealer, buckets=buckets)


def _design(like: Design, frame: Frame, found: StandIns, losses: Losses) -> CondensedDesign:
    rows = replace(
        frame.take(found.places), dropped=losses.dropped, weights=found.weights, copies=found.copies
    )
    notes = (*losses.notes(), *_uncounted(like.notes))
    fields = {**vars(like), **vars(rows)}
    fields.update(response=found.columns[:, -1].copy(), offset=None, notes=notes)
    return CondensedDesign(**fields, x=found.columns[:, 1 - like.intercept : -1].copy())


def _study(
    seen: Study, numbers: Ints, design: Design, cells: Cells, frame: Frame, resampling: SharedResampling
) -> Study:
    spec = seen.spec.model_copy(update={"scheme": "buckets"})
    fit, moments = fit_design(spec, design), cells.models[seen.name]
    true_rows = TrueRows(moments.log_weights, cells.distinct.get(seen.name))
    fit = replace(fit, sample=replace(fit.sample, true_rows=true_rows))
    geometry = replace(
        seen.geometry,
        fit=fit,
        resampling=resampling,
        rows=design.places_in(frame),
        column=moments.true_values,
    )
    excerpt = _with_estimates(seen, fit.coefficients, numbers)
    groups = seen.small_groups if spec.cluster else None
    return Study(
        seen.name, spec, seen.limits, design, Coefficients(geometry, smooth=True), groups, Timing(), excerpt
    )


def _with_estimates(seen: Study, coefficients: Floats, numbers: Ints) -> Study:
    fit = seen.fit
    residuals = fit.residuals + fit.sample.x @ (fit.coefficients - coefficients) * fit.root_weights
    fit = replace(fit, coefficients=coefficients, columns=np.vstack([fit.columns[:-1], residuals]))
    design = replace(seen.design, rows=numbers[seen.design.rows])
    return replace(
        seen, design=design, coefficients=Coefficients(replace(seen.geometry, fit=fit), smooth=True)
    )


def _uncounted(notes: tuple[Note, ...]) -> Iterator[Note]:
    """Those of the excerpt's that hold for the whole table."""
    return (note for note in notes if note.code not in _COUNTING_NOTES)
