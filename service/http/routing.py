"""What the routes share: the service behind them, and their parameters."""

from collections.abc import Callable
from functools import cache
from typing import Annotated, Any, cast

from flask import current_app, g
from flask_openapi.types import ResponseDict
from pydantic import BaseModel, Field, WithJsonSchema

from bootfit.contract.request import Request
from bootfit.contract.resources import UNFINISHED, Job, Search
from bootfit.service.http.exchange import exchange
from bootfit.service.operations import Service

MAX_WAIT_SECONDS = 60
_PROBLEM = {"application/problem+json": {"schema": {"$ref": "#/components/schemas/Problem"}}}
REFUSALS: ResponseDict = {
    "422": {"description": "The request cannot be used", "content": _PROBLEM},
    "default": {"description": "Any other problem", "content": _PROBLEM},
}


class Parameters(BaseModel):
    """flask-openapi asks for the schema of a query or headers on every request: a fifth of a poll's time."""

    @classmethod
    @cache
    def model_json_schema(cls, *arguments: Any, **options: Any) -> dict[str, Any]:  # type: ignore[override]
        return super().model_json_schema(*arguments, **options)


class ById(BaseModel):
    id: str


class Paging(Parameters, Request):
    cursor: Annotated[int | None, WithJsonSchema({"type": "string", "pattern": "^[0-9]+$"})] = Field(
        None, ge=0, lt=2**63, description="The `next` of the page before."
    )
    limit: int = Field(50, ge=1, le=1000, description="The most items on a page.")


class Searching(Paging, Search):
    pass


def service() -> Service:
    """Within the caller's workspace. A public route has no caller, and so cannot reach one."""
    return whole_service().within(g.caller.workspace)


def awaited(find: Callable[[], str], seconds: float) -> Job:
    """The job with the id that `find` gives, once it has ended or `seconds` have passed.

    The gateway does the waiting. It then drops this answer and calls the route again, which skips `find`.
    """
    current, seconds = exchange(), min(seconds, MAX_WAIT_SECONDS)
    if current is None:
        return service().job(find(), seconds)
    job = service().job(current.awaited or find())
    if seconds and job.status in UNFINISHED:
        current.awaited, current.seconds = job.id, seconds
    return job


def whole_service() -> Service:
    return cast(Service, current_app.extensions["bootfit"])
