"""/v1/hooks, and the deliveries of schedules and jobs."""

from flask import Response
from flask_openapi.blueprint import APIBlueprint

from bootfit.contract.notifications import Delivery, DeliveryPage, HookList, ListedHook
from bootfit.service.http.answers import answer
from bootfit.service.http.idempotency import Once
from bootfit.service.http.routing import REFUSALS, ById, Paging, service

routes = APIBlueprint("hooks_api", __name__, abp_tags=[{"name": "hooks"}], abp_responses=REFUSALS)


@routes.get("/v1/hooks", responses={200: HookList})
def list_hooks() -> Response:
    """List the hooks that this workspace may use"""
    return answer(HookList(items=[ListedHook(name=name) for name in service().hooks.usable()]))


@routes.get("/v1/schedules/<id>/deliveries", responses={200: DeliveryPage})
def list_schedule_deliveries(path: ById, query: Paging) -> Response:
    """List a schedule's calls to its hook, newest first"""
    schedule = service().schedules.get(path.id)
    return answer(service().hooks.deliveries.of_schedule(schedule.id, query.cursor, query.limit))


@routes.post("/v1/schedules/<id>/test", responses={202: Delivery})
def send_test(path: ById, header: Once) -> Response:
    """Send a test to a schedule's hook"""
    return answer(service().hooks.send_test(service().schedules.get(path.id), header.of_request()), 202)


@routes.get("/v1/jobs/<id>/deliveries", responses={200: DeliveryPage})
def list_job_deliveries(path: ById, query: Paging) -> Response:
    """List the calls to a hook about a job"""
    job = service().job(path.id)
    return answer(service().hooks.deliveries.of_job(job.id, query.cursor, query.limit))
