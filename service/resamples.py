"""A replicate's resample, as JSON. It takes a refit of the job, so a large one gets a process of its own."""

import json
import subprocess
import sys
import tempfile
import threading
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, suppress
from typing import IO

import psutil

from bootfit.contract.results import Problem
from bootfit.errors import BootfitError, LimitError
from bootfit.settings import Settings
from bootfit.stats.job import steps
from bootfit.store.database import Database
from bootfit.workers.background import end_with_parent
from bootfit.workers.studies import Studies
from bootfit.workers.worker import CrashError

SMALL_CELLS = 2**19
_STUDY_BYTES = 2**26
_PIECE_BYTES = 2**18
_REFUSED = 3
# Its input is a pipe from the API: a line that asks, and then nothing. It ends when that closes.
_PROGRAM = "from bootfit.service.resamples import main; main()"


class Resamples:
    def __init__(self, database: Database, settings: Settings) -> None:
        self._settings = settings
        self._studies = Studies(database, settings.model_copy(update={"cache_bytes": _STUDY_BYTES}))

    def get(self, job_id: str, k: int, cells: int) -> Iterable[bytes]:
        """`cells` is about the size of the job's table and designs."""
        return [self.replay(job_id, k)] if cells <= SMALL_CELLS else self._replay_apart(job_id, k)

    def forget(self, job_id: str) -> None:
        self._studies.drop(job_id)

    def replay(self, job_id: str, k: int) -> bytes:
        try:
            return steps.replay(self._studies.get(job_id), k).model_dump_json().encode() + b"\n"
        finally:
            self._studies.trim(spare_newest=False)

    def _replay_apart(self, job_id: str, k: int) -> Iterator[bytes]:
        """The answer waits in a file, so that a slow reader keeps no process alive."""
        asked = json.dumps([self._settings.model_dump(mode="json"), job_id, k]).encode() + b"\n"
        with ExitStack() as on_failure:
            answer = on_failure.enter_context(tempfile.TemporaryFile())
            status = self._run(asked, answer)
            answer.seek(0)
            if status == _REFUSED:
                raise _error(Problem.model_validate_json(answer.read()))
            if status:
                raise CrashError("The resample could not be made.", hint="The server's log has the details.")
            on_failure.pop_all()
        return _pieces(answer)

    def _run(self, asked: bytes, answer: IO[bytes]) -> int:
        command, limit = [sys.executable, "-P", "-c", _PROGRAM], self._settings.max_worker_bytes
        with subprocess.Popen(command, bufsize=0, stdin=subprocess.PIPE, stdout=answer) as child:
            assert child.stdin
            child.stdin.write(asked)
            while True:
                with suppress(subprocess.TimeoutExpired):
                    return child.wait(0.1)
                with suppress(psutil.NoSuchProcess):
                    if psutil.Process(child.pid).memory_info().rss > limit:
                        child.kill()
                        cause = "The resample needs more bytes of memory than a worker may use."
                        raise LimitError.past(cause, "max_worker_bytes", limit)


def _pieces(file: IO[bytes]) -> Iterator[bytes]:
    with file:
        while piece := file.read(_PIECE_BYTES):
            yield piece


def _error(problem: Problem) -> BootfitError:
    error = BootfitError(problem.detail)
    error.status, error.code, error.title = problem.status, problem.type.rpartition(":")[2], problem.title
    return error


def main() -> None:
    given, job_id, k = json.loads(sys.stdin.buffer.readline())
    threading.Thread(target=end_with_parent, daemon=True).start()
    settings = Settings(**given)
    try:
        sys.stdout.buffer.write(Resamples(Database(settings), settings).replay(job_id, k))
    except BootfitError as error:
        sys.stdout.buffer.write(Problem.of(error).model_dump_json().encode())
        sys.exit(_REFUSED)
