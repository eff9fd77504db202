"""A schedule's watched quantities: their field's text, those that it offers, and their estimates."""

from collections.abc import Mapping
from typing import Any

from flask import request

from bootfit.contract.resources import Schedule, ScheduleFields
from bootfit.formula.coefficients import squeezed
from bootfit.presentation import display
from bootfit.service.http.routing import service
from bootfit.store.changes import Estimates


def typed() -> dict[str, Any]:
    """A form without the field leaves the schedule's as it is."""
    if "watch" not in request.form:
        return {}
    text = request.form["watch"].strip()
    return ScheduleFields.from_text({"watch": [text]}) if text else {"watch": None}


def as_typed(watch: Mapping[str, float] | None) -> dict[str, str]:
    return {"watch": "\n".join(_line(name, value) for name, value in (watch or {}).items())}


def offered(estimates: Estimates | None) -> dict[str, str]:
    """Each quantity, with the line that watches it against no effect."""
    quantities = estimates.watchable if estimates else {}
    return {name: _line(name, each.against) for name, each in quantities.items()}


def offered_by(schedule: Schedule) -> dict[str, str]:
    return offered(_last_estimates(schedule))


def estimated(schedule: Schedule) -> dict[str, str]:
    """The estimate of each watched quantity, with the contradicted first and then the decided."""
    estimates, anytime = _last_estimates(schedule), schedule.anytime or {}
    numbers = (
        {squeezed(name): each.estimate for name, each in estimates.watchable.items()} if estimates else {}
    )
    names = sorted(anytime, key=lambda name: anytime[name].precedence)
    return {name: display.number(numbers.get(squeezed(name)), 4) for name in names}


def _last_estimates(schedule: Schedule) -> Estimates | None:
    return service().schedules.runs(schedule.id).last_estimates(schedule.spec_revision)


def _line(name: str, value: float | None) -> str:
    """Every digit is kept, since another value would start the deciding afresh."""
    return f"{name} = {'' if value is None else repr(value).removesuffix('.0')}"
