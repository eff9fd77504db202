"""/v1/jobs"""

from collections.abc import Callable, Iterator

from flask import Response, request
from flask_openapi.blueprint import APIBlueprint
from pydantic import Field

from bootfit.contract.request import Request
from bootfit.contract.resources import UNFINISHED, Job, JobFilter, JobPage
from bootfit.contract.results import Covariance, Resample, RowSection
from bootfit.contract.spec import Spec
from bootfit.exports import FORMATS, Uncertainty, format_named
from bootfit.service import downloads
from bootfit.service.http.answers import answer
from bootfit.service.http.bodies import FORM, form_schema, read_submission
from bootfit.service.http.idempotency import Once
from bootfit.service.http.routing import REFUSALS, ById, Paging, Parameters, awaited, service

routes = APIBlueprint("jobs_api", __name__, abp_tags=[{"name": "jobs"}], abp_responses=REFUSALS)

CSV, PARQUET = "text/csv", "application/vnd.apache.parquet"
SUBMISSION = {
    "required": True,
    "content": {
        "application/json": {
            "schema": {"$ref": "#/components/schemas/Spec"},
            "example": {"dataset": "homes", "formula": "price ~ area", "seed": 1},
        },
        FORM: {"schema": form_schema(Spec)},
    },
}


class Waiting(Parameters, Request):
    wait: float = Field(0, ge=0, description="Hold the answer until the job ends, for up to 60 seconds.")


class Submitting(Waiting):
    notify: str | None = Field(None, description="The hook to call when the job ends.")


class Listing(Paging, JobFilter):
    pass


class Section(Parameters, Request):
    of: RowSection | None = Field(None, description="By default the terms or, with no formula, `derived`.")


class Layout(Parameters, Request):
    uncertainty: Uncertainty = Field("interval", description="What stands under a paper's estimates.")


class ByFormat(ById):
    suffix: str = Field(description=f"One of {', '.join(FORMATS)}.")


class ByReplicate(ById):
    k: int = Field(description="The replicate's number, from 1.")


@routes.post("/v1/jobs", request_body=SUBMISSION, responses={201: Job, 202: Job})
def submit_job(query: Submitting, header: Once) -> Response:
    """Submit a job, on a stored dataset or with its file"""
    job = awaited(lambda: service().submit(*read_submission(), header.key, query.notify), query.wait)
    return answer(job, 202 if job.status in UNFINISHED else 201, f"/v1/jobs/{job.id}")


@routes.get("/v1/jobs", responses={200: JobPage})
def list_jobs(query: Listing) -> Response:
    """List the jobs, newest first, without their results"""
    return answer(service().jobs.page(query.cursor, query.limit, query))


@routes.get("/v1/jobs/<id>", responses={200: Job, 304: None})
def get_job(path: ById, query: Waiting) -> Response:
    """Get a job, with its progress or its result"""
    response = answer(awaited(lambda: path.id, query.wait))
    response.cache_control.no_cache = True
    response.add_etag()
    response.make_conditional(request)
    return response


@routes.delete("/v1/jobs/<id>", responses={204: None})
def delete_job(path: ById) -> Response:
    """Delete a job and its replicates, stopping it if need be"""
    service().jobs.delete(path.id)
    return Response(status=204)


@routes.post("/v1/jobs/<id>/cancel", responses={200: Job})
def cancel_job(path: ById) -> Response:
    """Stop a job"""
    return answer(service().jobs.cancel(path.id))


@routes.get("/v1/jobs/<id>/replicates.csv", responses={200: {"content": {CSV: {}}}})
def download_csv(path: ById, query: Section) -> Response:
    """Download the replicates as CSV"""
    return _download(path.id, query.of, downloads.as_csv, CSV, "csv")


@routes.get("/v1/jobs/<id>/replicates.parquet", responses={200: {"content": {PARQUET: {}}}})
def download_parquet(path: ById, query: Section) -> Response:
    """Download the replicates as Parquet"""
    return _download(path.id, query.of, downloads.as_parquet, PARQUET, "parquet")


@routes.get(
    "/v1/jobs/<id>/table.<suffix>",
    responses={200: {"content": {each.media_type: {} for each in FORMATS.values()}}},
)
def download_table(path: ByFormat, query: Layout) -> Response:
    """Download the results: a paper's table as md, tex or xlsx, or a row a quantity as csv"""
    chosen = format_named(path.suffix)
    content = chosen.write(service().result(path.id), service().jobs.recipe(path.id).spec, query.uncertainty)
    headers = {"Content-Disposition": f"attachment; filename={path.id}-table.{path.suffix}"}
    return Response(content, headers=headers, mimetype=chosen.media_type)


@routes.get("/v1/jobs/<id>/covariance", responses={200: Covariance})
def get_covariance(path: ById) -> Response:
    """Get the covariance matrix of the replicates"""
    return Response(service().covariance(path.id), mimetype="application/json")


@routes.get("/v1/jobs/<id>/resamples/<k>", responses={200: Resample})
def get_resample(path: ByReplicate) -> Response:
    """Get the rows and weights that give replicate k"""
    return Response(service().resample(path.id, path.k), mimetype="application/json")


def _download(
    job_id: str,
    section: RowSection | None,
    write: Callable[[downloads.Replicates], Iterator[bytes]],
    mimetype: str,
    suffix: str,
) -> Response:
    body = write(service().replicates(job_id, section))
    headers = {
        "Content-Disposition": f"attachment; filename={job_id}{f'-{section}' if section else ''}.{suffix}"
    }
    return Response(body, headers=headers, mimetype=mimetype)
