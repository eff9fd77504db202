"""Reads a source in a process of its own, which can be stopped whatever its driver is doing."""

import errno
import json
import os
import signal
import sqlite3
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import BinaryIO, NoReturn

import sqlalchemy as sa

from bootfit.contract.results import Problem
from bootfit.errors import NO_ROOM, BootfitError, SourceError, UnavailableError
from bootfit.settings import Limits, Settings
from bootfit.sources.connecting import Session
from bootfit.sources.export import export
from bootfit.tables.spool import temporary

_CUT_SHORT, _REFUSED, _DISK_FULL = 1, 3, 4
_STOP_SECONDS = 3
_POLL_SECONDS = 0.05


def export_isolated(
    url: str, table: str, settings: Settings, sink: BinaryIO, is_wanted: Callable[[], bool]
) -> None:
    """Raises UnavailableError if it is cut short on our side; OSError on a full disk."""
    limits = settings.model_dump(include=set(Limits.model_fields))
    # On standard input, since anyone may list a process's arguments.
    request = json.dumps([url, table, limits, settings.max_pull_seconds, tempfile.gettempdir()])
    # libpq's variables are for bootfit's own database, whose address and password no source may get.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
    with ExitStack() as stack:
        errors = temporary(stack)
        command = [sys.executable, "-P", "-W", "ignore", "-m", __name__]
        # In a session of its own, it outlives a signal to our whole group, and can stop its query.
        child = subprocess.Popen(
            command,
            0,
            stdin=subprocess.PIPE,
            stdout=sink,
            stderr=errors,
            env=environment,
            start_new_session=True,
        )
        stack.callback(_end, child)
        assert child.stdin
        with suppress(BrokenPipeError):
            child.stdin.write(f"{request}\n".encode())
        _await(child, settings.max_pull_seconds, is_wanted)
        if child.returncode == _REFUSED:
            errors.seek(0)
            raise Problem.model_validate_json(errors.readlines()[-1]).error()
    if child.returncode == _DISK_FULL:
        raise OSError(errno.ENOSPC, "There is no room for the table's temporary files")
    if child.returncode:
        cause = f"The reading of the source was cut short (status {child.returncode})."
        raise UnavailableError(cause, hint="The server may be stopping, or short of memory.")


def _await(child: subprocess.Popen[bytes], seconds: float, is_wanted: Callable[[], bool]) -> None:
    deadline = time.monotonic() + seconds
    while child.poll() is None:
        if time.monotonic() > deadline:
            hint = "Read a smaller table or a faster view, or raise BOOTFIT_MAX_PULL_SECONDS."
            raise SourceError(f"The table was not read within {seconds:g} seconds.", hint=hint)
        if not is_wanted():
            raise UnavailableError(
                "The reading of the source was stopped.", hint="The server may be stopping."
            )
        time.sleep(_POLL_SECONDS)


def _end(child: subprocess.Popen[bytes]) -> None:
    """The end of its input tells it to stop its query and exit."""
    assert child.stdin
    child.stdin.close()
    with suppress(subprocess.TimeoutExpired):
        child.wait(_STOP_SECONDS)
    child.kill()
    child.wait()


def _main() -> None:
    # A search for the temporary folder would take a full one for a missing one.
    url, table, limits, seconds, tempfile.tempdir = json.loads(sys.stdin.buffer.readline())
    sessions: list[Session] = []

    def leave(*_: object) -> NoReturn:
        threading.Timer(_STOP_SECONDS, os._exit, [_CUT_SHORT]).start()
        for session in sessions:
            session.stop()
        os._exit(_CUT_SHORT)

    def leave_with_parent() -> None:
        os.read(sys.stdin.fileno(), 1)
        leave()

    def on_connect(session: Session) -> None:
        sessions.append(session)
        if session.stop_query:  # A handler would have to wait for the end of SQLite's query.
            signal.signal(signal.SIGTERM, leave)

    threading.Thread(target=leave_with_parent, daemon=True).start()
    try:
        export(url, table, Limits(**limits), seconds, sys.stdout.buffer, on_connect)
        sys.stdout.buffer.flush()
    except MemoryError:
        leave()
    except Exception as error:  # Each driver fails in its own ways.
        if _is_our_disk_full(error):
            os._exit(_DISK_FULL)  # A usual exit would flush, fail, and change the status.
        print(f"\n{json.dumps(Problem.of(_refusal(error)).model_dump())}", file=sys.stderr, flush=True)
        os._exit(_REFUSED)  # Nor may a driver's last words follow these.


def _is_our_disk_full(error: Exception) -> bool:
    """SQLite sorts in our own temporary files."""
    by_sqlite = getattr(getattr(error, "orig", None), "sqlite_errorcode", None) == sqlite3.SQLITE_FULL
    return by_sqlite or (isinstance(error, OSError) and error.errno in NO_ROOM)


def _refusal(error: Exception) -> BootfitError:
    if isinstance(error, BootfitError):
        return error
    cause = error.orig if isinstance(error, sa.exc.DBAPIError) else error
    return SourceError(str(cause).strip() or type(cause).__name__)


if __name__ == "__main__":
    _main()
