"""Which correction a lagged response with unit effects gets, and how its coefficients join the job."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Literal

import numpy as np

from bootfit.arrays import Floats, Ints, lies_within
from bootfit.contract.results import Note
from bootfit.errors import FitError, SpecError, naming_model
from bootfit.formula import largest_first, panels
from bootfit.settings import Limits
from bootfit.stats.job.fitting import FittedJob
from bootfit.stats.job.offers import has_additive_errors, model_name
from bootfit.stats.models import half_panel
from bootfit.stats.models.corrected_moments import CorrectedMoments
from bootfit.stats.resampling.scheme import Weights
from bootfit.stats.statistics.coefficients import Coefficients
from bootfit.stats.statistics.statistic import Block, Function, Influence, Input, Statistic
from bootfit.stats.study import Study

Correction = Literal["moments", "half_panel"]
_LONG_SERIES, _CUBE_A_SERIES = 20, 500
"""The half-panel jackknife leaves a bias that grows, in standard errors, as the root of series / periods³."""
_MOST_HIDDEN = 300
"""Absorbed effects other than the series'. Each replicate inverts a matrix with a row for each."""
OR_BIASED = "For the biased estimates, set bias_correction: none."
_NO_ROOT = (
    "the corrected equations have no exact solution, so the estimates are where they come nearest to "
    "one. That is common if the response is near a random walk, or the series are few or very short. "
    "It also happens if the errors are correlated over time: try another lag. "
    "Rely on the recommended interval, and not on the jackknife."
)


def dynamic_models(job: FittedJob) -> dict[str, Study]:
    """Those whose coefficients are to be corrected."""
    if job.spec.bias_correction == "none":
        return {}
    return {name: model for name, model in job.models.items() if panels.unit_effect(model.design)}


def choose_correction(job: FittedJob) -> Correction | None:
    """One for all the job's models. Unless it is named, the half-panel jackknife is only for long series."""
    asked, models = job.spec.bias_correction, dynamic_models(job)
    if not models:
        if asked in ("moments", "half_panel"):
            raise FitError(
                f"{asked} is for a lagged response with an effect for each series.", hint="Drop it."
            )
        return None
    _refuse_options(job)
    if asked == "leave_one_out":
        raise not_with_correction("leave_one_out")
    if asked == "half_panel":
        return asked
    obstacles = {name: why for name, model in models.items() if (why := _obstacle(model, job.limits))}
    if not obstacles:
        return "moments"
    all_long = all(map(_is_long, models.values()))
    if all_long and not asked:
        return "half_panel"
    name, (what, instead) = next(iter(obstacles.items()))
    with naming_model(name):
        cause = (
            f"With an effect for each series ({panels.unit_effect(models[name].design)}), a lagged response "
            f"biases the estimates (Nickell's bias), and the moments correction does not go with {what}."
        )
        otherwise = (
            "Series this long suit bias_correction: half_panel."
            if all_long
            else "In series this short, bias_correction: half_panel removes only part of the bias."
        )
        raise FitError(cause, hint=f"{instead} {otherwise} {OR_BIASED}")


def not_with_correction(what: str) -> SpecError:
    cause = f"{what} does not go with the correction of a lagged response's bias."
    return SpecError(cause, hint="Leave it out or, for the biased estimates, set bias_correction: none.")


def _refuse_options(job: FittedJob) -> None:
    spec = job.spec
    refused = {
        f"The {spec.scheme} scheme": not isinstance(job.resampling.scheme, Weights),
        f"A {spec.kind}": spec.kind != "bootstrap",
        "predict": bool(spec.predict),
        "compare": bool(spec.compare),
    }
    for what, asked in refused.items():
        if asked:
            raise not_with_correction(what)


def _groups(model: Study) -> Ints:
    return panels.effects(model.design)[panels.unit_effect(model.design) or ""]


def _is_long(model: Study) -> bool:
    groups = _groups(model)
    count = groups.max() + 1
    periods = len(groups) / count
    return bool(periods >= _LONG_SERIES and periods**3 >= _CUBE_A_SERIES * count)


