"""A bootfit service, from Python."""

import io
import json
import secrets
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import TYPE_CHECKING, Any, Self, TypeVar
from urllib.parse import quote

from pydantic import ValidationError

from bootfit.analysis import Analysis, path_of, read_fields
from bootfit.arrays import Floats
from bootfit.client.connection import Connection
from bootfit.contract.notifications import Delivery, DeliveryPage, HookList
from bootfit.contract.request import Request
from bootfit.contract.resources import (
    UNFINISHED,
    Dataset,
    DatasetPage,
    FunctionList,
    History,
    Job,
    JobPage,
    ListedFunction,
    ListedJob,
    NewSchedule,
    PulledDataset,
    Run,
    RunPage,
    Schedule,
    ScheduleChange,
    SchedulePage,
    SourceList,
    Status,
)
from bootfit.contract.results import Answer, Description, RowSection
from bootfit.contract.sketch import Sketch
from bootfit.contract.spec import ReadOptions, Spec
from bootfit.errors import BootfitError, CancelledError, NotFoundError, TableError, UnavailableError
from bootfit.files import opened
from bootfit.presentation.terminal import progress_bar

if TYPE_CHECKING:
    from bootfit.analysis import Data

Kind = TypeVar("Kind", bound=Answer)
_POLL_SECONDS = 0.5


