"""Which correction a lagged response with unit effects gets, and how its coefficients join the job."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Literal

import numpy as np

from bootfit.arrays import Floats, Ints, lies_within
from bootfit.errors import FitError, SpecError, naming_model
from bootfit.formula import largest_first, panels
from bootfit.results import Note
from bootfit.settings import Limits
from bootfit.stats.estimands.primitives import Parameter
from bootfit.stats.estimands.resamples import Resamples
from bootfit.stats.job.fitting import FittedJob, FittedModel
from bootfit.stats.job.offers import has_additive_errors, model_name
from bootfit.stats.models.corrected_moments import CorrectedMoments
from bootfit.stats.resampling.scheme import Weights
from bootfit.stats.variance.effective_df import Adjustment
from bootfit.stats.variance.parts import ModelPart, Part

Correction = Literal["moments", "half_panel"]
_LONG_SERIES, _CUBE_A_SERIES = 20, 500
"""The half-panel jackknife leaves a bias that grows, in standard errors, as the root of series / periods³."""
_MOST_HIDDEN = 300
"""Absorbed effects other than the series'. Each replicate inverts a matrix with a row for each."""
_OR_BIASED = "For the biased estimates, set bias_correction: none."


def dynamic_models(job: FittedJob) -> dict[str, FittedModel]:
    """Those whose coefficients are to be corrected."""
    if job.spec.bias_correction == "none":
        return {}
    return {name: model for name, model in job.models.items() if panels.unit_effect(model.design)}


def choose_correction(job: FittedJob) -> Correction | None:
    """One for all the job's models. Unless it is named, the half-panel jackknife is only for long series."""
    asked, models = job.spec.bias_correction, dynamic_models(job)
    if not models:
        if asked not in (None, "none"):
            raise FitError(
                f"{asked} is for a lagged response with an effect for each series.", hint="Drop it."
            )
        return None
    _refuse_options(job)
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
        half_panel = (
            "Series this long suit bias_correction: half_panel."
            if all_long
            else "In series this short, bias_correction: half_panel removes only part of the bias."
        )
        raise FitError(cause, hint=f"{instead} {half_panel} {_OR_BIASED}")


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


def _groups(model: FittedModel) -> Ints:
    return panels.effects(model.design)[panels.unit_effect(model.design) or ""]


def _is_long(model: FittedModel) -> bool:
    groups = _groups(model)
    count = groups.max() + 1
    periods = len(groups) / count
    return bool(periods >= _LONG_SERIES and periods**3 >= _CUBE_A_SERIES * count)


def _obstacle(model: FittedModel, limits: Limits) -> tuple[str, str] | None:
    """What keeps the moments correction from a model, and what to do instead."""
    design, fit, groups = model.design, model.part.fit, _groups(model)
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


@dataclass(frozen=True, eq=False)
class CorrectedPart(Part):
    """Its vectors are contrasts of the coefficients. The plain fit tells how few units decide one."""

    plain: ModelPart
    estimator: CorrectedMoments
    places: Ints
    """Where its units are among the jackknife's."""
    drawn: Ints
    """The same among the units that the scheme draws."""

    @classmethod
    def of(cls, model: FittedModel) -> "CorrectedPart":
        design, part = model.design, model.part
        rows = slice(None) if part.rows is None else part.rows
        places, first_rows, units = np.unique(
            part.resampling.sampling.of_rows[rows], return_index=True, return_inverse=True
        )
        lags = panels.plain_lags(design)
        assert lags is not None
        assert design.periods is not None
        estimator = CorrectedMoments.of(part.fit, lags, _groups(model), design.periods, units)
        return cls(part, estimator, places, part.resampling.scheme.sampling.of_rows[rows][first_rows])

    def coefficient(self, column: int) -> Parameter:
        estimates = self.estimator.estimates
        return Parameter(
            float(estimates[column]) if column in self.plain.fit.kept else np.nan,
            lambda resamples: resamples.once(self._replicates)[:, column],
            lambda: {self: np.eye(1, len(estimates), column)[0]},
        )

    def _replicates(self, resamples: Resamples) -> Floats:
        scheme = self.plain.resampling.scheme
        assert isinstance(scheme, Weights)
        weights = np.hstack(list(scheme.tiles(resamples.streams.copy())))
        return self.estimator.coefficients(weights[:, self.drawn])

    @property
    def units(self) -> int:
        return len(self.places)

    def changes(self, vector: Floats) -> Floats:
        changes = np.zeros(self.plain.resampling.sampling.count)
        changes[self.places] = self.estimator.left_out @ vector
        return changes

    def in_views(self, vector: Floats) -> list[tuple[Part, Floats]]:
        return []

    def adjustment(self, vector: Floats) -> Adjustment:
        return self.plain.adjustment(vector @ self.plain.fit.transform)

    def skewness(self, vector: Floats) -> float:
        return self.plain.skewness(vector @ self.plain.fit.transform)

    def rests_on_one(self, vector: Floats, averaged: bool) -> bool:
        return self.plain.rests_on_one(vector @ self.plain.fit.transform, averaged)


def root_notes(parts: Mapping[str, CorrectedPart]) -> list[Note]:
    message = (
        "the corrected equations have no exact solution, so the estimates are where they come nearest to "
        "one. That is common if the response is near a random walk, or the series are few or very short. "
        "It also happens if the errors are correlated over time: try another lag. "
        "Rely on the recommended interval, and not on the jackknife."
    )
    return [
        Note(code="no_root", message=f"In {f'the model {name}' if name else 'these data'}, {message}")
        for name, part in parts.items()
        if not part.estimator.has_root
    ]
