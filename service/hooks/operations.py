"""The hooks as one workspace has them, with no HTTP in it."""

from collections.abc import Mapping

from bootfit.contract.notifications import Delivery, Event
from bootfit.contract.resources import Schedule
from bootfit.errors import ConflictError, SpecError, did_you_mean
from bootfit.hooks import Hook
from bootfit.presentation import announcements
from bootfit.store.database import Database
from bootfit.store.deliveries import Deliveries
from bootfit.store.keys import Keys
from bootfit.store.receipts import Idempotency


class Hooks:
    def __init__(self, database: Database, workspace: int, named: Mapping[str, Hook]) -> None:
        self._keys, self._workspace, self._named = Keys(database), workspace, named
        self.deliveries = Deliveries(database, workspace)

    def usable(self) -> dict[str, Hook]:
        return {
            name: hook
            for name, hook in sorted(self._named.items())
            if self._keys.admits(self._workspace, hook.workspaces)
        }

    def check(self, name: str) -> None:
        """Another workspace's hook is refused in the same words as one that does not exist."""
        if name not in (usable := self.usable()):
            hint = did_you_mean(name, usable) or "The operator names hooks in BOOTFIT_HOOKS."
            raise SpecError(f"This workspace has no hook {name!r:.80}.", hint=hint)

    def send_test(self, schedule: Schedule, once: Idempotency | None) -> Delivery:
        if schedule.notify is None:
            raise ConflictError("The schedule has no hook to test.", hint="Give it a `notify` first.")
        self.check(schedule.notify.hook)
        text = announcements.trial(schedule.name or schedule.spec.title)
        event = Event(type="test", text=text, schedule=schedule.id)
        return self.deliveries.add(schedule.notify.hook, event, once)
