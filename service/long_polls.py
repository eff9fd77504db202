"""Requests that wait for a job to end."""

import threading
import time
from contextlib import suppress
from dataclasses import dataclass, field

from bootfit.store.database import UNAVAILABLE
from bootfit.store.jobs import Jobs

MAX_WAIT_SECONDS = 60
SHORTEST_PAUSE, LONGEST_PAUSE = 0.003, 0.05


@dataclass(frozen=True)
class Waiter:
    job_id: str
    since: float = field(default_factory=time.monotonic)
    ended: threading.Event = field(default_factory=threading.Event)


class LongPolls:
    """One thread asks the database about all awaited jobs at once, so waiters add no queries."""

    def __init__(self, jobs: Jobs, capacity: int) -> None:
        self._jobs, self._capacity = jobs, capacity
        self._waiters: set[Waiter] = set()
        self._changed = threading.Condition()
        threading.Thread(target=self._watch, name="long polls", daemon=True).start()

    def wait(self, job_id: str, seconds: float) -> None:
        """Each waiter holds one of the server's threads, so past the capacity this returns at once."""
        waiter = Waiter(job_id)
        with self._changed:
            if len(self._waiters) >= self._capacity:
                return
            self._waiters.add(waiter)
            self._changed.notify()
        waiter.ended.wait(min(seconds, MAX_WAIT_SECONDS))
        with self._changed:
            self._waiters.remove(waiter)

    def _watch(self) -> None:
        while True:
            with self._changed:
                self._changed.wait_for(lambda: self._waiters)
                waiters = list(self._waiters)
            with suppress(*UNAVAILABLE):
                self._wake(waiters)
            # The pause grows with the newest wait, so a short job is answered soon and a long one is cheap.
            pause = (time.monotonic() - max(waiter.since for waiter in waiters)) / 20
            time.sleep(SHORTEST_PAUSE)
            with self._changed:
                if self._waiters.issubset(waiters):
                    self._changed.wait(min(pause, LONGEST_PAUSE))

    def _wake(self, waiters: list[Waiter]) -> None:
        unfinished = self._jobs.unfinished({waiter.job_id for waiter in waiters})
        for waiter in waiters:
            if waiter.job_id not in unfinished:
                waiter.ended.set()
