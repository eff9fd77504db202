"""Celery's in-memory transport, woken by a message rather than by polling for one."""

import queue
import threading
from typing import Any

from kombu.transport import memory

_ARRIVED = threading.Event()


class _Channel(memory.Channel):  # type: ignore[misc]
    def _put(self, *arguments: Any, **options: Any) -> None:
        super()._put(*arguments, **options)
        _ARRIVED.set()


class Transport(memory.Transport):  # type: ignore[misc]
    Channel = _Channel

    def drain_events(self, connection: Any, timeout: float | None = None) -> None:
        while True:
            _ARRIVED.clear()
            try:
                return self.cycle.get(self._deliver, timeout=timeout)  # type: ignore[no-any-return]
            except queue.Empty:
                if not _ARRIVED.wait(timeout):
                    raise TimeoutError from None
