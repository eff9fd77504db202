"""Jobs, as they run and once they have ended."""

import math
from collections.abc import Sequence
from typing import Any, get_args

from flask import Blueprint, Response, g, request

from bootfit import plots
from bootfit.contract.resources import UNFINISHED, Dataset, Job, JobFilter, ListedJob, Status
from bootfit.contract.results import Result, RowSection
from bootfit.home import Home
from bootfit.plots.canvas import PANELS_A_PAGE
from bootfit.report import methods
from bootfit.service.dashboard import snippets
from bootfit.service.dashboard.pages import filters, go_to, page, paging
from bootfit.service.http.routing import awaited, service

routes = Blueprint("jobs", __name__)

_BRIEF_SECONDS = 0.5
"""Most jobs end within this, and so never show their progress."""


@routes.get("/jobs")
def index() -> Response:
    wanted = filters()
    if not request.args.keys() & JobFilter.model_fields.keys():
        wanted = wanted.model_copy(update={"scheduled": False})
    if (
        wanted.dataset
        and not service().jobs.page(None, 1, JobFilter.parse({"dataset": wanted.dataset})).items
    ):
        listed = service().jobs.page(*paging(), wanted.model_copy(update={"dataset": None}), wanted.dataset)
    else:
        listed = service().jobs.page(*paging(), wanted)
    return page("jobs.html", listed=listed, jobs=with_datasets(listed.items), statuses=get_args(Status))


@routes.get("/jobs/<id>")
def show(id: str) -> Response:
    job = awaited(lambda: id, _BRIEF_SECONDS)
    address = request.root_url.rstrip("/")
    return page(
        "job.html",
        job=job,
        running=job.status in UNFINISHED,
        schedule=job.schedule and service().schedules.get(job.schedule),
        dataset=service().kept_dataset(job.spec.dataset),
        curl=snippets.as_curl(job.spec, address, g.caller, Home(service().settings.home)),
        python=snippets.as_python(job.spec, address, g.caller),
        **(_findings(job, job.result) if job.result else {}),
    )


@routes.post("/jobs/<id>/cancel")
def cancel(id: str) -> Response:
    if service().job(id).status in UNFINISHED:
        service().jobs.cancel(id)
    return go_to("jobs.show", id=id)


@routes.post("/jobs/<id>/delete")
def delete(id: str) -> Response:
    service().jobs.delete(id)
    return go_to("jobs.index")


def with_datasets(jobs: Sequence[ListedJob]) -> list[tuple[ListedJob, Dataset | None]]:
    datasets = {each: service().kept_dataset(each) for each in {job.spec.dataset for job in jobs}}
    return [(job, datasets[job.spec.dataset]) for job in jobs]


def _findings(job: Job, result: Result) -> dict[str, Any]:
    subject = plots.Subject(result, service().sketch(job.id), job.spec)
    return {
        "figures": [(name, own.options.model) for name, own in plots.figures(subject)],
        "pages": math.ceil(len(subject.rows()) / PANELS_A_PAGE),
        "sections": [name for name in get_args(RowSection) if result.section(name)],
        "methods": methods(result, job.spec),
    }
