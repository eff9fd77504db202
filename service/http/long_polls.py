"""Requests that wait for a job to end."""

import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field

from bootfit.store.database import UNAVAILABLE
from bootfit.store.jobs import Jobs

SHORTEST_PAUSE, LONGEST_PAUSE = 0.003, 0.05
_JOBS_A_QUERY = 5000


@dataclass(frozen=True, eq=False)
class Waiter:
    job_id: str
    tell: Callable[[], object]
    since: float = field(default_factory=time.monotonic)


class LongPolls:
    """One thread asks the database about all awaited jobs at once, so waiters add no queries."""

    def __init__(self, jobs: Jobs) -> None:
        self._jobs = jobs
        self._waiters: set[Waiter] = set()
        self._changed = threading.Condition()
        threading.Thread(target=self._watch, name="long polls", daemon=True).start()

    @contextmanager
    def watching(self, job_id: str, tell: Callable[[], object]) -> Iterator[None]:
        """`tell` is called once, from another thread, if the job ends within the context."""
        waiter = Waiter(job_id, tell)
        with self._changed:
            self._waiters.add(waiter)
            self._changed.notify()
        try:
            yield
        finally:
            with self._changed:
                self._waiters.discard(waiter)

    def wait(self, job_id: str, seconds: float) -> None:
        with self.watching(job_id, (ended := threading.Event()).set):
            ended.wait(seconds)

    def _watch(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiters)
                waiters = list(self._waiters)
            started = time.thread_time()
            with suppress(*UNAVAILABLE):
                for start in range(0, len(waiters), _JOBS_A_QUERY):
                    self._wake(waiters[start : start + _JOBS_A_QUERY])
            # The pause grows with the newest wait, so a short job is answered soon and a long one is cheap.
            pause = (time.monotonic() - max(waiter.since for waiter in waiters)) / 20
            time.sleep(max(SHORTEST_PAUSE, 10 * (time.thread_time() - started)))
            with self._changed:
                if self._waiters.issubset(waiters):
                    self._changed.wait(min(pause, LONGEST_PAUSE))

    def _wake(self, waiters: list[Waiter]) -> None:
        unfinished = self._jobs.unfinished({waiter.job_id for waiter in waiters})
        with self._changed:
            for waiter in waiters:
                if waiter.job_id not in unfinished and waiter in self._waiters:
                    self._waiters.remove(waiter)
                    waiter.tell()
