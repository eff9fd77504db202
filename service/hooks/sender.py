"""Sends the deliveries that are due. Every API process has a sender, and the database decides which sends."""

import logging
import threading

from bootfit.service.hooks.calling import TIMEOUT_SECONDS, call
from bootfit.service.operations import Service
from bootfit.store.database import UNAVAILABLE
from bootfit.store.deliveries import Outbox, Reply

log = logging.getLogger(__name__)

_NO_HOOK = Reply("Not sent, as BOOTFIT_HOOKS no longer gives this workspace the hook")
_GONE = Reply("Not sent, as the hook has answered 410 Gone", gone=True)


class Sender:
    """Each hook with something due gets one thread, so that a slow receiver holds up only its own calls."""

    def __init__(self, stop: threading.Event) -> None:
        self._stop = stop
        self._threads: dict[str, threading.Thread] = {}
        # Not stored, since a restart may give the same name a new URL.
        self._gone: set[str] = set()

    def start_due(self, service: Service) -> None:
        self._threads = {hook: thread for hook, thread in self._threads.items() if thread.is_alive()}
        for hook in Outbox(service.database).waiting_hooks():
            if hook not in self._threads:
                thread = threading.Thread(target=self._drain, args=(service, hook), name="hook", daemon=True)
                self._threads[hook] = thread
                thread.start()

    def _drain(self, service: Service, hook: str) -> None:
        try:
            while not self._stop.is_set() and send_next(service, hook, self._gone):
                pass
        except UNAVAILABLE as error:
            log.warning("The sender cannot use the database: %s", error)


def send_next(service: Service, name: str, gone: set[str]) -> bool:
    """Tells whether anything was due. If the process dies here, the lease runs out and another sends it."""
    outbox = Outbox(service.database)
    leased = outbox.take(name, TIMEOUT_SECONDS + service.settings.lease_seconds)
    if leased is None:
        return False
    hook = service.within(leased.workspace).hooks.usable().get(name)
    if hook is None:
        reply = _NO_HOOK
    elif name in gone and not leased.is_test:
        reply = _GONE
    else:
        reply = call(hook, leased.id, leased.body)
    if reply.gone:
        gone.add(name)
    elif reply.delivered:
        gone.discard(name)
    outbox.record(leased, reply)
    if not reply.delivered:
        log.warning(
            "Attempt %d of %s to the hook %s failed: %s.", leased.attempts + 1, leased.id, name, reply.words
        )
    return True