def _obstacle(model: Study, limits: Limits) -> tuple[str, str] | None:
    """What keeps the moments correction from a model, and what to do instead."""
    design, fit, groups = model.design, model.fit, _groups(model)
    if fit.first_stage:
        return "instruments", "Fit the reduced form, with the instruments as terms."
    if not has_additive_errors(model.spec):
        return f"a {model_name(model.spec)} model", "Fit a linear model."
    if design.ways or design.cluster is None or not lies_within(groups, design.cluster):
        return "clusters that split a series", "Cluster one way, by the series or by groups of whole series."
    if (lags := panels.plain_lags(design)) is None:
        instead = "Give the response in levels, and each lag as a plain term: y ~ lag(y) + lag(y, 2)."
        return "a term or response that is a function of a lag", instead
    if label := panels.unit_slopes(design):
        return f"{label}, which gives each series more than one level", "Take it out."
    if not fit.identifies(np.eye(len(design.names))[list(lags)]).all():
        return "a lag that is aliased", "Drop the terms that repeat it, or get longer series."
    hidden = sum(codes.max() for codes in largest_first(design.absorbed) if not lies_within(groups, codes))
    count = groups.max() + 1
    columns = hidden + len(fit.kept) - (0 if panels.unit_effect(design) in design.absorbed else count)
    if max(count * columns**2, len(groups) * columns) > limits.max_design_cells / 4 or hidden > _MOST_HIDDEN:
        return f"{columns:,} other effects and terms", "Use fewer."
    return None


class MomentCoefficients(Statistic):
    """A model's coefficients by the corrected moments."""

    has_closed_form = True

    def __init__(self, model: Study) -> None:
        self.plain, self.resampling = model.coefficients, model.coefficients.resampling
        rows = slice(None) if model.geometry.rows is None else model.geometry.rows
        self._places, first_rows, units = np.unique(
            self.resampling.sampling.of_rows[rows], return_index=True, return_inverse=True
        )
        self._drawn = self.resampling.scheme.sampling.of_rows[rows][first_rows]
        lags, periods = panels.plain_lags(model.design), model.design.periods
        assert lags is not None
        assert periods is not None
        self.estimator = CorrectedMoments.of(model.fit, lags, _groups(model), periods, units)
        self.estimates = np.where(np.isnan(self.plain.estimates), np.nan, self.estimator.estimates).tolist()

    @property
    def cost(self) -> float:
        return self.estimator.cost

    def replicates(self, block: Block) -> Floats:
        weights = np.hstack(list(block.scheme.tiles(block.streams.copy())))
        return self.estimator.coefficients(weights[:, self._drawn])

    def influence(self, index: int) -> Influence:
        changes = np.zeros(self.resampling.sampling.count)
        changes[self._places] = self.estimator.left_out[:, index]
        return Influence(rest=changes)

    def rests_on_one(self, index: int) -> bool:
        return self.plain.rests_on_one(index)


class Corrections:
    """The corrected coefficients of a job's dynamic models."""

    def __init__(self, job: FittedJob) -> None:
        self.method, self.models = choose_correction(job), dynamic_models(job)
        by_moments = self.models if self.method == "moments" else {}
        self.moments = {name: MomentCoefficients(model) for name, model in by_moments.items()}
        self.halves = {name: _halves(model) for name, model in self.models.items() if name not in by_moments}

    def coefficient(self, model: Study, column: int) -> Input | None:
        """None if it is not corrected. Neither half of a panel can tell the other's periods."""
        name, plain = model.qualified(model.design.names[column]), Input(model.coefficients, column)
        if model.name not in self.models or np.isnan(plain.estimate):
            return None
        if model.name in self.moments:
            return Input(self.moments[model.name], column, name)
        halves, contrast = self.halves[model.name], np.eye(1, len(model.design.names), column)
        if not all(half.fit.identifies(contrast)[0] for half in halves):
            return None
        return Input(
            Function(half_panel.corrected, plain, *(Input(half, column) for half in halves)), kind=name
        )

    def notes(self) -> Iterator[Note]:
        for name, statistic in self.moments.items():
            if not statistic.estimator.has_root:
                where = f"the model {name}" if name else "these data"
                yield Note(code="no_root", message=f"In {where}, {_NO_ROOT}")
        for model in (self.models[name] for name in self.halves):
            columns = (column for column in model.fit.kept if not self.coefficient(model, column))
            if names := [model.qualified(model.design.names[column]) for column in columns]:
                message = f"Half of the panel cannot estimate {', '.join(names):.200}, so they keep any bias."
                yield Note(code="not_corrected", message=message)


def _halves(model: Study) -> list[Coefficients]:
    whole = model.geometry
    geometries = (
        replace(whole, fit=fit, rows=rows if whole.rows is None else whole.rows[rows])
        for fit, rows in half_panel.halves(model.design, model.fit)
    )
    return [
        Coefficients(geometry, model.coefficients.smooth, model.coefficients.has_closed_form)
        for geometry in geometries
    ]
