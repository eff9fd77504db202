"""A job's models, fitted, and the rows that they and its statistics share. All that a replay needs."""

from collections.abc import Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import TYPE_CHECKING, Self

import numpy as np

from bootfit.arrays import Bools, Floats
from bootfit.contract.results import Resample
from bootfit.contract.spec import Spec
from bootfit.errors import FitError
from bootfit.formula import Design, build, condition
from bootfit.formula.effects import EffectGrid, Setting, cell_of
from bootfit.formula.frame import Frame
from bootfit.formula.model import RowSpec, column_for
from bootfit.formula.questions import Questions
from bootfit.formula.recipe import Recipe
from bootfit.formula.shared_rows import SharedRows
from bootfit.formula.staggered import Timing
from bootfit.formula.submission import Reading, model_of_effect
from bootfit.formula.table_scope import column_value
from bootfit.formula.trials import with_units
from bootfit.settings import Limits
from bootfit.stats.capabilities import Capability
from bootfit.stats.job.models import fit_models
from bootfit.stats.job.resampling import choose_resampling
from bootfit.stats.kernels.streams import Words
from bootfit.stats.models.estimator import estimator_for
from bootfit.stats.models.fitting import fit_design
from bootfit.stats.models.glm.responses import separated_rows
from bootfit.stats.models.shared import SharedResampling
from bootfit.stats.models.small_groups import SmallGroups
from bootfit.stats.resampling.scheme import Weights
from bootfit.stats.statistics.coefficients import Coefficients
from bootfit.stats.study import Study
from bootfit.stats.testing.nested import Nested
from bootfit.stats.variance.geometry import Geometry
from bootfit.stats.weighting.learnt import LearntWeights
from bootfit.tables import Table

if TYPE_CHECKING:
    from bootfit.functions.runner import Runner


@dataclass(frozen=True)
class FittedJob:
    spec: Spec
    limits: Limits
    models: Mapping[str, Study]
    questions: Questions
    rows: SharedRows
    resampling: SharedResampling
    grids: Sequence[tuple[str, EffectGrid]]
    """Each effect's model and rows."""
    smaller: Nested | None
    holdout: Bools | None
    table: Table
    """With the computed columns. It keeps its values only if a resample needs them."""
    recipe: Recipe
    row_spec: RowSpec
    groups: Sequence[tuple[Setting, Bools]]
    """Those of `by`, each with its rows."""
    runner: "Runner | None"
    learnt: Mapping[str, LearntWeights]
    """By the name of their column."""

    @classmethod
    def of(cls, spec: Spec, table: Table, limits: Limits) -> Self:
        with ExitStack() as on_failure:
            job = cls._of(spec, table, limits, on_failure)
            on_failure.pop_all()
        return job

    @classmethod
    def _of(cls, spec: Spec, table: Table, limits: Limits, on_failure: ExitStack) -> Self:
        fitted = fit_models(spec, table, limits)
        spec, reading, table, rows = fitted.spec, fitted.reading, fitted.table, fitted.rows
        recipe, questions, designs, fits = reading.recipe, fitted.questions, fitted.designs, fitted.fits
        groups = {name: SmallGroups.of(design, fits[name]) for name, design in designs.items()}
        places = {name: design.places_in(rows.frame) for name, design in designs.items()}
        runner = _runner(spec, table, reading, limits) if spec.functions else None
        if runner:
            on_failure.callback(runner.close)
        needs_copies = bool(
            runner and not spec.scheme and not all("weights" in names for names in runner.parameters.values())
        )
        whole = {name: groups[name] for name in designs if places[name] is None}
        spec, resampling = choose_resampling(fitted, whole, needs_copies, limits)
        models = {}
        for name, model_spec in spec.by_model().items():
            design, offers = designs[name], estimator_for(model_spec).offers
            geometry = Geometry(
                fits[name],
                resampling,
                places[name],
                design.response_name,
                models_spread=Capability.ADDITIVE_ERRORS in offers,
            )
            coefficients = Coefficients(geometry, Capability.SMOOTH in offers, Capability.GEOMETRY in offers)
            models[name] = Study(
                name,
                model_spec,
                limits,
                design,
                coefficients,
                groups[name],
                fitted.timings.get(name, Timing()),
            )
        owners = [model_of_effect(effect, designs) for effect in spec.effects or ()]
        for name in (name for name in owners if designs[name].infinite):
            raise separated_rows(designs[name], "An effect")
        grids = [
            (name, EffectGrid.of(effect, designs[name], table))
            for name, effect in zip(owners, spec.effects or (), strict=True)
        ]
        smaller = _smaller(models[""], rows.frame, table, limits) if spec.compare else None
        holdout = _held_out(spec.holdout, designs[""], table, limits) if spec.holdout else None
        by = (
            []
            if spec.by is None
            else _groups(column_for("by", spec.by, questions.columns).name, table, rows, limits)
        )
        kept = table if recipe.varying else table.only(())
        return cls(
            spec,
            limits,
            models,
            questions,
            rows,
            resampling,
            grids,
            smaller,
            holdout,
            kept,
            recipe,
            reading.rows,
            by,
            runner,
            fitted.learnt,
        )

    @property
    def nbytes(self) -> int:
        models = sum(model.design.nbytes + 4 * model.fit.sample.x.nbytes for model in self.models.values())
        effects = sum(
            grid.rows.nbytes * len(grid.request.settings) * len(grid.design.names) for _, grid in self.grids
        )
        table = sum(column.values.nbytes for column in self.table.columns.values())
        return (
            models
            + effects
            + 2 * table
            + (self.resampling.supplied.multipliers.nbytes if self.resampling.supplied else 0)
            + sum(100 * learnt.frame.rows.nbytes for learnt in self.learnt.values())
            + self.rows.frame.rows.nbytes * 8 * len(self.rows.picked)
            + 16 * 2**20
        )

    def replay(self, stream: Words, learnt: Floats | None) -> Resample:
        """`learnt` are the job's weights in that resample, if they change."""
        frame, scheme = self.rows.frame, self.resampling.scheme
        rows, multipliers = np.arange(len(frame.rows)), np.ones(len(frame.rows))
        if isinstance(scheme, Weights):
            rows, multipliers = scheme.resample(stream)
        weights = np.ones(len(frame.rows)) if frame.weights is None else np.nan_to_num(frame.weights)
        if (lone := self.models.get("")) and lone.design.weights is not None:
            weights[slice(None) if lone.geometry.rows is None else lone.geometry.rows] = lone.design.weights
        if learnt is not None:
            weights = np.nan_to_num(learnt.ravel())
        if frame.copies is not None:
            multipliers, weights = np.round(multipliers * frame.copies[rows]), weights / frame.copies
        responses = {}
        for name, model in self.models.items():
            response = (
                model.design.response if isinstance(scheme, Weights) else model.refitter.draw(stream).response
            )
            responses[name] = model.geometry.on_all_rows(response, np.nan)[rows].tolist()
        return Resample(
            rows=(frame.rows[rows] + 1).tolist(),
            weights=(multipliers * weights[rows]).tolist(),
            response=responses.pop("", []),
            multipliers=multipliers.tolist(),
            responses=responses or None,
        )


