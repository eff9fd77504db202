"""/v1/datasets"""

import io
import shutil
import tempfile
from typing import BinaryIO, cast

from flask import Response, request
from flask_openapi.blueprint import APIBlueprint

from bootfit.contract.resources import Dataset, DatasetPage, ListedSource, PulledDataset, SourceList
from bootfit.contract.results import Description
from bootfit.errors import TableError
from bootfit.service.datasets import SentFile
from bootfit.service.http.answers import answer
from bootfit.service.http.bodies import FORM, form_schema, read_json, read_upload
from bootfit.service.http.idempotency import Once
from bootfit.service.http.routing import REFUSALS, ById, Searching, service
from bootfit.tables.records import is_json

routes = APIBlueprint("datasets_api", __name__, abp_tags=[{"name": "datasets"}], abp_responses=REFUSALS)

_PULL = {
    "schema": PulledDataset.model_json_schema(),
    "example": {"name": "orders", "source": "warehouse", "table": "orders"},
}
UPLOAD = {"required": True, "content": {FORM: {"schema": form_schema()}, "application/json": _PULL}}
_FORM = form_schema()
del _FORM["properties"]["name"]
_RECORDS = {"schema": {"type": "array", "items": {"type": "object"}}, "example": [{"price": 1.5, "area": 2}]}
ROWS = {"required": True, "content": {"application/json": _RECORDS, FORM: {"schema": _FORM}}}


@routes.post("/v1/datasets", request_body=UPLOAD, responses={201: Dataset})
def upload_dataset(header: Once) -> Response:
    """Store a table, from a file or from a source"""
    if request.is_json:
        if not isinstance(body := read_json(), dict) or not body.keys() & {"source", "table"}:
            hint = "To upload a file, send a form: with curl, -F file=@PATH."
            raise TableError("As JSON, a dataset needs its `name`, `source` and `table`.", hint=hint)
        asked = PulledDataset.parse(body)
        dataset = service().pull_dataset(asked, header.of_request(io.BytesIO(request.data)))
    else:
        dataset = service().add_dataset(read_upload(), header.of_request())
    return answer(dataset, 201, f"/v1/datasets/{dataset.id}")


@routes.get("/v1/sources", responses={200: SourceList})
def list_sources() -> Response:
    """List the databases whose tables this workspace may read"""
    return answer(SourceList(items=[ListedSource(name=name) for name in service().source_names()]))


@routes.post("/v1/datasets/<path:id>/rows", request_body=ROWS, responses={201: Dataset})
def append_rows(path: ById, header: Once) -> Response:
    """Make a named dataset's next version, with these rows below its own"""
    service().datasets.table(path.id)  # A 404 comes before any fault in the body.
    if request.is_json:
        with tempfile.SpooledTemporaryFile(max_size=2**20) as records:
            shutil.copyfileobj(request.stream, records)
            records.seek(0)
            if not is_json(records):
                raise TableError("The body is not JSON records.", hint='Send rows as [{"x": 1, "y": 2}].')
            records.seek(0)
            file = SentFile(cast(BinaryIO, records), "rows.json")
            dataset = service().append_rows(path.id, file, header.of_request(file.stream))
    else:
        dataset = service().append_rows(path.id, read_upload(), header.of_request())
    return answer(dataset, 201, f"/v1/datasets/{dataset.id}")


@routes.get("/v1/datasets", responses={200: DatasetPage})
def list_datasets(query: Searching) -> Response:
    """List the datasets, newest first"""
    return answer(service().datasets.page(query.cursor, query.limit, query.q))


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
    """Delete a dataset that no unfinished job or schedule needs"""
    service().datasets.delete(path.id)
    return Response(status=204)
