"""/v1/schedules"""

import io
from typing import Any

from flask import Response, request
from flask_openapi.blueprint import APIBlueprint
from pydantic import Field

from bootfit.contract.request import Request
from bootfit.contract.resources import (
    UNFINISHED,
    History,
    NewSchedule,
    Run,
    RunPage,
    Schedule,
    ScheduleChange,
    SchedulePage,
)
from bootfit.service.http.answers import answer
from bootfit.service.http.bodies import read_json
from bootfit.service.http.idempotency import Once
from bootfit.service.http.routing import REFUSALS, ById, Paging, Searching, service

routes = APIBlueprint("schedules_api", __name__, abp_tags=[{"name": "schedules"}], abp_responses=REFUSALS)


def _body(model: type[Request], example: dict[str, Any]) -> dict[str, Any]:
    schema = model.model_json_schema(ref_template="#/components/schemas/{model}")
    body = {"schema": {key: value for key, value in schema.items() if key != "$defs"}, "example": example}
    return {"required": True, "content": {"application/json": body}}


_EXAMPLE = {"name": "nightly", "cron": "30 2 * * *", "spec": {"dataset": "homes", "formula": "price ~ area"}}
CREATION, CHANGE = _body(NewSchedule, _EXAMPLE), _body(ScheduleChange, {"cron": "0 6 * * *"})


class OfTerm(Paging):
    term: str | None = Field(None, description="A term or derived quantity. By default, all.")
    limit: int = Field(1000, ge=1, le=1000, description="The most runs on a page.")


@routes.post("/v1/schedules", request_body=CREATION, responses={201: Schedule})
def create_schedule(header: Once) -> Response:
    """Rerun a spec by the clock, or on each new version of its dataset"""
    schedule = service().scheduling.create(
        NewSchedule.parse(read_json()), header.of_request(io.BytesIO(request.data))
    )
    return answer(schedule, 201, f"/v1/schedules/{schedule.id}")


@routes.get("/v1/schedules", responses={200: SchedulePage})
def list_schedules(query: Searching) -> Response:
    """List the schedules, newest first"""
    return answer(service().schedules.page(query.cursor, query.limit, query.q))


@routes.get("/v1/schedules/<id>", responses={200: Schedule})
def get_schedule(path: ById) -> Response:
    """Get a schedule"""
    return answer(service().schedules.get(path.id))


@routes.patch("/v1/schedules/<id>", request_body=CHANGE, responses={200: Schedule})
def change_schedule(path: ById) -> Response:
    """Change any of a schedule's fields, and keep its history"""
    service().schedules.get(path.id)  # A 404 comes before any fault in the body.
    return answer(service().scheduling.change(path.id, ScheduleChange.parse(read_json())))


@routes.delete("/v1/schedules/<id>", responses={204: None})
def delete_schedule(path: ById) -> Response:
    """Delete a schedule and its history; its jobs stay"""
    service().schedules.delete(path.id)
    return Response(status=204)


@routes.post("/v1/schedules/<id>/pause", responses={200: Schedule})
def pause_schedule(path: ById) -> Response:
    """Stop a schedule from firing"""
    return answer(service().schedules.pause(path.id))


@routes.post("/v1/schedules/<id>/resume", responses={200: Schedule})
def resume_schedule(path: ById) -> Response:
    """Let a paused schedule fire again"""
    return answer(service().scheduling.resume(path.id))


@routes.post("/v1/schedules/<id>/run", responses={201: Run, 202: Run})
def run_schedule(path: ById, header: Once) -> Response:
    """Run a schedule now, paused or not"""
    run = service().scheduling.run_now(path.id, header.of_request())
    return answer(run, 202 if run.status in UNFINISHED else 201, run.job and f"/v1/jobs/{run.job}")


@routes.get("/v1/schedules/<id>/runs", responses={200: RunPage})
def list_runs(path: ById, query: Paging) -> Response:
    """List a schedule's runs, newest first, each with its changes"""
    return answer(service().schedules.runs(path.id).page(query.cursor, query.limit))


@routes.get("/v1/schedules/<id>/history", responses={200: History})
def get_history(path: ById, query: OfTerm) -> Response:
    """Get a term's estimate and interval at each succeeded run"""
    return answer(service().schedules.runs(path.id).history(query.term or None, query.cursor, query.limit))