def _runner(spec: Spec, table: Table, reading: Reading, limits: Limits) -> "Runner":
    # Here, so that only a job with a function pays for importing pandas.
    from bootfit.functions.frames import frame_of
    from bootfit.functions.runner import Runner

    roles, added = (
        reading.rows.roles,
        [name for name in spec.columns or () if name not in reading.recipe.varying],
    )
    groups = {names[-1] for role in ("cluster", "panel") if (names := roles.get(role))}
    shown = replace(
        table,
        columns={
            name: column
            for name, column in table.columns.items()
            if name in added or name not in reading.recipe.steps
        },
    )
    return Runner(spec.functions, limits.functions, partial(frame_of, shown, added), sorted(groups))


def _groups(name: str, table: Table, rows: SharedRows, limits: Limits) -> list[tuple[Setting, Bools]]:
    value = column_value(name, table).take(rows.frame.rows)
    levels = np.unique(value.data[~value.gaps() & rows.eligible])
    limits.enforce("max_questions", len(levels), f"by has {len(levels):,} groups.")
    cells = len(levels) * len(value.data) * max(len(rows.picked), 1)
    limits.enforce(
        "max_design_cells", cells, f"The statistics of {len(levels):,} groups have {cells:,} cells."
    )
    if not len(levels):
        raise FitError(f"by has no group: {name} is missing in every row that is used.")
    return [({name: cell_of(level, value)}, value.data == level) for level in levels]


def _smaller(model: Study, frame: Frame, table: Table, limits: Limits) -> Nested:
    spec = model.spec.model_copy(update={"formula": model.spec.compare})
    if model.design.infinite:
        raise separated_rows(model.design, "compare")
    design = build(spec, table, limits, like=model.design)
    if len(design.rows) < len(model.design.rows):
        design = with_units(spec.model_copy(update={"units": "trials"}), design, False, limits)
    design = design.numbered_as(frame)
    return Nested.within(model.fit, design, fit_design(spec, design))


def _held_out(text: str, design: Design, table: Table, limits: Limits) -> Bools:
    holdout = condition(text, table, limits)[design.rows]
    if holdout.all() or not holdout.any():
        cause = f"{'Every' if holdout.any() else 'No'} row that is used meets the holdout condition."
        raise FitError(cause, hint="It must leave some rows to fit, and some to score.")
    return holdout
