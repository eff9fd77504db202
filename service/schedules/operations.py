"""Making and firing one workspace's schedules, with no HTTP in it."""

import logging
import time
from collections.abc import Callable

from bootfit.errors import BootfitError, SpecError
from bootfit.resources import NewSchedule, Run, Schedule, Trigger
from bootfit.results import Problem
from bootfit.service.schedules.timetable import next_time, zone
from bootfit.spec import Spec
from bootfit.store.database import UNAVAILABLE
from bootfit.store.datasets import Datasets
from bootfit.store.jobs import Recipe
from bootfit.store.receipts import Idempotency
from bootfit.store.schedules import MAX_WAITING_VERSIONS, Firing, Schedules
from bootfit.tables.table import Profile

log = logging.getLogger(__name__)


class Scheduling:
    def __init__(
        self,
        schedules: Schedules,
        datasets: Datasets,
        recipe: Callable[[Spec, str, Profile], Recipe],
        ring: Callable[[], None],
    ) -> None:
        self._schedules, self._datasets, self._recipe, self._ring = schedules, datasets, recipe, ring

    def create(self, new: NewSchedule, once: Idempotency | None = None) -> Schedule:
        return self._schedules.get(self._schedules.make_once(once, lambda: self._create(new, once)))

    def _create(self, new: NewSchedule, once: Idempotency | None) -> str:
        """The spec is checked against today's table, and its seed is drawn once, here."""
        first = _first_time(new)
        if new.spec.dataset is None:
            raise SpecError("A schedule's spec needs a `dataset`.", hint="Give the name of a stored one.")
        stored = self._datasets.table(new.spec.dataset)
        if new.on_new_version and stored.id == new.spec.dataset:
            cause = "A dataset's id means one table, which never has a new version."
            raise SpecError(cause, hint="With `on_new_version`, give the dataset's name.")
        checked = self._recipe(new.spec, stored.id, stored.profile).spec
        spec = checked.model_copy(update={"dataset": new.spec.dataset})
        return self._schedules.add(new, spec, stored.id, first, once)

    def resume(self, schedule_id: str) -> Schedule:
        return self._schedules.resume(schedule_id, _next(self._schedules.get(schedule_id), time.time()))

    def run_now(self, schedule_id: str, once: Idempotency | None = None) -> Run:
        def fire() -> str:
            return self._schedules.fire_now(
                self._firing(self._schedules.get(schedule_id), "manual", time.time()), once
            )

        cursor = int(self._schedules.make_once(once, fire))
        self._ring()
        return self._schedules.runs(schedule_id).page(cursor, 1).items[0]

    def fire(self, schedule: Schedule, now: float) -> None:
        """The next time is counted from `now`, so all the times missed until then make one run."""
        if schedule.next_run_at is None:
            self._fire_on_version(schedule)
            return
        firing = self._firing(schedule, "cron", schedule.next_run_at.timestamp())
        self._schedules.fire_on_time(firing, _next(schedule, now))
        self._ring()

    def _fire_on_version(self, schedule: Schedule) -> None:
        """Unlike a time, a version can wait its turn. So the newest is never skipped."""
        if new := self._schedules.new_version(schedule.id):
            may_skip = new.waiting > MAX_WAITING_VERSIONS
            if may_skip or not self._schedules.is_busy(schedule.id):
                firing = self._firing(schedule, "new_version", new.created_at, new.dataset_id)
                if firing.dataset_version is not None:
                    self._schedules.fire_on_version(firing, may_skip=may_skip)
                    self._ring()

    def _firing(self, schedule: Schedule, trigger: Trigger, when: float, dataset_id: str = "") -> Firing:
        version = None
        work: Recipe | Problem
        try:
            stored = self._datasets.table(dataset_id or str(schedule.spec.dataset))
            version = stored.version
            work = self._recipe(schedule.spec, stored.id, stored.profile)
        except BootfitError as error:
            work = Problem.of(error)
        except UNAVAILABLE:
            raise
        except Exception:
            log.exception("The spec of the schedule %s could not be checked.", schedule.id)
            detail = "The spec could not be checked; the server's log has the cause."
            work = Problem(type="about:blank", title="Internal Server Error", status=500, detail=detail)
        return Firing(schedule, trigger, when, version, work)


def _next(schedule: Schedule, now: float) -> float | None:
    return None if schedule.cron is None else next_time(schedule.cron, schedule.timezone, now)


def _first_time(new: NewSchedule) -> float | None:
    if (new.cron is not None) == new.on_new_version:
        raise SpecError("A schedule needs a `cron`, or `on_new_version` set to true, but not both.")
    zone(new.timezone)
    if new.cron is None:
        return None
    if first := next_time(new.cron, new.timezone, time.time()):
        return first
    raise SpecError(f"The cron {new.cron!r:.80} never fires.", hint="Check its day, month and weekday.")
