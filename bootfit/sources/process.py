"""Reads a source in a process of its own, which can be stopped whatever its driver is doing."""

import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from typing import BinaryIO

import sqlalchemy as sa

from bootfit.contract.results import Problem
from bootfit.errors import BootfitError, SourceError, UnavailableError
from bootfit.settings import Limits, Settings
from bootfit.sources.export import export
from bootfit.tables.spool import temporary

_REFUSED = 3
_POLL_SECONDS = 0.05


def export_isolated(
    url: str, table: str, settings: Settings, sink: BinaryIO, is_wanted: Callable[[], bool]
) -> None:
    """Raises UnavailableError if it is cut short through no fault of the source's."""
    limits = settings.model_dump(include=set(Limits.model_fields))
    # On standard input, since anyone may list a process's arguments.
    request = json.dumps([url, table, limits, settings.max_pull_seconds]).encode() + b"\n"
    # libpq's variables are for bootfit's own database, whose address and password no source may get.
    environment = {name: value for name, value in os.environ.items() if not name.startswith("PG")}
    with ExitStack() as stack:
        errors = temporary(stack)
        command = [sys.executable, "-P", "-W", "ignore", "-m", __name__]
        child = stack.enter_context(
            subprocess.Popen(command, 0, stdin=subprocess.PIPE, stdout=sink, stderr=errors, env=environment)
        )
        stack.callback(child.kill)
        assert child.stdin
        with suppress(BrokenPipeError):
            child.stdin.write(request)
        _await(child, settings.max_pull_seconds, is_wanted)
        if child.returncode == _REFUSED:
            errors.seek(0)
            raise Problem.model_validate_json(errors.readlines()[-1]).error()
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
            child.kill()
        time.sleep(_POLL_SECONDS)


def _end_with_parent() -> None:
    os.read(sys.stdin.fileno(), 1)
    os._exit(1)


def _main() -> None:
    url, table, limits, seconds = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=_end_with_parent, daemon=True).start()
    try:
        export(url, table, Limits(**limits), seconds, sys.stdout.buffer)
        sys.stdout.buffer.flush()
    except Exception as error:  # Each driver fails in its own ways.
        print(f"\n{json.dumps(Problem.of(_refusal(error)).model_dump())}", file=sys.stderr)
        sys.exit(_REFUSED)


def _refusal(error: Exception) -> BootfitError:
    if isinstance(error, BootfitError):
        return error
    cause = error.orig if isinstance(error, sa.exc.DBAPIError) else error
    return SourceError(str(cause).strip() or type(cause).__name__)


if __name__ == "__main__":
    _main()
