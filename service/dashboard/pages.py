"""What every page shares: its templates, its headers, and how a refusal is shown."""

import secrets
from collections.abc import Callable, Mapping
from datetime import datetime
from typing import Any

import jinja2
from flask import Blueprint, Response, g, request, url_for
from markupsafe import Markup, escape

from bootfit import report
from bootfit.contract.notifications import USUAL_OCCASIONS
from bootfit.contract.resources import Anytime, JobFilter
from bootfit.contract.results import Problem
from bootfit.contract.spec import ReadOptions, Spec
from bootfit.formula.deparse import spelt
from bootfit.presentation import display, display_runs
from bootfit.service.dashboard.wording import on_screen
from bootfit.service.http.access import COOKIE, csrf_token
from bootfit.service.http.answers import PROBLEM
from bootfit.service.http.routing import Paging
from bootfit.service.schedules.timetable import in_words

routes = Blueprint("pages", __name__, static_folder="static", static_url_path="/static")

_HEADERS = {
    "Content-Security-Policy": "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'",
    "Referrer-Policy": "same-origin",
    "Cache-Control": "no-store",
}


def _time(moment: datetime | None) -> Markup:
    """The page's script turns it into the reader's own time."""
    if moment is None:
        return Markup()
    return Markup('<time datetime="{}">{}</time>').format(moment.isoformat(), display_runs.utc_time(moment))


def _dated(
    anytime: Mapping[str, Anytime], describe: Callable[[Mapping[str, Anytime], display_runs.Clock], str]
) -> Markup:
    """A sentence on decisions, with its dates marked as times. The names are the only text of the user's."""
    return Markup(describe({escape(name): row for name, row in anytime.items()}, _time))


_TEMPLATES = jinja2.Environment(
    loader=jinja2.ChoiceLoader([jinja2.PackageLoader("bootfit.service.dashboard"), report.LOADER]),
    autoescape=True,
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters.update(time=_time, dated=_dated, cell=display.cell, spelt=spelt, thousands="{:,}".format)
_TEMPLATES.filters.update(in_words=in_words, on_screen=on_screen)
_TEMPLATES.globals.update(
    display=display,
    display_runs=display_runs,
    clock=_time,
    url_for=url_for,
    request=request,
    g=g,
    csrf_token=csrf_token,
    random_token=secrets.token_hex,
    COOKIE=COOKIE,
    USUAL_OCCASIONS=USUAL_OCCASIONS,
    Spec=Spec,
    ReadOptions=ReadOptions,
)


def page(template: str, status: int = 200, **values: Any) -> Response:
    return Response(_TEMPLATES.get_template(template).render(values), status, _HEADERS, mimetype="text/html")


def go_to(endpoint: str, **values: Any) -> Response:
    return Response(status=303, headers={"Location": url_for(endpoint, **values)})


def paging() -> tuple[int | None, int]:
    asked = Paging.parse({"cursor": request.args.get("cursor"), "limit": 25})
    return asked.cursor, asked.limit


def filters() -> JobFilter:
    return JobFilter.parse(
        {name: request.args.get(name, "").strip() or None for name in JobFilter.model_fields}
    )


@routes.get("/static/reading.css")
def reading_style() -> Response:
    """The report's own, so that a result reads alike in both."""
    return Response(_TEMPLATES.get_template("reading.css").render(), mimetype="text/css")


@routes.after_app_request
def show_problem(response: Response) -> Response:
    """Outside the API, a browser gets a problem document as a page."""
    browsing = "text/html" in request.accept_mimetypes.values() or request.path == "/"
    if response.mimetype != PROBLEM or request.path.startswith("/v1/") or not browsing:
        return response
    if response.status_code == 401:
        return go_to("sign_in.form", next=request.full_path.rstrip("?") if request.method == "GET" else None)
    return page("refused.html", response.status_code, problem=Problem.model_validate_json(response.data))
