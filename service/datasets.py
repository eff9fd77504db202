"""What the routes do with datasets, with no HTTP in it."""

import io
import threading
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from functools import partial
from typing import BinaryIO

import sqlalchemy as sa

from bootfit import tables
from bootfit.contract.resources import Dataset, Pull, PulledDataset
from bootfit.contract.results import Description
from bootfit.contract.spec import ReadOptions
from bootfit.errors import ConflictError, NotFoundError, SpecError
from bootfit.service.memo import Memo
from bootfit.service.names import check_name, check_new_name
from bootfit.service.sources import Sources
from bootfit.settings import Settings
from bootfit.stats.summary.description import describe
from bootfit.store.append_turns import append_turn
from bootfit.store.database import Database
from bootfit.store.datasets import Datasets, StoredTable, Upload, again_if_freed, spooled
from bootfit.store.receipts import Idempotency, make_once, write_receipt
from bootfit.store.schema import FIRST_WORKSPACE
from bootfit.workers.studies import release_memory

_MOST_PARTS = 1000
"""Each costs a job a query, so the append after that many writes the table afresh."""
_HEAVY_SECONDS = 0.1
_MOST_ATTEMPTS = 5
_APPENDS_AT_ONCE, _SMALL_FILE_BYTES = 3, 2**16


@dataclass(frozen=True)
class SentFile:
    stream: BinaryIO
    filename: str
    name: str | None = None
    options: ReadOptions = field(default_factory=lambda: ReadOptions.parse({}))

    def __post_init__(self) -> None:
        if self.name is not None:
            check_name(self.name)


class DatasetOperations:
    """The part of `Service` that stores and reads tables."""

    def __init__(self, database: Database, settings: Settings) -> None:
        self.database, self.settings = database, settings
        self.workspace = FIRST_WORKSPACE
        self.sources = Sources(database, settings)
        self.memo = Memo()
        # They bound the memory that appends take. Small files do not wait for large ones.
        self._small_appends = threading.Semaphore(_APPENDS_AT_ONCE)
        self._large_appends = threading.Semaphore(_APPENDS_AT_ONCE)

    @property
    def datasets(self) -> Datasets:
        return Datasets(self.database, self.workspace)

    def add_dataset(self, file: SentFile, once: Idempotency | None = None) -> Dataset:
        def add() -> Dataset:
            with self._read(file) as upload:
                return self.datasets.add(upload, once)

        return self._make_once(once, add)

    def source_names(self) -> list[str]:
        return self.sources.usable(self.workspace)

    def pull_dataset(self, asked: PulledDataset, once: Idempotency | None = None) -> Dataset:
        def receipt(connection: sa.Connection, dataset_id: str) -> None:
            write_receipt(connection, once, self.workspace, dataset_id)

        def add() -> str:
            with self.sources.turn(self.workspace, asked.source):
                return self.store_table(asked, asked.name, receipt)

        if asked.name:
            check_name(asked.name)
        return self.datasets.get(make_once(self.database, self.workspace, once, add))

    def store_table(
        self,
        pull: Pull,
        name: str | None,
        before_commit: Callable[[sa.Connection, str], None],
        is_wanted: Callable[[], bool] = lambda: True,
    ) -> str:
        """Read a source's table. Gives the id of the version that holds its rows."""
        with (
            self.sources.read(self.workspace, pull, is_wanted) as stream,
            self._read(SentFile(stream, pull.label, name)) as upload,
        ):
            return self.datasets.add_if_changed(upload, before_commit)

    def append_rows(self, reference: str, file: SentFile, once: Idempotency | None = None) -> Dataset:
        """Makes the next version. If an upload or a pull makes one first, the rows go after that one's."""
        if file.name is not None:
            raise SpecError("Appended rows take their dataset's name.", hint="Leave out the field 'name'.")
        is_small = file.stream.seek(0, io.SEEK_END) <= _SMALL_FILE_BYTES

        def add() -> Dataset:
            if (name := self.datasets.table(reference).name) is None:
                cause = "A dataset with no name has no versions, so rows cannot be added to it."
                raise ConflictError(cause, hint="Upload it again with a `name`.")
            with (
                append_turn(self.database, self.workspace, name, self.settings.lease_seconds),
                self._small_appends if is_small else self._large_appends,
            ):
                # A retry may have waited behind the request that it repeats.
                return self._make_once(once, lambda: self._append_to_newest(name, reference, file, once))

        return self._make_once(once, add)

    def describe(self, reference: str) -> Description:
        return again_if_freed(lambda: self._describe(self.datasets.table(reference)))

    def kept_dataset(self, reference: str | None) -> Dataset | None:
        """None once it has been deleted."""
        try:
            return self.datasets.get(str(reference))
        except NotFoundError:
            return None

    def _make_once(self, once: Idempotency | None, make: Callable[[], Dataset]) -> Dataset:
        """A new version is not looked up again, since it may have been freed already."""
        made: list[Dataset] = []

        def make_and_keep() -> str:
            made.append(make())
            return made[0].id

        dataset_id = make_once(self.database, self.workspace, once, make_and_keep)
        return made[0] if made else self.datasets.get(dataset_id)

    def _describe(self, stored: StoredTable) -> Description:
        def described() -> bytes:
            with _releasing_memory():
                return describe(self.datasets.rows(stored)).model_dump_json().encode()

        return Description.model_validate_json(self.memo.get(("description", stored.id), described))

    def _append_to_newest(
        self, name: str, reference: str, file: SentFile, once: Idempotency | None
    ) -> Dataset:
        for _ in range(_MOST_ATTEMPTS):
            newest = self.datasets.table(name)
            if reference not in (name, newest.id):
                cause = f"This is no longer the newest version of {name!r}: version {newest.version} is."
                raise ConflictError(cause, hint="Add the rows by the dataset's name.")
            file.stream.seek(0)
            with suppress(NotFoundError):  # A newer version came, and this one was freed as it was read.
                if longer := self._append(newest, file, once):
                    return longer
        cause = f"{name!r} was replaced {_MOST_ATTEMPTS} times while these rows were read, so none was added."
        raise ConflictError(cause, hint="Send them again between its uploads or pulls.")

    def _append(self, stored: StoredTable, file: SentFile, once: Idempotency | None) -> Dataset | None:
        parts, may_share = partial(self.datasets.parts, stored), stored.parts < _MOST_PARTS
        with (
            _releasing_memory(),
            tables.append(
                stored.profile, parts, file.stream, file.options, self.settings, may_share
            ) as table,
            spooled(stored.name, file.filename, table.profile, table.parts()) as upload,
        ):
            return self.datasets.add_after(upload, stored, once, shares=table.only_new_rows)

    @contextmanager
    def _read(self, file: SentFile) -> Iterator[Upload]:
        earlier = self.datasets.newest(file.name) if file.name else None
        if file.name and not earlier:
            check_new_name(file.name)
        with (
            _releasing_memory(),
            tables.ingest(file.stream, file.options, self.settings, earlier) as table,
            spooled(file.name, file.filename, table.profile, table.parts()) as upload,
        ):
            yield upload


@contextmanager
def _releasing_memory() -> Iterator[None]:
    started = time.monotonic()
    try:
        yield
    finally:
        if time.monotonic() - started > _HEAVY_SECONDS:
            release_memory()
