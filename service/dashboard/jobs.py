"""Jobs, as they run and once they have ended."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any, get_args

from flask import Blueprint, Response, g, request, url_for

from bootfit import plots
from bootfit.contract.resources import UNFINISHED, Dataset, Job, JobFilter, ListedJob, Status
from bootfit.contract.results import Result, RowSection
from bootfit.contract.spec import PlotOptions
from bootfit.home import Home
from bootfit.plots.canvas import PANELS_A_PAGE
from bootfit.presentation import display
from bootfit.report import methods
from bootfit.service.dashboard import snippets
from bootfit.service.dashboard.pages import filters, go_to, page, paging
from bootfit.service.http.routing import awaited, service

routes = Blueprint("jobs", __name__)

_BRIEF_SECONDS = 0.5
"""Most jobs end within this, and so never show their progress."""
_CURVES = ("adoption", "levels", "quantiles")
"""These plots say at a glance what takes their tables many rows, so they come before them."""


@dataclass(frozen=True)
class Plot:
    job: str
    name: str
    title: str
    options: PlotOptions
    pages: int

    def url(self, suffix: str = "svg", **options: Any) -> str:
        query = self.options.model_dump(exclude_defaults=True) | options
        return url_for("plots.get_plot", id=self.job, name=self.name, suffix=suffix, **query)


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
    name, own = plots.leading(subject)
    lead = _plot(job, name, own)
    others = [_plot(job, *figure) for figure in plots.figures(subject)]
    detailed = replace(subject, options=PlotOptions.parse({"details": True}))
    if plots.row_count("intervals", detailed) > plots.row_count("intervals", subject):
        others.insert(0, _plot(job, "intervals", detailed))
    return {
        "lead": lead,
        "plot_is_first": name in _CURVES,
        "other_plots": [plot for plot in others if plot != lead],
        "sections": [name for name in get_args(RowSection) if result.section(name)],
        "methods": methods(result, job.spec),
    }


def _plot(job: Job, name: str, subject: plots.Subject) -> Plot:
    title = display.plot_title(name, subject.options.model) + ", of every row" * subject.options.details
    pages = math.ceil(plots.row_count(name, subject) / PANELS_A_PAGE)
    return Plot(job.id, name, title, subject.options, pages)
