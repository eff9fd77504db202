"""Schedules: made from a job, and followed through their runs."""

from dataclasses import replace
from zoneinfo import available_timezones

from flask import Blueprint, Response, request

from bootfit.errors import BootfitError
from bootfit.resources import UNFINISHED, NewSchedule
from bootfit.results import Problem
from bootfit.service.dashboard.pages import filters, go_to, page, paging
from bootfit.service.http.idempotency import of_form
from bootfit.service.http.routing import service

routes = Blueprint("schedules", __name__)

NEW_VERSION, OTHER = "version", "other"
TIMES = {
    "0 * * * *": "Every hour",
    "0 6 * * *": "Every day at 06:00",
    "0 6 * * 1": "Every Monday at 06:00",
    "0 6 1 * *": "On the first of each month at 06:00",
}


@routes.get("/schedules")
def index() -> Response:
    return page("schedules.html", listed=service().schedules.page(*paging(), filters().q), times=TIMES)


@routes.get("/jobs/<id>/schedule")
def new(id: str, problem: Problem | None = None) -> Response:
    job = service().job(id)
    dataset = service().datasets.get(str(job.spec.dataset))
    choices = {NEW_VERSION: "Whenever the dataset has a new version"} if dataset.name else {}
    choices |= TIMES | {OTHER: "At the times of a cron expression"}
    values = {"job": job, "dataset": dataset, "choices": choices, "zones": sorted(available_timezones())}
    return page("new_schedule.html", problem.status if problem else 200, problem=problem, **values)


@routes.post("/jobs/<id>/schedule")
def create(id: str) -> Response:
    spec, typed = service().jobs.recipe(id).spec, request.form
    dataset, when = service().datasets.get(str(spec.dataset)), typed.get("when")
    fields = {
        "name": typed.get("name") or None,
        "cron": None if when == NEW_VERSION else typed.get("cron", "") if when == OTHER else when,
        "timezone": typed.get("timezone") or "UTC",
        "on_new_version": when == NEW_VERSION,
        "spec": spec.model_copy(update={"dataset": dataset.name or dataset.id}),
    }
    try:
        schedule = service().scheduling.create(NewSchedule.parse(fields), of_form())
    except BootfitError as error:
        return new(id, Problem.of(error))
    # The first run is what later ones are compared with.
    service().scheduling.run_now(
        schedule.id, (once := of_form()) and replace(once, key=f"{once.key} first run")
    )
    return go_to("schedules.show", id=schedule.id)


@routes.get("/schedules/<id>")
def show(id: str) -> Response:
    schedule, runs = service().schedules.get(id), service().schedules.runs(id).page(*paging())
    return page(
        "schedule.html",
        schedule=schedule,
        listed=runs,
        running=next((run.job for run in runs.items if run.status in UNFINISHED), None),
        changed=next((run for run in runs.items if run.changes and run.changes.changed), None),
        dataset=service().kept_dataset(schedule.spec.dataset),
        times=TIMES,
    )


@routes.post("/schedules/<id>/run")
def run(id: str) -> Response:
    service().scheduling.run_now(id, of_form())
    return go_to("schedules.show", id=id)


@routes.post("/schedules/<id>/pause")
def pause(id: str) -> Response:
    return go_to("schedules.show", id=service().schedules.pause(id).id)


@routes.post("/schedules/<id>/resume")
def resume(id: str) -> Response:
    return go_to("schedules.show", id=service().scheduling.resume(id).id)


@routes.post("/schedules/<id>/delete")
def delete(id: str) -> Response:
    service().schedules.delete(id)
    return go_to("schedules.index")
