"""What the routes do, with no HTTP in it."""

import copy
import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import BinaryIO
from weakref import WeakValueDictionary

import sqlalchemy as sa

from bootfit import example, tables
from bootfit.contract.resources import UNFINISHED, Dataset, Job, Pull, PulledDataset
from bootfit.contract.results import Description, Resample, Result, RowSection
from bootfit.contract.sketch import Sketch
from bootfit.contract.spec import ReadOptions, Spec
from bootfit.errors import BusyError, ConflictError, GoneError, NotFoundError, SpecError
from bootfit.service.downloads import Replicates, read_replicates
from bootfit.service.hooks.operations import Hooks
from bootfit.service.http.long_polls import LongPolls
from bootfit.service.memo import Memo
from bootfit.service.names import check_name, check_new_name
from bootfit.service.schedules.operations import Scheduling
from bootfit.service.sign_in_links import SignInLinks
from bootfit.service.sources import Sources
from bootfit.settings import NamedFunction, Settings
from bootfit.stats.job import steps
from bootfit.stats.summary.description import describe
from bootfit.store.database import Database
from bootfit.store.datasets import Datasets, StoredTable, Upload, spooled
from bootfit.store.jobs import Jobs, Recipe
from bootfit.store.keys import Keys
from bootfit.store.receipts import Idempotency, digest, make_once, write_receipt
from bootfit.store.schedules import Schedules
from bootfit.store.schema import FIRST_WORKSPACE
from bootfit.tables.table import Profile
from bootfit.workers.studies import Studies, release_memory

_MOST_PARTS = 1000
"""Each costs a job a query, so the append after that many writes the table afresh."""
_HEAVY_SECONDS = 0.1
_STUDY_BYTES = 2**26


@dataclass(frozen=True)
class SentFile:
    stream: BinaryIO
    filename: str
    name: str | None = None
    options: ReadOptions = field(default_factory=lambda: ReadOptions.parse({}))

    def __post_init__(self) -> None:
        if self.name is not None:
            check_name(self.name)


