"""A response of cbind(events, others), whose units are either its rows or their single trials."""

from collections.abc import Iterator
from dataclasses import replace

import numpy as np

from bootfit.contract.results import Note
from bootfit.contract.spec import Spec
from bootfit.errors import FitError, SpecError
from bootfit.formula.deparse import deparse
from bootfit.formula.design import Design
from bootfit.formula.model import Model
from bootfit.formula.tree import Name
from bootfit.settings import Limits

_FEW_SPARE_ROWS = 20
_ROUNDING = 1e-6


def check_units(spec: Spec, models: list[Model], has_statistics: bool) -> None:
    if spec.units and not any(model.formula.counts_events for model in models):
        raise SpecError("units has no meaning without a response of cbind(events, others).", hint="Drop it.")
    if spec.units == "trials" and (obstacle := _obstacle(spec, models[0], has_statistics)):
        raise SpecError(f"units: trials does not go with {obstacle[0]}.", hint=obstacle[1])


def with_units(spec: Spec, design: Design, has_statistics: bool, limits: Limits) -> Design:
    """Rows are the default. But if the model fits every row exactly, only the trials can show any noise."""
    if design.trials is None:
        return design
    design = replace(design, notes=(*design.notes, *_total_as_others(design)))
    if spec.units == "trials":
        return _by_trial(spec, design, limits)
    if spec.units or _obstacle(spec, design.model, has_statistics):
        return design
    spare = _spare_rows(design)
    if spare >= _FEW_SPARE_ROWS:
        return design
    rows = f"{len(design.rows):,} rows"
    if spare:
        code, message = (
            "few_rows_of_trials",
            f"The {rows} are resampled whole, and so few give wide intervals. "
            "If each is the total of independent trials, such as separate users, set units: trials.",
        )
    else:
        design = _by_trial(spec, design, limits)
        code, message = (
            "trials_as_units",
            f"The model fits all {rows} exactly, so their {len(design.rows):,} trials are taken as "
            "independent units. If they are not, as with repeat visits, the intervals are too narrow.",
        )
    return replace(design, notes=(*design.notes, Note(code=code, message=message)))


def _obstacle(spec: Spec, model: Model, has_statistics: bool) -> tuple[str, str] | None:
    """What keeps single trials from being the units, and the way out."""
    if spec.cluster or spec.panel:
        return "clusters, which are resampled whole", "Drop one of the two."
    if spec.order_by or model.lags or spec.scheme == "block":
        return "a series, as the trials of a row have no order", "Drop units."
    if spec.models or has_statistics:
        return "several models or a statistic, which need the rows", "Use one formula, with effects."
    return None


def _spare_rows(design: Design) -> int:
    """The residual degrees of freedom, found exactly only where they may be few."""
    least = len(design.rows) - len(design.names)
    return (
        least if least >= _FEW_SPARE_ROWS else len(design.rows) - int(np.linalg.matrix_rank(design.matrix()))
    )


def _by_trial(spec: Spec, design: Design, limits: Limits) -> Design:
    """A row for each trial, with each row's events first."""
    assert design.trials is not None
    assert design.weights is not None
    counts = np.column_stack([design.response, 1 - design.response]) * design.trials[:, None]
    if (broken := (np.abs(counts - np.round(counts)) > _ROUNDING).any(axis=1)).any():
        cause = f"{design.response_name} is not in whole numbers in row {design.rows[broken][0] + 1:,}"
        raise FitError(
            f"{cause}, so it has no single trials to resample.", hint="Give the counts themselves."
        )
    total = design.trials.sum()
    limits.enforce_held(total, f"Each trial is taken as a row, and there are {total:,.0f}.")
    places, is_other = np.divmod(np.repeat(np.arange(counts.size), np.round(counts).astype(int).ravel()), 2)
    single = design.take(places)
    return replace(
        single,
        response=1.0 - is_other,
        trials=None,
        weights=(design.weights / design.trials)[places] if spec.weights else None,
        stratum_sizes=None if single.strata is None else np.bincount(single.strata),
    )


def _total_as_others(design: Design) -> Iterator[Note]:
    events, others = design.model.formula.variables[design.response_name].children
    if design.response.max() <= 0.5 and isinstance(others, Name):
        events_text, others_text = deparse(events), deparse(others)
        message = (
            f"{others_text} is taken to count the trials with no event. If it is the total, "
            f"the estimates are wrong: write cbind({events_text}, {others_text} - {events_text})."
        )
        yield Note(code="total_as_others", message=message)
