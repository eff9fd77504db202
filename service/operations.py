"""What the routes do, with no HTTP in it."""

import copy
from collections.abc import Callable, Iterable
from functools import partial

from bootfit import example
from bootfit.contract.resources import UNFINISHED, Job
from bootfit.contract.results import Result, RowSection
from bootfit.contract.sketch import Sketch
from bootfit.contract.spec import Spec
from bootfit.errors import BusyError, ConflictError, GoneError, NotFoundError, SpecError
from bootfit.service.datasets import DatasetOperations, SentFile
from bootfit.service.downloads import Replicates, compute_covariance, read_replicates
from bootfit.service.hooks.operations import Hooks
from bootfit.service.http.long_polls import LongPolls
from bootfit.service.memo import Memo
from bootfit.service.resamples import Resamples
from bootfit.service.schedules.operations import Scheduling
from bootfit.service.sign_in_links import SignInLinks
from bootfit.settings import NamedFunction, Settings
from bootfit.stats.job import steps
from bootfit.store.database import Database
from bootfit.store.datasets import again_if_freed
from bootfit.store.jobs import Jobs, Recipe
from bootfit.store.keys import Keys
from bootfit.store.receipts import Idempotency, digest
from bootfit.store.schedules import Schedules
from bootfit.tables.table import Profile


class Service(DatasetOperations):
    """`ring` tells the workers that there is work, and must not block. It acts within one workspace."""

    def __init__(self, database: Database, settings: Settings, ring: Callable[[], None]) -> None:
        super().__init__(database, settings)
        self._ring = ring
        self.sign_in_links = SignInLinks()
        self.long_polls = LongPolls(Jobs(database, None))
        self._resamples = Resamples(database, settings)
        self._chunks = Memo(2**27)

    def within(self, workspace: int) -> "Service":
        other = copy.copy(self)
        other.workspace = workspace
        return other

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
            job_id = again_if_freed(lambda: self.jobs.submit(self._on_stored(spec), once, notify=notify))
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
        return self._on_stored(spec).spec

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

    def covariance(self, job_id: str) -> Iterable[bytes]:
        """As JSON."""
        replicates = self.result(job_id).replicates
        try:
            return [self.jobs.document(job_id, "covariance").encode() + b"\n"]
        except NotFoundError:
            self._refuse_pruned(job_id)
            return compute_covariance(self.jobs, job_id, replicates)

    def sketch(self, job_id: str) -> Sketch:
        return Sketch.model_validate_json(self.jobs.document(job_id, "sketch"))

    def resample(self, job_id: str, k: int) -> Iterable[bytes]:
        """As JSON."""
        result = self.result(job_id)
        replicates = result.replicates
        if not 1 <= k <= replicates:
            raise NotFoundError(f"There is no replicate {k}.", hint=f"They run from 1 to {replicates:,}.")
        try:
            profile = self.datasets.table(self.jobs.recipe(job_id).dataset_id).profile
        except NotFoundError:
            self._resamples.forget(job_id)
            self._refuse_pruned(job_id)
            cause = "The job's dataset has been deleted, and a resample is made of its rows."
            hint = "Upload the file again and submit the same spec and seed: it draws the same resamples."
            raise ConflictError(cause, hint=hint) from None
        return self._resamples.get(job_id, k, profile.rows * (len(profile.columns) + len(result.terms)))

    def _refuse_pruned(self, job_id: str) -> None:
        if pruned_at := self.jobs.get(job_id).pruned_at:
            cause = f"The job was pruned on {pruned_at:%Y-%m-%d}: its result is kept, but not its replicates."
            raise GoneError(cause, hint="The same spec and seed on the same table draw them again.")

    def _on_stored(self, spec: Spec) -> Recipe:
        stored = self.datasets.table(str(spec.dataset))
        return self._recipe(spec, stored.id, stored.profile)

    def _recipe(self, spec: Spec, dataset_id: str, profile: Profile) -> Recipe:
        limits = (
            self.settings.model_copy(update={"functions": self.functions})
            if spec.functions
            else self.settings
        )
        checked = steps.check(spec.model_copy(update={"dataset": dataset_id}), profile, limits)
        return Recipe(checked, dataset_id, steps.DRAWS_VERSION, spec)


def _idempotency(key: str, spec: Spec, file: SentFile | None, notify: str | None) -> Idempotency:
    """Defaults are left out of the digest, so that it survives an upgrade that adds fields."""
    asked = spec.model_dump_json(exclude_defaults=True) + (notify or "")
    if file is None:
        return Idempotency(digest(key), digest(asked))
    options = file.options.model_dump_json(exclude_defaults=True)
    return Idempotency(digest(key), digest(f"{asked}{file.name!r}{options}", file.stream))
