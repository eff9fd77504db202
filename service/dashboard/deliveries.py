"""A schedule's hook: its fields in the form, its deliveries, and its test."""

from collections.abc import Sequence
from typing import Any, get_args

from flask import Blueprint, Response, request

from bootfit.contract.notifications import DeliveryPage, Notify, Occasion
from bootfit.contract.resources import Schedule
from bootfit.errors import SpecError
from bootfit.service.dashboard.pages import go_to, page, paging
from bootfit.service.http.idempotency import of_form
from bootfit.service.http.routing import service
from bootfit.store import undelivered

routes = Blueprint("deliveries", __name__)

_NEWEST = 5


@routes.get("/schedules/<id>/deliveries")
def index(id: str) -> Response:
    schedule = service().schedules.get(id)
    listed = service().hooks.deliveries.of_schedule(schedule.id, *paging())
    return page("deliveries.html", schedule=schedule, listed=listed)


@routes.post("/schedules/<id>/test")
def send_test(id: str) -> Response:
    service().hooks.send_test(service().schedules.get(id), of_form())
    return go_to("schedules.show", id=id, _anchor="deliveries")


def newest(schedule_id: str) -> DeliveryPage:
    return service().hooks.deliveries.of_schedule(schedule_id, None, _NEWEST)


def pending(schedule: Schedule) -> int:
    return undelivered.count_pending(service().database, schedule.id)


def unreached(schedules: Sequence[Schedule]) -> set[str]:
    """The ids of those whose present hook did not take their last call."""
    failing = undelivered.failing_hooks(service().database, [each.id for each in schedules])
    return {each.id for each in schedules if each.notify and each.notify.hook == failing.get(each.id)}


def typed_notify() -> dict[str, Any] | None:
    if not (hook := request.form.get("hook")):
        return None
    when = [each for each in get_args(Occasion) if f"when_{each}" in request.form]
    if not when:
        raise SpecError("Nothing is ticked under 'Notify when'.", hint="Tick one, or notify nobody.")
    return {"hook": hook, "when": when}


def as_typed(notify: Notify | None) -> dict[str, str]:
    return {"hook": notify.hook} | {f"when_{each}": "on" for each in notify.when} if notify else {}
