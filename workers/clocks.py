"""A thread's processor time, as another thread can read it."""

import threading
import time
from collections.abc import Callable


def start_stopwatch() -> Callable[[], float]:
    """It gives the seconds that the calling thread has computed since.

    macOS and Windows have no such clock. There it gives the most that the thread can have computed.
    """
    if clock_of := getattr(time, "pthread_getcpuclockid", None):
        clock = clock_of(threading.get_ident())
        before = time.clock_gettime(clock)
        return lambda: time.clock_gettime(clock) - before
    wall, process = time.monotonic(), time.process_time()
    return lambda: min(time.monotonic() - wall, time.process_time() - process)
