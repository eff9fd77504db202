"""The columns that change from one resample to the next, and the models and statistics that read them."""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from functools import partial
from typing import TypeVar

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.errors import BootfitError, FitError
from bootfit.formula import statistics
from bootfit.formula.columns import Columns
from bootfit.formula.evaluate import evaluate
from bootfit.formula.frame import Frame
from bootfit.formula.new_rows import Cell
from bootfit.formula.predictor import ModelRows
from bootfit.formula.recipe import Prediction
from bootfit.formula.reweighting import Reweighting
from bootfit.formula.scope import Scope
from bootfit.formula.table_scope import column_value, table_scope
from bootfit.formula.tree import Node
from bootfit.formula.values import Value
from bootfit.stats.job.fitting import FittedJob
from bootfit.stats.models.estimator import FewerRows
from bootfit.stats.models.many_samples import refit_together
from bootfit.stats.models.sample import Sample
from bootfit.stats.statistics.coefficients import Coefficients
from bootfit.stats.statistics.measured import Measured
from bootfit.stats.statistics.measures import MEASURES, Weighted, ranks
from bootfit.stats.statistics.parameters import Extras, extras_of
from bootfit.stats.statistics.predictions import Predictions
from bootfit.stats.statistics.reweighted import ReweightedCoefficients
from bootfit.stats.statistics.statistic import Block, Statistic, block_for
from bootfit.stats.study import Study
from bootfit.stats.weighting.learnt import LearntWeights

_LOST, _COLUMNS_AT_ONCE = 1e-10, 8
Shared = TypeVar("Shared", bound=Statistic)


