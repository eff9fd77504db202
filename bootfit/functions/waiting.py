"""How long each thread has waited for functions, which compute in other processes."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

_THREAD = threading.local()


def waited() -> float:
    """This thread's seconds so far."""
    return getattr(_THREAD, "seconds", 0.0)


@contextmanager
def waiting() -> Iterator[None]:
    started = time.monotonic()
    try:
        yield
    finally:
        _THREAD.seconds = waited() + time.monotonic() - started
