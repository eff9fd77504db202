"""Answers and problem documents as HTTP responses."""

import logging
from typing import NoReturn

from flask import Flask, Response, request
from pydantic import BaseModel, ValidationError
from werkzeug.exceptions import HTTPException, InternalServerError

from bootfit.contract.results import Problem
from bootfit.errors import NO_ROOM, BootfitError, SpecError
from bootfit.store.database import UNAVAILABLE, is_disk_full

log = logging.getLogger(__name__)

PROBLEM = "application/problem+json"
DISK_FULL = Problem(
    type="urn:bootfit:problem:disk-full",
    title="The server's disk is full",
    status=507,
    detail="The server's disk is full, so this request stored nothing. Free some space, then send it again.",
)


def answer(model: BaseModel, status: int = 200, location: str | None = None) -> Response:
    """`location` is a path within the service, which may be served under a prefix."""
    headers = {"Location": request.script_root + location} if location else {}
    return Response(model.model_dump_json() + "\n", status, headers, mimetype="application/json")


def answer_errors(app: Flask) -> None:
    app.register_error_handler(BootfitError, lambda error: _refuse(Problem.of(error)))
    app.register_error_handler(HTTPException, _http_error)
    app.register_error_handler(OSError, _system_error)
    for kind in UNAVAILABLE:
        app.register_error_handler(kind, _database_error)


def refuse_parameters(error: ValidationError) -> NoReturn:
    first = error.errors()[0]
    name = first["loc"][0]
    if first["type"] == "extra_forbidden":
        raise SpecError(f"This route has no parameter {name!r:.80}.", hint="/docs lists those that it has.")
    raise SpecError(f"The parameter {name!r} cannot be {first['input']!r:.80}.", hint=f"{first['msg']}.")


def _refuse(problem: Problem) -> Response:
    headers = {"Retry-After": "2"} if problem.status in (429, 503) else {}
    return Response(
        problem.model_dump_json(exclude_none=True) + "\n", problem.status, headers, mimetype=PROBLEM
    )


def _http_error(error: HTTPException) -> Response:
    """Flask brings an unexpected exception here too, as a 500, once it has logged it."""
    problem = Problem(
        type="about:blank", title=error.name, status=error.code or 500, detail=str(error.description)
    )
    response = _refuse(problem)
    response.headers.extend((name, value) for name, value in error.get_headers() if name != "Content-Type")
    return response


def _system_error(error: OSError) -> Response:
    log.error("A request failed.", exc_info=error)
    return _refuse(DISK_FULL) if error.errno in NO_ROOM else _http_error(InternalServerError())


def _database_error(error: Exception) -> Response:
    log.warning("The database cannot be used: %s", error)
    if is_disk_full(error):
        return _refuse(DISK_FULL)
    detail = "The database is down, full or too busy. Try again shortly; the server's log has the cause."
    return _refuse(Problem(type="about:blank", title="Service Unavailable", status=503, detail=detail))
