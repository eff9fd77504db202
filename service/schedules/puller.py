"""Reads the tables of the runs that wait for one, each on a thread of its own."""

import logging
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

from bootfit.contract.results import Problem
from bootfit.errors import NO_ROOM, BootfitError, SourceError, UnavailableError
from bootfit.service.http.answers import DISK_FULL
from bootfit.service.operations import Service
from bootfit.service.sources import MAX_PULLS_PER_SOURCE
from bootfit.store.database import UNAVAILABLE
from bootfit.store.pulls import Lease, Pulls

log = logging.getLogger(__name__)

MAX_ATTEMPTS = 3


class Puller:
    def __init__(self) -> None:
        self._reading: dict[int, tuple[str, threading.Thread]] = {}

    def start_waiting(self, service: Service) -> list[threading.Thread]:
        """Gives the threads that are at work."""
        pulls = Pulls(service.database, service.settings.lease_seconds)
        self._reading = {run: each for run, each in self._reading.items() if each[1].is_alive()}
        for run, source in pulls.waiting():
            busy = sum(name == source for name, _ in self._reading.values())
            if run not in self._reading and busy < MAX_PULLS_PER_SOURCE and (lease := pulls.claim(run)):
                arguments = (service.within(lease.workspace), pulls, lease)
                thread = threading.Thread(target=_attempt, args=arguments, name="pull", daemon=True)
                thread.start()
                self._reading[run] = source, thread
        return [thread for _, thread in self._reading.values()]


def _attempt(service: Service, pulls: Pulls, lease: Lease) -> None:
    """One that is cut short leaves its lease to run out, and is then made again."""
    with _renewing(pulls, lease, service.settings.lease_seconds / 3) as is_held:
        try:
            if problem := _pull(service, pulls, lease, is_held):
                log.warning("A run of the schedule %s failed. %s", lease.schedule.id, problem.detail)
                pulls.finish(lease, None, problem)
        except (UnavailableError, *UNAVAILABLE) as error:
            log.warning("The pull of the schedule %s was cut short. %s", lease.schedule.id, error)


def _pull(service: Service, pulls: Pulls, lease: Lease, is_held: Callable[[], bool]) -> Problem | None:
    if lease.attempts > MAX_ATTEMPTS:
        cause = f"The reading of the table was cut short {MAX_ATTEMPTS} times."
        return Problem.of(SourceError(cause, hint="The server may be restarting, or short of memory."))
    try:
        dataset_id = service.store_table(
            lease.pull,
            lease.schedule.spec.dataset,
            lambda connection, _: pulls.hold(connection, lease),
            is_held,
        )
        service.scheduling.start_pulled(pulls, lease, dataset_id)
    except (UnavailableError, *UNAVAILABLE):
        raise
    except BootfitError as error:
        return Problem.of(error)
    except Exception as error:
        if isinstance(error, OSError) and error.errno in NO_ROOM:
            detail = (
                "The server's disk is full, so the table was not stored. Free some space, then run it again."
            )
            return DISK_FULL.model_copy(update={"detail": detail})
        log.exception("The table of the schedule %s could not be stored.", lease.schedule.id)
        detail = "The table could not be stored; the server's log has the cause."
        return Problem(type="about:blank", title="Internal Server Error", status=500, detail=detail)
    return None


@contextmanager
def _renewing(pulls: Pulls, lease: Lease, pause: float) -> Iterator[Callable[[], bool]]:
    """Gives a test of whether the lease is still held."""
    over = threading.Event()

    def renew() -> None:
        while not over.wait(pause):
            with suppress(*UNAVAILABLE):
                if not pulls.renew(lease):
                    over.set()

    threading.Thread(target=renew, name="pull's lease", daemon=True).start()
    try:
        yield lambda: not over.is_set()
    finally:
        over.set()
