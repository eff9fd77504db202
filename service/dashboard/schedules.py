"""Schedules: made from a job, followed through their runs, and edited."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any
from zoneinfo import available_timezones

from flask import Blueprint, Response, request

from bootfit.contract.resources import (
    UNFINISHED,
    Dataset,
    NewSchedule,
    Run,
    Schedule,
    ScheduleChange,
    ScheduleFields,
)
from bootfit.contract.results import Problem
from bootfit.contract.spec import Spec
from bootfit.errors import BootfitError, ConflictError, SpecError
from bootfit.service.dashboard import deliveries, form, pulled, spec_form, watch
from bootfit.service.dashboard.pages import filters, go_to, page, paging
from bootfit.service.http.idempotency import of_form
from bootfit.service.http.routing import service
from bootfit.service.schedules.timetable import in_words
from bootfit.store.changes import Estimates

routes = Blueprint("schedules", __name__)

NEW_VERSION, OTHER = "version", "other"
TIMES = {cron: in_words(cron) for cron in ("0 * * * *", "0 6 * * *", "0 6 * * 1", "0 6 1 * *")}


@routes.get("/schedules")
def index() -> Response:
    listed = service().schedules.page(*paging(), filters().q)
    return page("schedules.html", listed=listed, unreached=deliveries.unreached(listed.items))


@routes.get("/jobs/<id>/schedule")
def new(id: str, problem: Problem | None = None) -> Response:
    job = service().job(id)
    dataset = service().datasets.get(str(job.spec.dataset))
    watchable = watch.offered(Estimates.of(job.result, job.spec.level) if job.result else None)
    return _fields_page(job.spec, dataset, request.form or _pulled_again(dataset), problem, watchable)


@routes.post("/jobs/<id>/schedule")
def create(id: str) -> Response:
    spec = service().job(id).as_asked
    dataset = service().datasets.get(str(spec.dataset))
    spec = spec.model_copy(update={"dataset": dataset.name or dataset.id})
    try:
        schedule = service().scheduling.create(NewSchedule.parse(_typed_fields() | {"spec": spec}), of_form())
    except BootfitError as error:
        return new(id, Problem.of(error))
    # The first run is what later ones are compared with.
    service().scheduling.run_now(
        schedule.id, (once := of_form()) and replace(once, key=f"{once.key} first run")
    )
    return go_to("schedules.show", id=schedule.id)


@routes.get("/schedules/<id>")
def show(id: str) -> Response:
    schedule, runs = service().schedules.get(id), service().schedules.runs(id)
    # The state is read first, so that a change while the page is drawn makes it load again.
    seen = _state(schedule)
    newest, succeeded = runs.page(None, 25), runs.last_succeeded()
    return page(
        "schedule.html",
        schedule=schedule,
        listed=runs.page(*paging()) if "cursor" in request.args else newest,
        running=next((run.job for run in newest.items if run.job and run.status in UNFINISHED), None),
        pulling=any(run.pulling for run in newest.items),
        ended=next((run for run in newest.items if _was_tried(run)), None),
        succeeded=succeeded,
        changed=runs.last_change(),
        dataset=service().kept_dataset(schedule.spec.dataset),
        estimates=watch.estimated(schedule),
        unreached=deliveries.unreached([schedule]),
        pending=deliveries.pending(schedule),
        deliveries=deliveries.newest(schedule.id),
        state=seen,
    )


@routes.get("/schedules/<id>/state")
def state(id: str) -> Response:
    """An open page asks for this, and loads itself again when it differs."""
    return Response(
        _state(service().schedules.get(id)), mimetype="text/plain", headers={"Cache-Control": "no-store"}
    )


@routes.get("/schedules/<id>/edit")
def edit(id: str, problem: Problem | None = None) -> Response:
    schedule = service().schedules.get(id)
    typed = request.form if problem else _as_typed(schedule)
    dataset = service().kept_dataset(schedule.spec.dataset)
    return _fields_page(schedule.spec, dataset, typed, problem, watch.offered_by(schedule), schedule)


@routes.post("/schedules/<id>/edit")
def save(id: str) -> Response:
    try:
        service().scheduling.change(id, ScheduleChange.parse(_typed_fields()))
    except BootfitError as error:
        return edit(id, Problem.of(error))
    return go_to("schedules.show", id=id)


@routes.get("/schedules/<id>/spec")
def edit_spec(id: str, error: BootfitError | None = None) -> Response:
    schedule = service().schedules.get(id)
    dataset = service().datasets.get(str(schedule.spec.dataset))
    typed = request.form or form.as_typed(schedule.as_asked, dataset) | watch.as_typed(schedule.watch)
    values = spec_form.values(dataset, typed, error) | {"watchable": watch.offered_by(schedule)}
    return page("schedule_spec.html", error.status if error else 200, schedule=schedule, **values)


@routes.post("/schedules/<id>/spec")
def save_spec(id: str) -> Response:
    if "more" in request.form:
        return edit_spec(id)
    reference = service().schedules.get(id).spec.dataset
    try:
        spec = form.read_spec(request.form, service().datasets.get(str(reference)))
        change = {"spec": spec.model_copy(update={"dataset": reference})} | watch.typed()
        service().scheduling.change(id, ScheduleChange.parse(change))
    except BootfitError as error:
        is_of_watch = str(error).startswith("watch")
        return edit_spec(id, form.ControlError("watch", str(error)) if is_of_watch else error)
    return go_to("schedules.show", id=id)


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


def _was_tried(run: Run) -> bool:
    """A version that was passed over for a newer one, after a pause, is no fault."""
    passed_over = run.status == "skipped" and run.error and run.error.status == ConflictError.status
    return run.status not in UNFINISHED and not passed_over


def _state(schedule: Schedule) -> str:
    runs = service().schedules.runs(schedule.id).page(None, 4).items
    ended = [f"{run.scheduled_for.timestamp()}:{run.pulling}:{run.status not in UNFINISHED}" for run in runs]
    tried = [f"{each.id}:{each.attempts}" for each in deliveries.newest(schedule.id).items]
    return " ".join(
        [
            *ended,
            *tried,
            f"{schedule.paused} {schedule.waiting_versions} {schedule.spec_revision} {schedule.watch}",
        ]
    )


def _fields_page(
    spec: Spec,
    dataset: Dataset | None,
    typed: Mapping[str, str],
    problem: Problem | None,
    watchable: Mapping[str, str],
    schedule: Schedule | None = None,
) -> Response:
    by_name = dataset and dataset.name and (not schedule or spec.dataset == dataset.name)
    choices = {NEW_VERSION: "Whenever the dataset has a new version"} if by_name else {}
    choices |= TIMES | {OTHER: "At the times of a cron expression"}
    values: dict[str, Any] = {
        "spec": spec,
        "dataset": dataset,
        "schedule": schedule,
        "typed": typed,
        "choices": choices,
        "watchable": watchable,
    }
    # A source that is no longer offered stays in the form, or saving would drop it unseen.
    kept = [schedule.pull.source] if schedule and schedule.pull else []
    values["sources"] = sorted({*kept, *(service().source_names() if by_name else ())})
    status = problem.status if problem else 200
    offered = {"zones": sorted(available_timezones()), "hooks": list(service().hooks.usable())}
    return page("schedule_form.html", status, problem=problem, **offered, **values)


def _typed_fields() -> dict[str, Any]:
    typed, when = request.form, request.form.get("when")
    texts = {name: typed.get(name, "").strip() for name in ("name", "keep")}
    return (
        dict.fromkeys(texts)
        | ScheduleFields.from_text({name: [text] for name, text in texts.items() if text})
        | watch.typed()
        | {
            "cron": None if when == NEW_VERSION else typed.get("cron", "") if when == OTHER else when,
            "timezone": typed.get("timezone") or "UTC",
            "on_new_version": when == NEW_VERSION,
            "notify": deliveries.typed_notify(),
            "pull": _typed_pull(),
        }
    )


def _typed_pull() -> dict[str, str] | None:
    source, table = request.form.get("source"), request.form.get("table", "").strip()
    if bool(source) != bool(table):
        raise SpecError("To read a table, choose its source and type its name.", hint="Or leave both blank.")
    return {"source": source, "table": table} if source else None


def _pulled_again(dataset: Dataset) -> dict[str, str]:
    """A dataset that came from a source is offered that table, daily."""
    origin = pulled.origin([dataset]) if dataset.name else None
    return origin.model_dump() | {"when": "0 6 * * *"} if origin else {}


def _as_typed(schedule: Schedule) -> dict[str, str]:
    cron = schedule.cron or ""
    return {
        "name": schedule.name or "",
        "when": NEW_VERSION if schedule.on_new_version else cron if cron in TIMES else OTHER,
        "cron": "" if cron in TIMES else cron,
        "timezone": schedule.timezone,
        **(schedule.pull.model_dump() if schedule.pull else {}),
        **watch.as_typed(schedule.watch),
        "keep": str(schedule.keep or ""),
        **deliveries.as_typed(schedule.notify),
    }