class Client:
    """Errors are those of `bootfit.errors`, with the service's message.

    A job, dataset or schedule is named by the object that this gave for it, or by its id.
    """

    def __init__(
        self, url: str = "http://127.0.0.1:8000", key: str | None = None, *, patience: float = 60
    ) -> None:
        """With no `key`, your own `bootfit serve` on this machine is sent its local key.

        While the service is down, calls are retried for `patience` seconds.
        """
        self._connection = Connection(url, key, patience)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self._connection.http.close()

    def fit(
        self, data: "Data | Dataset", formula: str | None = None, *, progress: bool = True, **fields: Any
    ) -> Analysis:
        """As `bootfit.fit`, with the same numbers. Interrupting it cancels the job."""
        job = self.submit(data, formula, **fields)
        try:
            return self.wait(job, progress=progress)
        except KeyboardInterrupt:
            with suppress(BootfitError):
                self._ask(Job, "POST", _path("jobs", job, "cancel"), repeatable=False)
            raise

    def submit(
        self,
        data: "Data | Dataset",
        formula: str | None = None,
        *,
        name: str | None = None,
        notify: str | None = None,
        **fields: Any,
    ) -> Job:
        """Start a job and return at once. `name` names the dataset that `data` becomes.

        `notify` is the hook to call when the job ends.
        """
        query = {} if notify is None else {"notify": notify}
        spec, options = read_fields(formula, fields)
        if isinstance(data, Dataset):
            for unused in _form(options) | ({"name": name} if name else {}):
                raise TableError(f"{unused!r} does not apply to a stored dataset.", hint="Leave it out.")
            body = spec.model_dump(exclude_unset=True) | {"dataset": data.id}
            return self._make(Job, "/v1/jobs", params=query, json=body)
        with _upload(data, options, name, _form(spec)) as request:
            return self._make(Job, "/v1/jobs", params=query, **request)

    def wait(self, job: ListedJob | str | None, *, progress: bool = True) -> Analysis:
        """The job's result once it has ended, or its error."""
        if job is None:
            raise NotFoundError("There is no job to wait for.", hint="If it is a run's, see the run's error.")
        with progress_bar(progress) as show:
            while True:
                asked = time.monotonic()
                found = self._ask(Job, "GET", _path("jobs", job), params={"wait": _POLL_SECONDS})
                if found.status not in UNFINISHED:
                    return self._analysis(found)
                show(found.progress.done, found.progress.total)
                time.sleep(
                    max(0, asked + _POLL_SECONDS - time.monotonic())
                )  # a stopping service answers at once

    def job(self, job: ListedJob | str) -> Job:
        return self._ask(Job, "GET", _path("jobs", job))

    def jobs(
        self,
        *,
        status: Status | None = None,
        dataset: Dataset | str | None = None,
        schedule: Schedule | str | None = None,
        q: str | None = None,
    ) -> Iterator[ListedJob]:
        """`q` is text in the spec."""
        return self._each(JobPage, "/v1/jobs", status=status, dataset=dataset, schedule=schedule, q=q)

    def cancel(self, job: ListedJob | str) -> Job:
        return self._ask(Job, "POST", _path("jobs", job, "cancel"))

    def delete_job(self, job: ListedJob | str) -> None:
        self._delete(_path("jobs", job))

    def upload(self, data: "Data", name: str | None = None, **options: Any) -> Dataset:
        """The same name again makes its next version."""
        with _upload(data, ReadOptions.parse(options), name, {}) as request:
            return self._make(Dataset, "/v1/datasets", **request)

    def sources(self) -> list[str]:
        """The names of the databases that `pull` may read."""
        return [each.name for each in self._ask(SourceList, "GET", "/v1/sources").items]

    def pull(self, source: str, table: str, name: str | None = None) -> Dataset:
        """Read a source's table or view. Unchanged rows make no version of `name`."""
        body = PulledDataset.parse({"source": source, "table": table, "name": name})
        return self._make(Dataset, "/v1/datasets", json=body.model_dump())

    def append(self, name: str, data: "Data", **options: Any) -> Dataset:
        with _upload(data, ReadOptions.parse(options), None, {}) as request:
            return self._make(Dataset, _path("datasets", name, "rows"), **request)

    def dataset(self, dataset: Dataset | str) -> Dataset:
        """A name means its newest version."""
        return self._ask(Dataset, "GET", _path("datasets", dataset))

    def describe(self, dataset: Dataset | str) -> Description:
        return self._ask(Description, "GET", _path("datasets", dataset, "description"))

    def datasets(self, *, q: str | None = None) -> Iterator[Dataset]:
        return self._each(DatasetPage, "/v1/datasets", q=q)

    def delete_dataset(self, dataset: Dataset | str) -> None:
        self._delete(_path("datasets", dataset))

    def create_schedule(self, dataset: str, formula: str | None = None, **fields: Any) -> Schedule:
        """`fields` are the spec's, and the schedule's own, such as `name`, `cron` and `watch`."""
        own = {name: fields.pop(name) for name in NewSchedule.model_fields.keys() & fields.keys()}
        body = NewSchedule.parse(own | {"spec": {"dataset": dataset, "formula": formula, **fields}})
        return self._make(Schedule, "/v1/schedules", json=body.model_dump(exclude_unset=True))

    def edit_schedule(self, schedule: Schedule | str, **fields: Any) -> Schedule:
        """`fields` are the schedule's or its spec's. None clears one. The others stay."""
        own = {name: fields.pop(name) for name in ScheduleChange.model_fields.keys() & fields.keys()}
        if fields:
            asked = own.get("spec") or self.schedule(schedule).as_asked
            merged = Spec.parse(asked).model_dump(exclude_unset=True) | fields
            own["spec"] = {name: value for name, value in merged.items() if value is not None}
        body = ScheduleChange.parse(own).model_dump(exclude_unset=True)
        return self._ask(Schedule, "PATCH", _path("schedules", schedule), json=body)

    def schedule(self, schedule: Schedule | str) -> Schedule:
        return self._ask(Schedule, "GET", _path("schedules", schedule))

    def schedules(self, *, q: str | None = None) -> Iterator[Schedule]:
        return self._each(SchedulePage, "/v1/schedules", q=q)

    def pause(self, schedule: Schedule | str) -> Schedule:
        return self._ask(Schedule, "POST", _path("schedules", schedule, "pause"))

    def resume(self, schedule: Schedule | str) -> Schedule:
        return self._ask(Schedule, "POST", _path("schedules", schedule, "resume"))

    def run_now(self, schedule: Schedule | str) -> Run:
        """Returns once the run has its job, or has failed. With `pull`, that is after the table is read."""
        run = self._make(Run, _path("schedules", schedule, "run"))
        while run.pulling:
            time.sleep(_POLL_SECONDS)
            run = next(each for each in self.runs(schedule) if each.scheduled_for == run.scheduled_for)
        return run

    def runs(self, schedule: Schedule | str) -> Iterator[Run]:
        return self._each(RunPage, _path("schedules", schedule, "runs"))

    def history(self, schedule: Schedule | str, term: str | None = None) -> History:
        return self._ask(History, "GET", _path("schedules", schedule, "history"), params={"term": term or ""})

    def delete_schedule(self, schedule: Schedule | str) -> None:
        self._delete(_path("schedules", schedule))

    def functions(self) -> list[ListedFunction]:
        """Those that `derived` may call on this server."""
        return self._ask(FunctionList, "GET", "/v1/functions").items

    def hooks(self) -> list[str]:
        """The names that `notify` takes."""
        return [hook.name for hook in self._ask(HookList, "GET", "/v1/hooks").items]

    def deliveries(self, schedule: Schedule | str) -> Iterator[Delivery]:
        return self._each(DeliveryPage, _path("schedules", schedule, "deliveries"))

    def send_test(self, schedule: Schedule | str) -> Delivery:
        return self._make(Delivery, _path("schedules", schedule, "test"))

    def _ask(self, kind: type[Kind], method: str, path: str, **request: Any) -> Kind:
        try:
            return kind.model_validate_json(self._connection.send(method, path, **request).content)
        except ValidationError:
            raise UnavailableError(
                "The answer is not one that this bootfit knows.", hint="Check the address, or upgrade."
            ) from None

    def _make(self, kind: type[Kind], path: str, **request: Any) -> Kind:
        return self._ask(kind, "POST", path, headers={"Idempotency-Key": secrets.token_hex(16)}, **request)

    def _delete(self, path: str) -> None:
        self._connection.send("DELETE", path, repeatable=False)

    def _each(
        self,
        kind: type[JobPage | DatasetPage | SchedulePage | RunPage | DeliveryPage],
        path: str,
        **filters: object,
    ) -> Iterator[Any]:
        """Newest first, fetching pages as they are needed."""
        wanted = {name: getattr(value, "id", value) for name, value in filters.items() if value}
        cursor: dict[str, str] | None = {}
        while cursor is not None:
            page: Any = self._ask(kind, "GET", path, params=wanted | cursor)
            yield from page.items
            cursor = {"cursor": page.next} if page.next else None

    def _analysis(self, job: Job) -> Analysis:
        if job.result is None:
            raise job.error.error() if job.error else CancelledError(f"The job {job.id} was cancelled.")

        def replicates(section: RowSection) -> Floats:
            import numpy as np
            import pyarrow.parquet

            stored = io.BytesIO(
                self._connection.send(
                    "GET", _path("jobs", job, "replicates.parquet"), params={"of": section}
                ).content
            )
            return np.column_stack(pyarrow.parquet.ParquetFile(stored).read().columns[1:])

        return Analysis(
            job.result,
            job.spec,
            f"job {job.id}",
            replicates,
            lambda: self._ask(Sketch, "GET", _path("jobs", job, "sketch")),
            job.id,
        )


def _path(collection: str, item: ListedJob | Dataset | Schedule | str, *rest: str) -> str:
    return "/".join(["/v1", collection, quote(item if isinstance(item, str) else item.id, safe=""), *rest])


def _form(request: Request) -> dict[str, str]:
    fields = request.model_dump(exclude_unset=True, exclude_none=True)
    return {name: value if isinstance(value, str) else json.dumps(value) for name, value in fields.items()}


@contextmanager
def _upload(
    data: "Data", options: ReadOptions, name: str | None, fields: dict[str, str]
) -> Iterator[dict[str, Any]]:
    """The arguments of a multipart request. httpx rewinds the file for a retry."""
    form = fields | _form(options) | ({"name": name} if name else {})
    if path := path_of(data, options):
        with opened(path) as file:
            yield {"data": form, "files": {"file": (path.name, file)}}
    else:
        from bootfit.tables import frame_to_parquet

        yield {"data": form, "files": {"file": ("DataFrame", frame_to_parquet(data))}}
