"""What the routes do with datasets, with no HTTP in it."""

import threading
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, field
from functools import partial
from typing import BinaryIO
from weakref import WeakValueDictionary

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
from bootfit.store.database import Database
from bootfit.store.datasets import Datasets, StoredTable, Upload, spooled
from bootfit.store.receipts import Idempotency, make_once, write_receipt
from bootfit.store.schema import FIRST_WORKSPACE
from bootfit.workers.studies import release_memory

_MOST_PARTS = 1000
"""Each costs a job a query, so the append after that many writes the table afresh."""
_HEAVY_SECONDS = 0.1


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
        self._appending: WeakValueDictionary[tuple[int, str], threading.Lock] = WeakValueDictionary()

    @property
    def datasets(self) -> Datasets:
        return Datasets(self.database, self.workspace)

    def add_dataset(self, file: SentFile, once: Idempotency | None = None) -> Dataset:
        def add() -> str:
            with self._read(file) as upload:
                return self.datasets.add(upload, once).id

        return self.datasets.get(make_once(self.database, self.workspace, once, add))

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
        """Makes the next version. If another process makes one first, the rows go after that one's."""
        if file.name is not None:
            raise SpecError("Appended rows take their dataset's name.", hint="Leave out the field 'name'.")

        def add() -> str:
            while not (longer := self._append(self._newest(reference), file, once)):
                file.stream.seek(0)
            return longer

        with self._appending.setdefault((self.workspace, reference), threading.Lock()):
            return self.datasets.get(make_once(self.database, self.workspace, once, add))

    def describe(self, reference: str) -> Description:
        stored = self.datasets.table(reference)

        def load(names: Collection[str]) -> tables.Table:
            return tables.load(stored.profile, self.datasets.parts(stored), names)

        def described() -> bytes:
            with _releasing_memory():
                return describe(stored.profile, load).model_dump_json().encode()

        return Description.model_validate_json(self.memo.get(("description", stored.id), described))

    def kept_dataset(self, reference: str | None) -> Dataset | None:
        """None once it has been deleted."""
        try:
            return self.datasets.get(str(reference))
        except NotFoundError:
            return None

    def _newest(self, reference: str) -> StoredTable:
        stored = self.datasets.table(reference)
        if stored.name is None:
            cause = "A dataset with no name has no versions, so rows cannot be added to it."
            raise ConflictError(cause, hint="Upload it again with a `name`.")
        if stored.id == reference and self.datasets.table(stored.name).id != stored.id:
            cause = f"This is version {stored.version} of {stored.name!r}, and no longer the newest."
            raise ConflictError(cause, hint="Add the rows by the dataset's name.")
        return stored

    def _append(self, stored: StoredTable, file: SentFile, once: Idempotency | None) -> str | None:
        parts, may_share = partial(self.datasets.parts, stored), stored.parts < _MOST_PARTS
        with (
            _releasing_memory(),
            tables.append(
                stored.profile, parts, file.stream, file.options, self.settings, may_share
            ) as table,
            spooled(stored.name, file.filename, table.profile, table.parts()) as upload,
        ):
            return (
                upload.id
                if self.datasets.add_after(upload, stored, once, shares=table.only_new_rows)
                else None
            )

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
