"""From a file to a submitted job."""

from collections.abc import Mapping
from itertools import chain, count
from pathlib import PurePath
from typing import BinaryIO, cast

from flask import Blueprint, Response, request

from bootfit.contract.resources import Dataset, JobFilter, PulledDataset
from bootfit.contract.results import Problem
from bootfit.contract.spec import ReadOptions
from bootfit.errors import BootfitError, SheetsError, SpecError
from bootfit.service.dashboard import deliveries, form, pulled, spec_form, starts
from bootfit.service.dashboard.jobs import with_datasets
from bootfit.service.dashboard.pages import filters, go_to, page, paging
from bootfit.service.datasets import SentFile
from bootfit.service.http.idempotency import of_form
from bootfit.service.http.routing import service

routes = Blueprint("datasets", __name__)

_RECENT, _VERSIONS = 5, 20


@routes.get("/")
def home(problem: Problem | None = None, pull_problem: Problem | None = None) -> Response:
    datasets, jobs = (
        service().datasets.page(None, _RECENT),
        service().jobs.page(None, _RECENT, JobFilter.parse({"scheduled": False})),
    )
    values = {"datasets": datasets.items, "jobs": with_datasets(jobs.items), "problem": problem}
    refused, sources = problem or pull_problem, service().source_names()
    return page(
        "home.html", refused.status if refused else 200, sources=sources, pull_problem=pull_problem, **values
    )


@routes.post("/example")
def run_example() -> Response:
    return go_to("jobs.show", id=service().submit_example())


@routes.get("/datasets")
def index() -> Response:
    return page("datasets.html", listed=service().datasets.page(*paging(), filters().q))


@routes.post("/datasets")
def upload() -> Response:
    try:
        dataset = service().add_dataset(
            _sent_file(request.form.get("name", "").strip() or _unused_name(_file_stem())), of_form()
        )
    except BootfitError as error:
        return home(Problem.of(error))
    return go_to("datasets.show", id=dataset.id)


@routes.post("/datasets/pull")
def pull() -> Response:
    source, table, name = (request.form.get(field, "").strip() for field in ("source", "table", "dataset"))
    try:
        if not table:
            raise SpecError("No table was named.", hint="Type the name of a table or view.")
        asked = PulledDataset.parse({"source": source, "table": table, "name": name or _unused_name(table)})
        dataset = service().pull_dataset(asked, of_form())
    except BootfitError as error:
        return home(pull_problem=Problem.of(error))
    return go_to("datasets.show", id=dataset.id)


@routes.post("/datasets/<id>/pull")
def pull_again(id: str) -> Response:
    dataset = service().datasets.get(id)
    versions = _versions(dataset)
    try:
        if not (origin := pulled.origin(versions)):
            raise SpecError("This dataset came from no source that is still offered.")
        newest = service().pull_dataset(PulledDataset(**dict(origin), name=dataset.name), of_form())
    except BootfitError as error:
        return _form_page(dataset, {}, pull_problem=Problem.of(error))
    return go_to("datasets.show", id=newest.id, unchanged=1 if newest.id == versions[0].id else None)


@routes.post("/datasets/<id>/versions")
def add_version(id: str) -> Response:
    """Rows go after the newest version's, which may be a colleague's since the page was loaded."""
    name = service().datasets.get(id).name
    try:
        if request.form.get("how") == "replace":
            return go_to("datasets.show", id=service().add_dataset(_sent_file(name), of_form()).id)
        longer = service().append_rows(name or id, _sent_file(None), of_form())
    except SheetsError as error:
        return _form_page(service().datasets.get(id), {}, upload_problem=Problem.of(error))
    return go_to("datasets.show", id=longer.id, appended=1)


@routes.get("/datasets/<id>")
def show(id: str) -> Response:
    dataset, like = service().datasets.get(id), request.args.get("like")
    if (question := request.args.get("start")) in starts.QUESTIONS and not like:
        start = starts.for_question(question, service().describe(id))
        return _form_page(dataset, start.typed, start=start)
    typed = form.as_typed(service().job(like).as_asked, dataset) if like else {}
    return _form_page(dataset, typed)


@routes.get("/datasets/<id>/summary")
def summary(id: str) -> Response:
    return page("summary.html", dataset=service().datasets.get(id), description=service().describe(id))


@routes.post("/datasets/<id>")
def run(id: str) -> Response:
    dataset = service().datasets.get(id)
    if "more" in request.form:
        return _form_page(dataset, request.form)
    try:
        spec, once = form.read_spec(request.form, dataset), of_form()
        return go_to("jobs.show", id=service().submit(spec, key=once.key if once else None))
    except BootfitError as error:
        return _form_page(dataset, request.form, error)


@routes.post("/datasets/<id>/check")
def check(id: str) -> Response:
    """What `run` would say against the form, for the page to show while it is being filled in."""
    dataset = service().datasets.get(id)
    try:
        service().check(form.read_spec(request.form, dataset))
    except BootfitError as error:
        return page("verdict.html", **spec_form.values(dataset, request.form, error))
    return page("verdict.html")


@routes.post("/datasets/<id>/delete")
def delete(id: str) -> Response:
    service().datasets.delete(id)
    return go_to("datasets.index")


def _form_page(
    dataset: Dataset,
    typed: Mapping[str, str],
    error: BootfitError | None = None,
    upload_problem: Problem | None = None,
    pull_problem: Problem | None = None,
    start: starts.Start | None = None,
) -> Response:
    versions = _versions(dataset)
    schedules = service().schedules.of_datasets({dataset.id, dataset.name or ""})
    jobs = service().jobs.page(
        None, _RECENT, JobFilter.parse({"dataset": dataset.name or dataset.id, "scheduled": False})
    )
    values = spec_form.values(dataset, typed, error) | {
        "versions": versions,
        "origin": pulled.origin(versions),
    }
    values |= {
        "jobs": with_datasets(jobs.items),
        "schedules": schedules,
        "unreached": deliveries.unreached(schedules),
        "pull_problem": pull_problem,
        "start": start,
    }
    refusal = error or upload_problem or pull_problem
    return page("dataset.html", refusal.status if refusal else 200, upload_problem=upload_problem, **values)


def _versions(dataset: Dataset) -> list[Dataset]:
    return service().datasets.versions(dataset.name, _VERSIONS) if dataset.name else []


def _sent_file(name: str | None) -> SentFile:
    if not (sent := request.files.get("file")):
        raise SpecError("No file was chosen.", hint="Choose one, or drop it on the page.")
    options = {field: [text] for field in ReadOptions.model_fields if (text := request.form.get(field))}
    if sheet := request.form.get("picked_sheet"):
        options["sheet"] = [sheet]
    return SentFile(cast(BinaryIO, sent.stream), sent.filename or "", name, ReadOptions.parse_text(options))


def _file_stem() -> str:
    filename = request.files["file"].filename if "file" in request.files else ""
    return PurePath(filename or "").stem


def _unused_name(wanted: str) -> str:
    """Another file called data.csv must not become a version of the first, and set off its schedules."""
    stem = "".join(filter(str.isprintable, wanted[:150])) or "table"
    names = chain([stem], (f"{stem} ({number})" for number in count(2)))
    return next(name for name in names if not service().datasets.versions(name, 1))
