"""The Flask application."""

import json
from functools import cache
from importlib.resources import files
from typing import Any

from flask import Flask, Request, Response, render_template, request
from flask_openapi.openapi import OpenAPI
from werkzeug.exceptions import BadRequest

from bootfit.contract.results import Problem
from bootfit.service import dashboard
from bootfit.service.http.access import Gate
from bootfit.service.http.answers import answer_errors, refuse_parameters
from bootfit.service.http.bodies import MAX_SPEC_BYTES, admit_body, refuse_repeats
from bootfit.service.operations import Service
from bootfit.service.routes import datasets, functions, health, hooks, jobs, plots, schedules
from bootfit.store.keys import Keys
from bootfit.version import __version__

PUBLIC = {"health.is_alive", "health.is_ready", "schema", "docs", "static", *dashboard.PUBLIC}


class _Request(Request):
    def _load_form_data(self) -> None:
        """werkzeug files a part that has no name under None."""
        super()._load_form_data()
        if None in self.form or None in self.files:
            raise BadRequest("A part of the form has no name. Give each one in its Content-Disposition.")


def create_app(behind: Service) -> Flask:
    app = OpenAPI(
        __name__,
        info={"title": "bootfit", "version": __version__, "summary": "Bootstrap inference on regressions"},
        operation_id_callback=lambda name, **_: name,
        validation_error_model=Problem,
        validation_error_callback=refuse_parameters,
        security_schemes={"key": {"type": "http", "scheme": "bearer"}},
        doc_ui=False,
        static_folder=str(files("flask_openapi_swagger") / "templates" / "swagger"),
        static_url_path="/docs",
    )
    app.request_class = _Request
    app.extensions["bootfit"] = behind
    app.config["MAX_FORM_MEMORY_SIZE"] = MAX_SPEC_BYTES
    app.before_request(Gate(Keys(behind.database), PUBLIC, require_key=behind.settings.require_key).check)
    app.before_request(admit_body)
    app.before_request(refuse_repeats)
    app.after_request(_harden)
    answer_errors(app)
    for routes in (
        jobs.routes,
        plots.routes,
        datasets.routes,
        schedules.routes,
        hooks.routes,
        functions.routes,
        health.routes,
    ):
        app.register_api(routes)
    _add_docs(app)
    dashboard.add_to(app)
    return app


def _add_docs(app: OpenAPI) -> None:
    app.openapi_version = "3.1.0"  # Client generators refuse 3.2.
    app.json.sort_keys = False  # type: ignore[attr-defined]
    document = cache(lambda prefix: _document(app) | ({"servers": [{"url": prefix}]} if prefix else {}))
    app.add_url_rule("/openapi.json", "schema", lambda: document(request.script_root))
    app.add_url_rule("/docs", "docs", lambda: render_template("docs.html"))


def _document(app: OpenAPI) -> Any:
    """Has `enum` for `const`, beside which openapi-python-client refuses the rest of a union."""

    def without_const(schema: dict[str, Any]) -> dict[str, Any]:
        if isinstance(schema.get("const"), str):
            schema["enum"] = [schema.pop("const")]
        return schema

    return json.loads(json.dumps(app.api_doc), object_hook=without_const) | {"security": [{"key": []}, {}]}


def _harden(response: Response) -> Response:
    response.headers["X-Content-Type-Options"] = "nosniff"
    response.headers["X-Frame-Options"] = "DENY"
    return response
