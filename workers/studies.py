"""The designs that a process's threads share."""

import gc
import threading
from collections import OrderedDict
from concurrent.futures import Future

import pyarrow as pa

from bootfit.errors import ConflictError
from bootfit.settings import Settings
from bootfit.stats.job import steps
from bootfit.store.database import Database
from bootfit.store.datasets import Datasets
from bootfit.store.jobs import Jobs

_WORTH_RELEASING = 2**26


class Studies:
    """Each job's study, built by one thread. Past `cache_bytes`, the least recently used are dropped."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self._jobs, self._datasets = Jobs(database, None), Datasets(database, None)
        self._settings = settings
        self._held: OrderedDict[str, Future[steps.Prepared]] = OrderedDict()
        self._lock = threading.Lock()
        self._seconds: dict[str, float] = {}

    def get(self, job_id: str) -> steps.Prepared:
        mine: Future[steps.Prepared] = Future()
        with self._lock:
            study = self._held.setdefault(job_id, mine)
            self._held.move_to_end(job_id)
        if study is mine:
            self._fill(job_id, mine)
        return study.result()

    def job_ids(self) -> set[str]:
        with self._lock:
            return set(self._held)

    def record_step(self, job_id: str, seconds: float) -> None:
        with self._lock:
            if job_id in self._held:
                self._seconds[job_id] = max(seconds, self._seconds.get(job_id, 0))

    def build_seconds(self) -> float:
        """The longest step of any of their jobs, since much of a study is built as a step first needs it."""
        with self._lock:
            return max(self._seconds.values(), default=0)

    def drop(self, *job_ids: str, at_once: bool = False) -> None:
        """`at_once` also ends the calls that their functions are in."""
        with self._lock:
            freed = sum(_closed(self._held.pop(job_id, None), at_once) for job_id in job_ids)
            self._seconds = {job_id: each for job_id, each in self._seconds.items() if job_id in self._held}
        if freed > _WORTH_RELEASING:
            gc.collect()  # A study's cached parts refer to each other.
            release_memory()

    def _fill(self, job_id: str, study: Future[steps.Prepared]) -> None:
        try:
            study.set_result(self._build(job_id))
        except Exception as error:
            self.drop(job_id)
            study.set_exception(error)
        with self._lock:
            if self._held.get(job_id) is not study:
                _closed(study, at_once=False)
        self.trim(spare_newest=True)

    def trim(self, *, spare_newest: bool) -> None:
        """A worker spares the newest study whatever its size, or each of its chunks would build it again."""
        with self._lock:
            sizes = {job_id: size for job_id, study in self._held.items() if (size := _size(study))}
        excess, oldest = sum(sizes.values()) - self._settings.cache_bytes, []
        for job_id in list(sizes)[: -1 if spare_newest else None]:
            if excess > 0:
                excess -= sizes[job_id]
                oldest.append(job_id)
        self.drop(*oldest)

    def _build(self, job_id: str) -> steps.Prepared:
        recipe = self._jobs.recipe(job_id)
        if recipe.draws_version != steps.DRAWS_VERSION:
            cause = "This job's seed was meant for a version of bootfit that draws other resamples from it."
            raise ConflictError(cause, hint="Submit its spec again.")
        rows = self._datasets.rows(self._datasets.table(recipe.dataset_id))
        return steps.prepare(recipe.spec, rows, self._settings)


def release_memory() -> None:
    """The allocators keep what they are given back."""
    pa.system_memory_pool().release_unused()
    pa.default_memory_pool().release_unused()


def _closed(study: Future[steps.Prepared] | None, at_once: bool) -> int:
    """Ends the processes of its functions, and gives its size."""
    if study and _size(study):
        study.result().close(at_once=at_once)
    return _size(study)


def _size(study: Future[steps.Prepared] | None) -> int:
    return study.result().nbytes if study and study.done() and not study.exception() else 0