class Service:
    """`ring` tells the workers that there is work, and must not block. It acts within one workspace."""

    def __init__(self, database: Database, settings: Settings, ring: Callable[[], None]) -> None:
        self.database, self.settings = database, settings
        self.workspace = FIRST_WORKSPACE
        self._ring = ring
        self.sources = Sources(database, settings)
        self.sign_in_links = SignInLinks()
        self.long_polls = LongPolls(Jobs(database, None))
        self._studies = Studies(database, settings.model_copy(update={"cache_bytes": _STUDY_BYTES}))
        self.memo, self._chunks = Memo(), Memo(2**27)
        self._appending: WeakValueDictionary[tuple[int, str], threading.Lock] = WeakValueDictionary()

    def within(self, workspace: int) -> "Service":
        other = copy.copy(self)
        other.workspace = workspace
        return other

    @property
    def datasets(self) -> Datasets:
        return Datasets(self.database, self.workspace)

    @property
    def jobs(self) -> Jobs:
        return Jobs(self.database, self.workspace)

    @property
    def schedules(self) -> Schedules:
        return Schedules(self.database, self.workspace, self.settings.max_queued_jobs)

    @property
    def hooks(self) -> Hooks:
        return Hooks(self.database, self.workspace, self.settings.hooks)

    @property
    def functions(self) -> dict[str, NamedFunction]:
        """Another workspace's is like one that does not exist."""
        keys, named = Keys(self.database), self.settings.functions
        return {name: entry for name, entry in named.items() if keys.admits(self.workspace, entry.workspaces)}

    @property
    def scheduling(self) -> Scheduling:
        check_source = partial(self.sources.check, self.workspace)
        return Scheduling(
            self.schedules, self.datasets, self.settings, self._recipe, self._ring, self.hooks, check_source
        )

    def add_dataset(self, file: SentFile, once: Idempotency | None = None) -> Dataset:
        def add() -> str:
            with self._read(file) as upload:
                return self.datasets.add(upload, once).id

        return self.datasets.get(make_once(self.database, self.workspace, once, add))

    def source_names(self) -> list[str]:
        return self.sources.usable(self.workspace)

    def pull_dataset(self, asked: PulledDataset, once: Idempotency | None = None) -> Dataset:
        def receipt(connection: sa.Connection, dataset_id: str) -> None:
            write_receipt(connection, once, self.workspace, dataset_id)

        def add() -> str:
            with self.sources.turn(self.workspace, asked.source):
                return self.store_table(asked, asked.name, receipt)

        if asked.name:
            check_name(asked.name)
        return self.datasets.get(make_once(self.database, self.workspace, once, add))

    def store_table(
        self,
        pull: Pull,
        name: str | None,
        before_commit: Callable[[sa.Connection, str], None],
        is_wanted: Callable[[], bool] = lambda: True,
    ) -> str:
        """Read a source's table. Gives the id of the version that holds its rows."""
        with (
            self.sources.read(self.workspace, pull, is_wanted) as stream,
            self._read(SentFile(stream, pull.label, name)) as upload,
        ):
            return self.datasets.add_if_changed(upload, before_commit)

    def append_rows(self, reference: str, file: SentFile, once: Idempotency | None = None) -> Dataset:
        """Makes the next version. If another process makes one first, the rows go after that one's."""
        if file.name is not None:
            raise SpecError("Appended rows take their dataset's name.", hint="Leave out the field 'name'.")

        def add() -> str:
            while not (longer := self._append(self._newest(reference), file, once)):
                file.stream.seek(0)
            return longer

        with self._appending.setdefault((self.workspace, reference), threading.Lock()):
            return self.datasets.get(make_once(self.database, self.workspace, once, add))

    def describe(self, reference: str) -> Description:
        stored = self.datasets.table(reference)

        def load(names: Collection[str]) -> tables.Table:
            return tables.load(stored.profile, self.datasets.parts(stored), names)

        def described() -> bytes:
            with _releasing_memory():
                return describe(stored.profile, load).model_dump_json().encode()

        return Description.model_validate_json(self.memo.get(("description", stored.id), described))

    def submit(
        self, spec: Spec, file: SentFile | None = None, key: str | None = None, notify: str | None = None
    ) -> str:
        """Gives the job's id. A submission that is refused stores nothing, not even its file."""
        if (file is None) == (spec.dataset is None):
            cause = "A job needs one table: a `dataset` (its id or name) or a `file`, but not both."
            raise SpecError(
                cause, hint="With curl, send a file as -F file=@PATH, and name it with -F name=NAME."
            )
        once = _idempotency(key, spec, file, notify) if key else None
        if earlier := self.jobs.submitted(once):
            return earlier
        if notify is not None:
            self.hooks.check(notify)
        if (waiting := self.jobs.count_unfinished()) >= self.settings.max_queued_jobs:
            cause = f"This workspace has {waiting:,} unfinished jobs. Wait for some, or cancel them."
            raise BusyError.past(cause, "max_queued_jobs", self.settings.max_queued_jobs)
        if file is None:
            stored = self.datasets.table(str(spec.dataset))
            job_id = self.jobs.submit(self._recipe(spec, stored.id, stored.profile), once, notify=notify)
        else:
            with self._read(file) as upload:
                job_id = self.jobs.submit(self._recipe(spec, upload.id, upload.profile), once, upload, notify)
        self._ring()
        return job_id

    def submit_example(self) -> str:
        """Its key finds the same job again, until the example itself changes."""
        key = f"example {example.PATH.stat().st_size} {example.SPEC.model_dump_json(exclude_defaults=True)}"
        with example.PATH.open("rb") as stream:
            return self.submit(example.SPEC, SentFile(stream, example.PATH.name, example.NAME), key)

    def check(self, spec: Spec) -> Spec:
        """As a submission would be checked. Gives the spec with its defaults."""
        stored = self.datasets.table(str(spec.dataset))
        return self._recipe(spec, stored.id, stored.profile).spec

    def job(self, job_id: str, wait: float = 0) -> Job:
        job = self.jobs.get(job_id)
        if wait and job.status in UNFINISHED:
            self.long_polls.wait(job_id, wait)
            return self.jobs.get(job_id)
        return job

    def result(self, job_id: str) -> Result:
        job = self.jobs.get(job_id)
        if job.result is None:
            hint = f"Wait for it with GET /v1/jobs/{job_id}?wait=60." if job.status in UNFINISHED else ""
            raise ConflictError(f"The job has no result: its status is {job.status!r}.", hint=hint)
        return job.result

    def replicates(self, job_id: str, section: RowSection | None) -> Replicates:
        result = self.result(job_id)
        self._refuse_pruned(job_id)
        return read_replicates(self.jobs, job_id, result, section, self._chunks)

    def sketch(self, job_id: str) -> Sketch:
        return Sketch.model_validate_json(self.jobs.document(job_id, "sketch"))

    def kept_dataset(self, reference: str | None) -> Dataset | None:
        """None once it has been deleted."""
        try:
            return self.datasets.get(str(reference))
        except NotFoundError:
            return None

    def resample(self, job_id: str, k: int) -> Resample:
        replicates = self.result(job_id).replicates
        if not 1 <= k <= replicates:
            raise NotFoundError(f"There is no replicate {k}.", hint=f"They run from 1 to {replicates:,}.")
        try:
            self.datasets.table(self.jobs.recipe(job_id).dataset_id)
        except NotFoundError:
            self._studies.drop(job_id)
            self._refuse_pruned(job_id)
            cause = "The job's dataset has been deleted, and a resample is made of its rows."
            hint = "Upload the file again and submit the same spec and seed: it draws the same resamples."
            raise ConflictError(cause, hint=hint) from None
        try:
            return steps.replay(self._studies.get(job_id), k)
        finally:
            self._studies.trim(spare_newest=False)

    def _refuse_pruned(self, job_id: str) -> None:
        if pruned_at := self.jobs.get(job_id).pruned_at:
            cause = f"The job was pruned on {pruned_at:%Y-%m-%d}: its result is kept, but not its replicates."
            raise GoneError(cause, hint="The same spec and seed on the same table draw them again.")

    def _newest(self, reference: str) -> StoredTable:
        stored = self.datasets.table(reference)
        if stored.name is None:
            cause = "A dataset with no name has no versions, so rows cannot be added to it."
            raise ConflictError(cause, hint="Upload it again with a `name`.")
        if stored.id == reference and self.datasets.table(stored.name).id != stored.id:
            cause = f"This is version {stored.version} of {stored.name!r}, and no longer the newest."
            raise ConflictError(cause, hint="Add the rows by the dataset's name.")
        return stored

    def _append(self, stored: StoredTable, file: SentFile, once: Idempotency | None) -> str | None:
        parts, may_share = partial(self.datasets.parts, stored), stored.parts < _MOST_PARTS
        with (
            _releasing_memory(),
            tables.append(
                stored.profile, parts, file.stream, file.options, self.settings, may_share
            ) as table,
            spooled(stored.name, file.filename, table.profile, table.parts()) as upload,
        ):
            return (
                upload.id
                if self.datasets.add_after(upload, stored, once, shares=table.only_new_rows)
                else None
            )

    @contextmanager
    def _read(self, file: SentFile) -> Iterator[Upload]:
        earlier = self.datasets.newest(file.name) if file.name else None
        if file.name and not earlier:
            check_new_name(file.name)
        with (
            _releasing_memory(),
            tables.ingest(file.stream, file.options, self.settings, earlier) as table,
            spooled(file.name, file.filename, table.profile, table.parts()) as upload,
        ):
            yield upload

    def _recipe(self, spec: Spec, dataset_id: str, profile: Profile) -> Recipe:
        limits = (
            self.settings.model_copy(update={"functions": self.functions})
            if spec.functions
            else self.settings
        )
        checked = steps.check(spec.model_copy(update={"dataset": dataset_id}), profile, limits)
        return Recipe(checked, dataset_id, steps.DRAWS_VERSION, spec)


@contextmanager
def _releasing_memory() -> Iterator[None]:
    started = time.monotonic()
    try:
        yield
    finally:
        if time.monotonic() - started > _HEAVY_SECONDS:
            release_memory()


def _idempotency(key: str, spec: Spec, file: SentFile | None, notify: str | None) -> Idempotency:
    """Defaults are left out of the digest, so that it survives an upgrade that adds fields."""
    asked = spec.model_dump_json(exclude_defaults=True) + (notify or "")
    if file is None:
        return Idempotency(digest(key), digest(asked))
    options = file.options.model_dump_json(exclude_defaults=True)
    return Idempotency(digest(key), digest(f"{asked}{file.name!r}{options}", file.stream))
