"""Plots and reports."""

from typing import Any, Literal

from flask import Response
from flask_openapi.blueprint import APIBlueprint
from pydantic import Field

from bootfit import plots
from bootfit.contract.request import Request
from bootfit.contract.spec import PlotOptions
from bootfit.presentation.display import source
from bootfit.report import report
from bootfit.service.http.routing import REFUSALS, ById, service
from bootfit.service.schedules.timetable import zone

routes = APIBlueprint("plots", __name__, abp_tags=[{"name": "plots"}], abp_responses=REFUSALS)

IMAGES = {"svg": "image/svg+xml", "png": "image/png"}
IMAGE: dict[str, Any] = {"content": {kind: {} for kind in IMAGES.values()}}
# An SVG or a report is a document of the service's own origin, so it may run and fetch nothing.
_INERT = {"Content-Security-Policy": "default-src 'none'; img-src data:; style-src 'unsafe-inline'; sandbox"}


class ByImage(ById):
    suffix: Literal["svg", "png"]


class ByPlot(ByImage):
    name: str = Field(description=f"One of {', '.join(plots.PLOTS)}.")


class HistoryOptions(Request):
    term: str | None = Field(None, description="By default, all.")
    page: int = Field(1, ge=1, description="Of 40 terms.")
    narrow: bool = Field(False, description="Laid out for a phone's width.")
    timezone: str | None = Field(None, description="That of the axis. By default, the schedule's.")


@routes.get("/v1/schedules/<id>/plots/history.<suffix>", responses={200: IMAGE})
def get_history_plot(path: ByImage, query: HistoryOptions) -> Response:
    """Draw a schedule's last 1,000 runs"""
    history = service().schedules.runs(path.id).history(query.term or None, None, 1000)
    place = zone(query.timezone or service().schedules.get(path.id).timezone)
    return _image(
        plots.render(plots.history(history, query.page, place, query.narrow), path.suffix), path.suffix
    )


@routes.get("/v1/jobs/<id>/plots/<name>.<suffix>", responses={200: IMAGE})
def get_plot(path: ByPlot, query: PlotOptions) -> Response:
    """Draw one of a job's plots"""
    result, spec = service().result(path.id), service().jobs.recipe(path.id).spec

    def drawn() -> bytes:
        return plots.render(
            plots.draw(path.name, plots.Subject(result, service().sketch(path.id), spec, query)), path.suffix
        )

    return _image(
        service().memo.get((path.id, path.name, path.suffix, query.model_dump_json()), drawn), path.suffix
    )


@routes.get("/v1/jobs/<id>/sketch", responses={200: {"content": {"application/json": {}}}})
def get_sketch(path: ById) -> Response:
    """Get the data behind the plots, which the Python client draws from"""
    service().result(path.id)
    return Response(service().jobs.document(path.id, "sketch"), mimetype="application/json")


@routes.get("/v1/jobs/<id>/report.html", responses={200: {"content": {"text/html": {}}}})
def get_report(path: ById) -> Response:
    """Get the whole result as one self-contained page"""
    result, spec = service().result(path.id), service().jobs.recipe(path.id).spec
    origin = source(service().kept_dataset(spec.dataset))
    page = service().memo.get(
        (path.id, origin), lambda: report(result, spec, service().sketch(path.id), origin).encode()
    )
    return Response(page, headers=_INERT | {"Cache-Control": "no-store"}, mimetype="text/html")


def _image(content: bytes, suffix: str) -> Response:
    return Response(content, headers=_INERT, mimetype=IMAGES[suffix])
