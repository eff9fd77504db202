"""/v1/functions."""

from flask import Response
from flask_openapi.blueprint import APIBlueprint

from bootfit.contract.resources import FunctionList, ListedFunction
from bootfit.service.http.answers import answer
from bootfit.service.http.routing import REFUSALS, service

routes = APIBlueprint("functions_api", __name__, abp_tags=[{"name": "functions"}], abp_responses=REFUSALS)


@routes.get("/v1/functions", responses={200: FunctionList})
def list_functions() -> Response:
    """List the functions that this workspace may bootstrap"""
    items = [
        ListedFunction(name=name, version=entry.version, arguments={**entry.arguments})
        for name, entry in sorted(service().functions.items())
    ]
    return answer(FunctionList(items=items))
