"""A job's survival curves by group, with their bands, in a size that does not grow with its rows."""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass
from itertools import chain, islice

import numpy as np
from scipy.special import stdtrit

from bootfit.arrays import Bools, Floats, Ints
from bootfit.contract.sketch import SurvivalCurve, SurvivalPanel
from bootfit.formula.deparse import deparse
from bootfit.formula.effects import cell_of, group_suffix
from bootfit.formula.model import PROPENSITY
from bootfit.formula.signatures import OF_EVENTS
from bootfit.stats.job.recomputed import Recomputed
from bootfit.stats.kernels.streams import stream_key
from bootfit.stats.names import REPLICATES
from bootfit.stats.resampling.work import blocks
from bootfit.stats.statistics.statistic import Block
from bootfit.stats.statistics.survival import ProductLimit
from bootfit.stats.study import Study
from bootfit.stats.weighting.propensity import PropensityWeights

_MOST_PANELS, _MOST_GROUPS, _MOST_STEPS, _RESAMPLES = 4, 8, 200, 400
_ALL = "all rows"


@dataclass(frozen=True)
class _Followed:
    """Some of the job's rows, with their times."""

    title: str
    places: Ints
    starts: Floats | None
    times: Floats
    events: Floats
    weights: Floats | None
    weight_names: tuple[str, ...]
    groups: Mapping[str, Bools]
    of_model: bool = False


class _Group:
    def __init__(self, rows: _Followed, label: str) -> None:
        own = np.flatnonzero(rows.groups[label])
        self._label, self._times, self._events = label, rows.times[own], rows.events[own]
        prior = np.ones(len(own)) if rows.weights is None else rows.weights[own]
        starts = None if rows.starts is None else rows.starts[own]
        self._limit = ProductLimit(self._times, self._events, prior, own, starts=starts)
        times, whole = self._limit.times, self._limit.curves(np.ones((1, len(rows.places))))[0]
        self._steps = np.arange(len(times))
        if len(times) > _MOST_STEPS:
            # Evenly along the line as it is drawn, so that neither a steep start nor a long tail is lost.
            along = 1 - whole + times / times[-1]
            self._steps = np.unique(along.searchsorted(np.linspace(0, along[-1], _MOST_STEPS)))
        self.estimate = whole[self._steps]

    def at(self, multipliers: Floats) -> Floats:
        return self._limit.curves(multipliers)[:, self._steps]

    def curve(self, band: Floats) -> SurvivalCurve:
        steps = np.vstack([self._limit.times[self._steps], self.estimate, band])
        last = np.append(self._times.max(), steps[1:, -1])
        return SurvivalCurve(
            label=self._label,
            rows=len(self._times),
            events=int(self._events.sum()),
            steps=np.column_stack([steps, last]),
        )


def survival_panels(columns: Recomputed, replicates: int) -> list[SurvivalPanel]:
    """A time, an event or a group that changes in each resample has no one curve, and is left out."""
    found = chain(_of_statistics(columns), _of_models(columns))
    count = replicates if columns.job.resampling.supplied else min(replicates, _RESAMPLES)
    return [_panel(columns, rows, count) for rows in islice(found, _MOST_PANELS)]


def _panel(columns: Recomputed, rows: _Followed, count: int) -> SurvivalPanel:
    job, groups = columns.job, [_Group(rows, label) for label in islice(rows.groups, _MOST_GROUPS)]
    key, drawn = stream_key(job.spec.seed or 0, REPLICATES), []
    for first, seeded, part in blocks(key, range(count), min(columns.largest_block, 16)):
        block = Block(job.resampling, job.resampling.scheme.streams(first, seeded))
        multipliers = columns.multipliers(rows.weight_names, rows.places, block)[part]
        drawn.append([group.at(multipliers) for group in groups])
    curves = [
        group.curve(_band(columns, group.estimate, np.vstack(pieces)))
        for group, pieces in zip(groups, zip(*drawn, strict=True), strict=True)
    ]
    return SurvivalPanel(
        title=rows.title,
        curves=curves,
        groups=len(rows.groups),
        resamples=count,
        weighted=rows.weights is not None,
        of_model=rows.of_model,
    )