class Recomputed:
    """Each column is computed once for a block, as replicates by the job's rows."""

    def __init__(self, job: FittedJob) -> None:
        self.job, self.recipe, self.frame = job, job.recipe, job.rows.frame
        self.columns, self._values = Columns(job.table.profile), dict[str, Value]()
        self._steps: dict[str, Callable[[Block], Floats]] = {}
        varying = [study for study in job.models.values() if self.recipe.varying & study.design.model.needs]
        rebuilt = [study for study in varying if self.recipe.varying & self._within(study.design.model.trees)]
        count, width = len(self.frame.rows), max((len(study.design.names) for study in rebuilt), default=1)
        self.largest_block = block_for(count * max(width // _COLUMNS_AT_ONCE, 1))
        if job.learnt and not rebuilt:
            self.largest_block *= 2  # A refit's products are shared by its block.
        self._kin: list[Statistic] = []
        self.reweighted = {
            study.name: self.reweighted_coefficients(study, study.coefficients, slice(None))
            for study in varying
            if study not in rebuilt
        }
        """The models whose weights alone change."""
        self.models: dict[str, ReweightedCoefficients | RefittedModel] = {
            study.name: self.shared(self.reweighted.get(study.name) or RefittedModel(self, study))
            for study in varying
        }
        """All that read such a column."""
        for name in (name for name in self.recipe.steps if name in self.recipe.varying):
            step = self.recipe.steps[name]
            if isinstance(step, Prediction):
                self._steps[name] = self._prediction(step)
            elif isinstance(step, Reweighting):
                self._steps[name] = self._learnt(job.learnt[name], step)
            elif isinstance(step, statistics.Statistic):
                self._steps[name] = partial(self._summarised, name, step, self._known(name, step))
            else:
                self._steps[name] = partial(self._evaluated, step)
        for rows in (job.row_spec, *(study.design.model for study in job.models.values())):
            self._refuse_zero_weights(rows.roles.get("weights", ()))

    @property
    def cost(self) -> float:
        return sum(learnt.cost for learnt in self.job.learnt.values())

    def shared(self, statistic: Shared) -> Shared:
        """Mark a statistic as one that reads these columns."""
        statistic.largest_block, statistic.kin = min(statistic.largest_block, self.largest_block), self._kin
        self._kin.append(statistic)
        return statistic

    def of_model(self, study: Study, statistic: Shared) -> Shared:
        """Mark a statistic as one that reads a model's refits."""
        if study.name in self.models:
            return self.shared(statistic)
        if isinstance(kin := study.coefficients.kin, list):
            statistic.kin = kin
            kin.append(statistic)
        return statistic

    def extras(self, study: Study) -> Extras:
        model = self.models.get(study.name, study.coefficients)
        compute = model.extras if isinstance(model, RefittedModel) else partial(extras_of, model)
        return self.of_model(study, Extras(study.coefficients, compute))

    def multipliers(self, names: Iterable[str], places: Ints, block: Block) -> Floats:
        """What a resample multiplies some rows' weights in the data by. `names` has their column, if any."""
        drawn = block.weights(places)
        for name, weights in self.changed(block, names, self._or_all(places)).items():
            drawn *= weights
            drawn /= self._value(name).data[self._or_all(places)]
            if name not in self.job.learnt:
                drawn[block.weights(places) == 0] = 0
                drawn[weights < 0] = np.nan
        return drawn

    def reweighted_coefficients(
        self, study: Study, plain: Coefficients, rows: Ints | slice
    ) -> ReweightedCoefficients:
        """`plain` is a fit on those of the model's `rows`, with its weights."""
        names, places = study.design.model.roles["weights"], self.places(study.design)[rows]
        found = ReweightedCoefficients(plain, partial(self.multipliers, names, places))
        found.smooth &= self.are_smooth(names)
        return found

    def places(self, part: Frame) -> Ints:
        """Where its rows are among the job's."""
        places = part.places_in(self.frame)
        return np.arange(len(part.rows)) if places is None else places

    def changes(self, statistic: statistics.Statistic) -> bool:
        return bool(self.recipe.varying & {*self._within(statistic.trees), *self._weights})

    def are_smooth(self, names: Iterable[str]) -> bool:
        for step in self.recipe.behind(names):
            if isinstance(step, Prediction) and not self.job.models[step.model].coefficients.smooth:
                return False
            if (
                isinstance(step, statistics.Statistic)
                and step.measure in MEASURES
                and not MEASURES[step.measure].smooth
            ):
                return False
        return True

    def keeps_range(self, statistic: statistics.Statistic, values: Floats) -> bool:
        """Whether its column stays within the bounds of those `values`, as a model's predictions need not."""
        predicts = any(
            isinstance(step, Prediction) for step in self.recipe.behind(self._within(statistic.arguments))
        )
        return bool(np.isin(values, (0, 1)).all() or (np.ptp(values) and not predicts))

    def statistic(self, text: str, statistic: statistics.Statistic, within: Bools) -> Statistic:
        picked, resampled = self.job.rows.picked[text], None
        if self.recipe.varying & self._within(statistic.trees):
            resampled = partial(self._resampled, statistic, self._known(text, statistic) & within, True)
        found = Measured(
            self.job.resampling,
            MEASURES[statistic.measure],
            replace(picked, rows=picked.rows & within),
            self.frame.weights,
            statistic.at,
            resampled,
            self._drawn_weights,
        )
        found.smooth &= self.are_smooth({*self._within(statistic.trees), *self._weights})
        return self.shared(found)

    def changed(self, block: Block, names: Iterable[str], rows: Ints | slice) -> dict[str, Floats]:
        """Those of the columns that change, on some of the job's rows."""
        shape = len(block.streams), len(self.frame.rows)
        varying = self.recipe.varying.intersection(names)
        return {name: np.broadcast_to(block.once(self._steps[name]), shape)[:, rows] for name in varying}

    def weights(self, block: Block) -> Floats | None:
        """The job's own."""
        return next(iter(self.changed(block, self._weights, slice(None)).values()), self.frame.weights)

    def rows_of(self, study: Study, wanted: Frame, setting: Mapping[str, Cell]) -> tuple[ModelRows, Ints]:
        """Also gives their places among the job's rows."""
        job, design = self.job, study.design
        places = np.full(len(table_scope(design.model, job.table, job.spec.gaps, job.limits)[0].rows), -1)
        places[self.frame.entries] = np.arange(len(self.frame.rows))
        entries = np.arange(len(places))[wanted.entries]
        rows = ModelRows.of(design, job.table, job.spec.gaps, entries, setting)
        return rows, places[rows.entries]

    @property
    def _weights(self) -> tuple[str, ...]:
        return self.job.row_spec.roles.get("weights", ())

    def _drawn_weights(self, block: Block) -> Floats:
        drawn, weights = block.weights(np.arange(len(self.frame.rows))), self.weights(block)
        return drawn if weights is None else np.where(drawn == 0, 0.0, drawn * weights)

    def _or_all(self, places: Ints) -> Ints | slice:
        return slice(None) if len(places) == len(self.frame.rows) else places

    def _value(self, name: str) -> Value:
        if name not in self._values:
            self._values[name] = column_value(name, self.job.table).take(self.frame.rows)
        return self._values[name]

    def _on_all_rows(self, values: Floats, places: Ints) -> Floats:
        if len(places) == len(self.frame.rows):
            return values
        column = np.full((len(values), len(self.frame.rows)), np.nan)
        column[:, places] = values
        return column

    def _learnt(self, learnt: LearntWeights, step: Reweighting) -> Callable[[Block], Floats]:
        """Where they cannot be learnt without some units, the jackknife holds them fixed, which errs wide."""
        places = self.places(learnt.frame)

        def compute(block: Block) -> Floats:
            weights = learnt.under(self.multipliers(step.earlier_weights, places, block))
            if block.resampling is not self.job.resampling:
                weights[np.isnan(weights[:, 0])] = learnt.factors
            earlier = self.changed(block, step.earlier_weights, self._or_all(places))
            weights *= next(iter(earlier.values()), learnt.earlier)
            return self._on_all_rows(weights, places)

        return compute

    def _within(self, trees: Iterable[Node]) -> set[str]:
        return {column.name for tree in trees for column in self.columns.within(tree)}

    def _scope(self, block: Block | None, trees: Iterable[Node]) -> Scope:
        """With no block, the columns are those of the data."""
        values = {}
        for name in self._within(trees):
            values[name] = self._value(name)
            if block and name in self._steps:
                values[name] = replace(values[name], data=block.once(self._steps[name]), integer=False)
        return Scope("learn", self.columns, values, self.job.limits, self.frame.rows)

    def _evaluated(self, tree: Node, block: Block) -> Floats:
        return evaluate(tree, self._scope(block, [tree])).data

    def _known(self, text: str, statistic: statistics.Statistic) -> Bools:
        """The rows that a statistic may pick. One that it does not pick in the data may lack a value."""
        rows, known = self.job.rows, self.job.rows.eligible.copy()
        known &= ~replace(statistic, conditions=()).evaluate(self._scope(None, statistic.arguments))[1]
        known |= rows.picked[text].rows
        known[rows.skipped[text]] = False
        return known

    def _resampled(
        self, statistic: statistics.Statistic, known: Bools, weighted: bool, block: Block
    ) -> Weighted:
        """A resample that cannot give a value for one of its rows has no weights."""
        picked, lacking = statistic.evaluate(self._scope(block, statistic.trees))
        drawn = block.weights(np.arange(len(known)))
        drawn *= known
        unusable = lacking
        for column in picked.columns:
            unusable = unusable | (picked.rows & ~np.isfinite(column))
        columns = [np.asarray(column, float) for column in picked.columns]
        if unusable.any() or not picked.rows.all():
            drawn[(unusable & (drawn > 0)).any(axis=1)] = np.nan
            drawn *= picked.rows
            columns = [np.where(np.isfinite(column), column, 0.0) for column in columns]
        weights = self.weights(block) if weighted else None
        if weights is None:
            return Weighted(drawn, drawn, columns, block.scheme.is_whole, statistic.at)
        return Weighted(drawn, np.where(drawn == 0, 0.0, drawn * weights), columns, False, statistic.at)

    def _summarised(self, name: str, statistic: statistics.Statistic, known: Bools, block: Block) -> Floats:
        rows = self._resampled(statistic, known, name not in self.recipe.unweighted, block)
        if statistic.function == "rank":
            return np.where(known, ranks(rows), np.nan)
        return np.broadcast_to(MEASURES[statistic.measure](rows)[:, None], rows.drawn.shape)

    def _prediction(self, step: Prediction) -> Callable[[Block], Floats]:
        study = self.job.models[step.model]
        rows, places = self.rows_of(study, self.frame, step.setting)
        predictions, model = Predictions(study.fit, rows, step.is_residual), self.models.get(step.model)
        refitted = model if isinstance(model, RefittedModel) else RefittedModel(self, study)
        fitted_rows = study.geometry.on_all_rows(np.ones(len(study.design.rows)))[places] > 0
        # What a resample cannot identify does not matter to its own rows, unless they are changed.
        unseen = predictions.encoded.matrix.copy()
        if model is not refitted:
            own = np.searchsorted(refitted.places, places[fitted_rows])
            unseen[fitted_rows] -= study.fit.sample.x[own]
        unseen = np.abs(unseen).T

        def compute(block: Block) -> Floats:
            coefficients, lost = (model or study.coefficients).fitting(block)
            effects = (
                predictions.effects(*refitted.without_levels(block, coefficients)) if rows.levels else 0.0
            )
            values = predictions.at(
                coefficients, effects, self.changed(block, study.design.model.needs, places)
            )
            if lost.any():
                values = np.where(lost @ unseen > _LOST, np.nan, values)
            return self._on_all_rows(values, places)

        return compute

    def _refuse_zero_weights(self, names: Iterable[str]) -> None:
        for name in self.recipe.varying.intersection(names):
            if (self.job.table.columns[name].values == 0).any():
                cause = (
                    f"The weights {name:.200} are 0 in some rows, which could not come back in a resample."
                )
                raise FitError(cause, hint="Give those rows a tiny weight, as in pmax(w, 1e-9).")


class RefittedModel(Statistic):
    """A model's coefficients, from each resample's own terms, response and weights."""

    def __init__(self, columns: Recomputed, study: Study) -> None:
        self.columns, self.study, self.resampling = columns, study, study.coefficients.resampling
        self.estimates = study.coefficients.estimates[: len(study.design.names)]
        self.rows, self.places = columns.rows_of(study, study.design, {})
        self.smooth = study.coefficients.smooth and columns.are_smooth(study.design.model.needs)

    @property
    def cost(self) -> float:
        return 1e4 + 30 * self.study.fit.sample.x.size

    def replicates(self, block: Block) -> Floats:
        return block.once(self._parameters)[:, : len(self.estimates)]

    def extras(self, block: Block) -> Floats:
        return block.once(self._parameters)[:, len(self.estimates) :]

    def _parameters(self, block: Block) -> Floats:
        fit, (x, y, offset, weights) = self.study.fit, block.once(self._samples)
        contrasts = np.where(np.isnan(self.estimates)[:, None], np.nan, np.eye(len(self.estimates)))
        found = np.pad(
            refit_together(fit, x, y, offset, weights), ((0, 0), (0, len(fit.extras))), constant_values=np.nan
        )
        pending = (
            np.isfinite(weights).all(axis=1) & weights.any(axis=1) & np.isnan(found[:, fit.kept]).any(axis=1)
        )
        for k in np.flatnonzero(pending):
            sample = replace(
                fit.sample, x=x[k], y=y[k], offset=None if offset is None else offset[k], weights=weights[k]
            )
            found[k] = self._refit(sample.take(np.flatnonzero(weights[k])), contrasts)
        return found

    def fitting(self, block: Block) -> tuple[Floats, Floats]:
        values = block.once(self.replicates)
        return np.nan_to_num(values), (np.isnan(values) & ~np.isnan(self.estimates)).astype(float)

    def without_levels(self, block: Block, coefficients: Floats) -> tuple[Floats, Floats, Floats]:
        """Its rows' linear predictor, without the absorbed effects; their response; and their weights."""
        x, y, offset, weights = block.once(self._samples)
        return np.matvec(x, coefficients) + (0.0 if offset is None else offset), y, weights

    def rests_on_one(self, index: int) -> bool:
        return self.study.coefficients.rests_on_one(index)

    def _refit(self, sample: Sample, contrasts: Floats) -> Floats | float:
        try:
            refit, contrasts = self.study.fit.refit_kept(sample, contrasts)
        except (BootfitError, FewerRows):
            return np.nan
        extras = (
            refit.extras
            if len(refit.extras) == len(self.study.fit.extras)
            else np.nan * self.study.fit.extras
        )
        return np.append(contrasts @ refit.coefficients, extras)

    def _samples(self, block: Block) -> tuple[Floats, Floats, Floats | None, Floats]:
        """Each replicate's design, response, offset and weights. The weights are NaN if a column is."""
        design, sample, drawn = self.study.design, self.study.fit.sample, block.weights(self.places)
        changed, count = self.columns.changed(block, design.model.needs, self.places), len(drawn)
        for name, values in changed.items():
            if (unusable := ~np.isfinite(values)).any():
                drawn[(unusable & (drawn != 0)).any(axis=1)] = np.nan
                changed[name] = np.where(unusable, self.rows.values[name].data, values)
        x, y, offset, weights = sample.x, sample.y, sample.offset, sample.row_weights
        for name in changed.keys() & design.model.roles.get("weights", ()):
            weights = np.where(
                changed[name] < 0, np.nan, weights * changed[name] / self.rows.values[name].data
            )
        if changed.keys() & design.encoder.inputs:
            encoded = self.rows.encode(changed, count)
            x = encoded.matrix.reshape(count, *x.shape)
            offset = None if encoded.offset is None else encoded.offset.reshape(count, -1)
        if changed.keys() & design.model.inputs(design.response_name):
            y = self.rows.response(changed, count)
        return (
            np.broadcast_to(x, (count, *sample.x.shape)),
            np.broadcast_to(y, drawn.shape),
            None if offset is None else np.broadcast_to(offset, drawn.shape),
            drawn * weights,
        )
