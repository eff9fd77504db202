"""Keeps one computing child alive, so that a job that kills it takes nothing else down."""

import logging
import os
import secrets
import socket
import subprocess
import sys
import threading
from contextlib import suppress
from typing import Self

from bootfit.settings import Settings
from bootfit.store.activity import Activity
from bootfit.store.database import UNAVAILABLE, Database

log = logging.getLogger(__name__)

RESTART_SECONDS = 0.5
GRACE_SECONDS = 5
START_SECONDS = 30

# Ctrl-C reaches the whole process group, and the child must wait to be told by its supervisor.
CHILD = (
    "import signal, sys; signal.signal(signal.SIGINT, signal.SIG_IGN);"
    "from bootfit.workers.child import main; main(sys.argv[1])"
)


class Supervisor:
    def __init__(self, settings: Settings, database: Database) -> None:
        self._settings, self._activity = settings, Activity(database)
        # Each child leases under the same name, and so knows what the one before it died holding.
        self._holder = f"{socket.gethostname()}-{secrets.token_hex(6)}"
        self._stopping = threading.Event()
        self._lock = threading.Lock()

    def __enter__(self) -> Self:
        # The worker counts as alive while its first child loads, and from then on by the child's word.
        with suppress(*UNAVAILABLE):
            self._activity.announce(self._holder, START_SECONDS)
        self._spawn()
        threading.Thread(target=self._restart_forever, name="supervisor", daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._stopping.set()
            self._pipe.close()
        try:
            self._child.wait(GRACE_SECONDS)
        except subprocess.TimeoutExpired:
            self._child.kill()

    def ring(self) -> None:
        """Wake the child. If its pipe is full or broken, its sweeper finds the work."""
        with self._lock, suppress(OSError, ValueError):
            self._pipe.write(b"!")

    def _spawn(self) -> None:
        reading, writing = os.pipe()
        self._pipe = os.fdopen(writing, "wb", buffering=0)
        self._child = subprocess.Popen([sys.executable, "-P", "-c", CHILD, self._holder], stdin=reading)
        self._pipe.write(self._settings.model_dump_json().encode() + b"\n")
        os.close(reading)
        os.set_blocking(writing, False)

    def _restart_forever(self) -> None:
        while True:
            status = self._child.wait()
            self._stopping.wait(RESTART_SECONDS if status else 0)
            with self._lock:
                if self._stopping.is_set():
                    return
                log.warning("The worker process ended with status %s; starting another.", status)
                self._pipe.close()
                self._spawn()