def _band(columns: Recomputed, estimate: Floats, drawn: Floats) -> Floats:
    """The percentile interval at each time, or with a survey's replicates the t interval."""
    tails = (1 + np.array([-1, 1]) * columns.job.spec.level) / 2
    usable = drawn[~np.isnan(drawn[:, -1])]
    if len(usable) < 2:
        return np.full((2, len(estimate)), np.nan)
    if supplied := columns.job.resampling.supplied:
        errors = np.sqrt(supplied.scale * len(drawn) * np.square(usable - estimate).mean(axis=0))
        return np.asarray(np.clip(estimate + np.outer(stdtrit(supplied.df, tails), errors), 0, 1))
    return np.asarray(np.quantile(usable, tails, axis=0))


def _of_statistics(columns: Recomputed) -> Iterator[_Followed]:
    """One for each time and event. Its groups are the statistics' picks, within each group of `by`."""
    job, panels = columns.job, dict[str, _Followed]()
    picks: dict[str, dict[str, Bools]] = {}
    for text, statistic in job.questions.statistics.items():
        trees = (*statistic.arguments[:2], *statistic.conditions)
        names = (column.name for tree in trees for column in columns.columns.within(tree))
        if statistic.function not in OF_EVENTS or job.recipe.varying.intersection(names):
            continue
        title, picked = ", ".join(map(deparse, statistic.arguments[:2])), job.rows.picked[text]
        pick, groups = " & ".join(map(deparse, statistic.conditions)), picks.setdefault(title, {})
        for group, within in job.groups or [({}, picked.rows)]:
            if (rows := picked.rows & within).any():
                label = (pick + group_suffix(group)).removeprefix(", ") or _ALL
                groups[label] = rows | groups.get(label, False)
        if groups:
            (times, events), weights = picked.columns[:2], job.row_spec.roles.get("weights", ())
            places = np.arange(len(times))
            panels[title] = _Followed(
                f"Surv({title})", places, None, times, events, job.rows.frame.weights, weights, groups
            )
    yield from panels.values()


def _of_models(columns: Recomputed) -> Iterator[_Followed]:
    for study in columns.job.models.values():
        design = study.design
        if design.spans is not None and not _changes(columns, design.model.inputs(design.response_name)):
            yield _Followed(
                f"{study.name}: " * bool(study.name) + design.response_name,
                columns.places(design),
                design.spans[:, 0],
                design.spans[:, 1],
                design.response,
                design.weights,
                design.model.roles.get("weights", ()),
                _groups_of_model(columns, study),
                of_model=True,
            )


def _groups_of_model(columns: Recomputed, study: Study) -> dict[str, Bools]:
    """The propensity's arms, or else the levels of the first effect or term that has few."""
    job, design = columns.job, study.design
    propensity = job.learnt.get(PROPENSITY)
    if isinstance(propensity, PropensityWeights) and study.spec.propensity:
        treated = propensity.treated[columns.places(propensity.frame).searchsorted(columns.places(design))]
        name, event = propensity.design.response_name, propensity.design.event
        name += f" = {event}" if event not in (None, "TRUE") else ""
        arms = {"the others": ~treated, f"treated ({name})": treated}
        return {label: rows for label, rows in arms.items() if rows.any()}
    effects = (grid.request.of for model, grid in job.grids if model == study.name)
    candidates = [(name, design.encoder.values.get(name), [name]) for name in effects]
    candidates += [(label, value, [*design.model.inputs(label)]) for label, value in design.variables.items()]
    for name, value, inputs in candidates:
        if value and value.kind != "matrix" and not (_changes(columns, inputs) or value.gaps().any()):
            levels = np.unique(value.data)
            if 1 < len(levels) <= _MOST_GROUPS:
                labels = (group_suffix({name: cell_of(level, value)}).removeprefix(", ") for level in levels)
                return {label: value.data == level for label, level in zip(labels, levels, strict=True)}
    return {_ALL: np.ones(len(design.rows), bool)}


def _changes(columns: Recomputed, names: Iterable[str]) -> bool:
    return bool(columns.recipe.varying.intersection(names))
