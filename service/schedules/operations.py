"""Making and firing one workspace's schedules, with no HTTP in it."""

import logging
import time
from collections.abc import Callable
from dataclasses import replace

from bootfit.contract.resources import NewSchedule, Run, Schedule, ScheduleChange, ScheduleFields, Trigger
from bootfit.contract.results import Problem
from bootfit.contract.spec import Spec
from bootfit.errors import BootfitError, NotFoundError, SpecError
from bootfit.formula.submission import check_watched
from bootfit.service.hooks.operations import Hooks
from bootfit.service.schedules.pull_checks import before_first_pull, check_pull
from bootfit.service.schedules.timetable import next_time, zone
from bootfit.settings import Limits
from bootfit.store.database import UNAVAILABLE
from bootfit.store.datasets import Datasets, again_if_freed
from bootfit.store.jobs import Recipe
from bootfit.store.pulls import Lease, Pulls
from bootfit.store.receipts import Idempotency
from bootfit.store.schedules import MAX_WAITING_VERSIONS, Firing, Schedules
from bootfit.tables.table import Profile

log = logging.getLogger(__name__)


class Scheduling:
    def __init__(
        self,
        schedules: Schedules,
        datasets: Datasets,
        limits: Limits,
        recipe: Callable[[Spec, str, Profile], Recipe],
        ring: Callable[[], None],
        hooks: Hooks,
        check_source: Callable[[str], None],
    ) -> None:
        self._schedules, self._datasets, self._recipe, self._ring = schedules, datasets, recipe, ring
        self._limits, self._check_source = limits, check_source
        self._hooks = hooks

    def create(self, new: NewSchedule, once: Idempotency | None = None) -> Schedule:
        return self._schedules.get(self._schedules.make_once(once, lambda: self._create(new, once)))

    def _create(self, new: NewSchedule, once: Idempotency | None) -> str:
        first = _first_time(new)
        if new.notify:
            self._hooks.check(new.notify.hook)
        if new.pull:
            self._check_source(new.pull.source)
        return again_if_freed(lambda: self._schedules.add(new, self._checked(new.spec, new), first, once))

    def change(self, schedule_id: str, change: ScheduleChange) -> Schedule:
        return again_if_freed(lambda: self._change(schedule_id, change))

    def _change(self, schedule_id: str, change: ScheduleChange) -> Schedule:
        old, given = self._schedules.get(schedule_id), change.model_dump(exclude_unset=True)
        if "spec" in given and change.spec is None:
            raise SpecError("A schedule cannot be without a spec.", hint="Leave the field out to keep it.")
        # Either way of firing takes the place of the other.
        fields = old.model_dump(include=set(ScheduleFields.model_fields))
        fields |= (
            {"on_new_version": False} if change.cron else {"cron": None} if change.on_new_version else {}
        )
        new = ScheduleFields.parse(fields | {name: given[name] for name in given.keys() & fields.keys()})
        first, checked = _first_time(new), None
        if new.notify and new.notify != old.notify:
            self._hooks.check(new.notify.hook)
        if new.pull and new.pull != old.pull:
            self._check_source(new.pull.source)
        if change.spec:
            kept = {
                name: getattr(old.spec, name)
                for name in ("dataset", "seed")
                if getattr(change.spec, name) is None
            }
            checked = self._checked(change.spec.model_copy(update=kept), new)
        elif new.watch != old.watch or new.pull != old.pull or new.on_new_version > old.on_new_version:
            checked = replace(self._checked(old.spec, new), spec=old.spec)
        self._schedules.change(old, new, checked, first)
        if "paused" in given:
            return self._schedules.pause(old.id) if change.paused else self.resume(old.id)
        return self._schedules.get(old.id)

    def _checked(self, spec: Spec, fields: ScheduleFields) -> Recipe:
        """The spec is checked against today's table, and its seed is drawn once, here."""
        if spec.dataset is None:
            raise SpecError("A schedule's spec needs a `dataset`.", hint="Give the name of a stored one.")
        if fields.pull:
            check_pull(spec.dataset, fields)
        try:
            stored = self._datasets.table(spec.dataset)
        except NotFoundError:
            if not fields.pull:
                raise
            return before_first_pull(spec, self._limits)
        if fields.on_new_version and stored.id == spec.dataset:
            cause = "A dataset's id means one table, which never has a new version."
            raise SpecError(cause, hint="With `on_new_version`, give the dataset's name.")
        recipe = self._recipe(spec, stored.id, stored.profile)
        check_watched(fields.watch or (), recipe.spec, stored.profile, self._limits)
        # Each run takes the newest dataset, and its functions' versions as they then are.
        as_asked = {"dataset": spec.dataset, "derived": spec.derived}
        return replace(recipe, spec=recipe.spec.model_copy(update=as_asked))

    def resume(self, schedule_id: str) -> Schedule:
        return self._schedules.resume(schedule_id, _next(self._schedules.get(schedule_id), time.time()))

    def run_now(self, schedule_id: str, once: Idempotency | None = None) -> Run:
        def fire() -> str:
            return self._schedules.fire_now(
                self._firing(self._schedules.get(schedule_id), "manual", time.time()), once
            )

        cursor = int(self._schedules.make_once(once, lambda: again_if_freed(fire)))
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

    def start_pulled(self, pulls: Pulls, lease: Lease, dataset_id: str) -> None:
        """Give a run its job, now that its table is stored."""
        schedule, now = lease.schedule, self._schedules.get(lease.schedule.id)
        if now.spec_revision == schedule.spec_revision:
            schedule = schedule.model_copy(update={"baselines": now.baselines})
        version, work = self._work(schedule, dataset_id)
        checked = None
        # Until a run succeeds, the spec and the watch may never have been checked against a table.
        if schedule.baselines is None and isinstance(work, Recipe):
            try:
                checked = self._checked(schedule.spec, ScheduleFields.parse({"watch": schedule.watch})).spec
            except BootfitError as error:
                work = Problem.of(error)
        pulls.finish(lease, version, work, checked)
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
        if schedule.pull:
            return Firing(schedule, trigger, when, None, schedule.pull)
        return Firing(schedule, trigger, when, *self._work(schedule, dataset_id))

    def _work(self, schedule: Schedule, dataset_id: str) -> tuple[int | None, Recipe | Problem]:
        """The dataset's version, and the job to run on it or why there is none."""
        version = None
        work: Recipe | Problem
        try:
            stored = self._datasets.table(dataset_id or str(schedule.spec.dataset))
            version = stored.version
            spec, request = (_with_baselines(each, schedule) for each in (schedule.spec, schedule.as_asked))
            work = replace(self._recipe(spec, stored.id, stored.profile), request=request)
        except BootfitError as error:
            work = Problem.of(error)
        except UNAVAILABLE:
            raise
        except Exception:
            log.exception("The spec of the schedule %s could not be checked.", schedule.id)
            detail = "The spec could not be checked; the server's log has the cause."
            work = Problem(type="about:blank", title="Internal Server Error", status=500, detail=detail)
        return version, work


def _with_baselines(spec: Spec, schedule: Schedule) -> Spec:
    kept = (schedule.baselines or {}) | (spec.baselines or {})
    return spec.model_copy(update={"baselines": kept}) if kept else spec


def _next(schedule: Schedule, now: float) -> float | None:
    return None if schedule.cron is None else next_time(schedule.cron, schedule.timezone, now)


def _first_time(new: ScheduleFields) -> float | None:
    if (new.cron is not None) == new.on_new_version:
        raise SpecError("A schedule needs a `cron`, or `on_new_version` set to true, but not both.")
    zone(new.timezone)
    if new.cron is None:
        return None
    if first := next_time(new.cron, new.timezone, time.time()):
        return first
    raise SpecError(f"The cron {new.cron!r:.80} never fires.", hint="Check its day, month and weekday.")
