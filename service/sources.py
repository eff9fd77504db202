"""The databases that the operator has named: who may use each, and reading a table of one."""

import tempfile
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import BinaryIO, cast

from bootfit.contract.resources import Pull
from bootfit.errors import BusyError, NotFoundError, SourceError, did_you_mean
from bootfit.settings import Settings
from bootfit.sources.connecting import check_url
from bootfit.sources.process import export_isolated
from bootfit.store.database import Database
from bootfit.store.keys import Keys
from bootfit.workers.logs import redact

MAX_PULLS_PER_SOURCE = 4
"""In one process, for callers and again for schedules, so that a source that hangs holds up no other."""
_LONGEST_CAUSE = 500


class Sources:
    def __init__(self, database: Database, settings: Settings) -> None:
        for name, source in settings.sources.items():
            check_url(name, source.url)
        self._keys, self._settings = Keys(database), settings
        self._turns = {name: threading.Semaphore(MAX_PULLS_PER_SOURCE) for name in settings.sources}
        self._stopping = threading.Event()

    def usable(self, workspace: int) -> list[str]:
        sources = self._settings.sources.items()
        return sorted(name for name, source in sources if self._keys.admits(workspace, source.workspaces))

    def check(self, workspace: int, name: str) -> None:
        """Another workspace's source is like one that does not exist."""
        if name not in (usable := self.usable(workspace)):
            hint = f"{did_you_mean(name, usable)} BOOTFIT_SOURCES names each source, and its workspaces."
            raise NotFoundError(f"This workspace has no source {name!r:.80}.", hint=hint.strip())

    @contextmanager
    def turn(self, workspace: int, name: str) -> Iterator[None]:
        """For a caller who waits, and so holds one of the API's threads."""
        self.check(workspace, name)
        if not self._turns[name].acquire(blocking=False):
            cause = f"{MAX_PULLS_PER_SOURCE} tables of the source {name!r} are being read."
            raise BusyError(cause, hint="Try again when one is done.")
        try:
            yield
        finally:
            self._turns[name].release()

    @contextmanager
    def read(self, workspace: int, pull: Pull, is_wanted: Callable[[], bool]) -> Iterator[BinaryIO]:
        """Gives the table as a Parquet file."""
        self.check(workspace, pull.source)
        url = self._settings.sources[pull.source].url
        with tempfile.TemporaryFile() as temporary:
            file = cast(BinaryIO, temporary)
            try:
                export_isolated(
                    url, pull.table, self._settings, file, lambda: is_wanted() and not self._stopping.is_set()
                )
            except SourceError as error:
                cause = " ".join(redact(str(error), self._settings).split())[:_LONGEST_CAUSE]
                raise SourceError(f"The source {pull.source!r} failed: {cause}") from None
            file.seek(0)
            yield file

    def stop(self) -> None:
        """End every reading, or the process would wait for it before it exits."""
        self._stopping.set()
