"""/v1/datasets"""

from flask import Response
from flask_openapi.blueprint import APIBlueprint

from bootfit.resources import Dataset, DatasetPage
from bootfit.results import Description
from bootfit.service.answers import answer
from bootfit.service.bodies import FORM, form_schema, read_upload
from bootfit.service.routing import REFUSALS, ById, Paging, service

routes = APIBlueprint("datasets", __name__, abp_tags=[{"name": "datasets"}], abp_responses=REFUSALS)

UPLOAD = {"required": True, "content": {FORM: {"schema": form_schema()}}}


@routes.post("/v1/datasets", request_body=UPLOAD, responses={201: Dataset})
def upload_dataset() -> Response:
    """Store a table"""
    dataset = service().add_dataset(read_upload())
    return answer(dataset, 201, f"/v1/datasets/{dataset.id}")


@routes.get("/v1/datasets", responses={200: DatasetPage})
def list_datasets(query: Paging) -> Response:
    """List the datasets, newest first"""
    return answer(service().datasets.page(query.cursor, query.limit))


@routes.get("/v1/datasets/<path:id>", responses={200: Dataset})
def get_dataset(path: ById) -> Response:
    """Get a dataset, by its id or its name"""
    return answer(service().datasets.get(path.id))


@routes.get("/v1/datasets/<path:id>/description", responses={200: Description})
def describe_dataset(path: ById) -> Response:
    """Summarise each column, and correlate the numbers"""
    return answer(service().describe(path.id))


@routes.delete("/v1/datasets/<path:id>", responses={204: None})
def delete_dataset(path: ById) -> Response:
    """Delete a dataset that no unfinished job needs"""
    service().datasets.delete(path.id)
    return Response(status=204)
