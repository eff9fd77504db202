"""Stored tables. A dataset never changes; its name may get further versions."""

import secrets
import tempfile
import time
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from functools import partial
from typing import IO, Any, TypeVar

import sqlalchemy as sa

from bootfit.contract.resources import UNFINISHED, Dataset, DatasetPage
from bootfit.errors import ConflictError, NotFoundError, did_you_mean
from bootfit.store.database import Database, equals, owned, upsert
from bootfit.store.parts import PART, add_parts, lock_name, remove_dataset
from bootfit.store.receipts import Idempotency, write_receipt
from bootfit.store.schedule_schema import schedules
from bootfit.store.schema import dataset_names, datasets, jobs
from bootfit.store.search import mentions, words
from bootfit.tables.parts import Parts, same_parts
from bootfit.tables.table import Profile

AWAITED = sa.and_(
    datasets.c.workspace == schedules.c.workspace,
    datasets.c.name == schedules.c.dataset,
    datasets.c.version > schedules.c.seen_version,
)
"""A version, and a schedule that has yet to run on it."""

_BY_ID = datasets.select().filter_by(id=sa.bindparam("reference"))
_NEWEST = (
    datasets.select()
    .filter_by(workspace=sa.bindparam("workspace"), name=sa.bindparam("reference"))
    .order_by(datasets.c.version.desc())
    .limit(1)
)
_HOLD = sa.select(datasets.c.version).filter_by(id=sa.bindparam("id")).with_for_update(read=True)
_MOST_LOOKUPS = 5
_T = TypeVar("_T")


class _FreedError(NotFoundError):
    """The dataset was there when it was looked up."""

    def __init__(self, dataset_id: str) -> None:
        super().__init__(f"The dataset {dataset_id!r} has been deleted.")


@dataclass(frozen=True)
class Upload:
    """A table that has been read whole but not stored. Its parts lie end to end in `spool`."""

    id: str
    name: str | None
    filename: str
    profile: Profile
    spool: IO[bytes]
    sizes: tuple[int, ...]

    def parts(self) -> Iterator[bytes]:
        self.spool.seek(0)
        return map(self.spool.read, self.sizes)


@dataclass(frozen=True)
class StoredTable:
    id: str
    profile: Profile
    parts: int
    name: str | None
    version: int
    lineage: str


@contextmanager
def spooled(name: str | None, filename: str, profile: Profile, parts: Iterable[bytes]) -> Iterator[Upload]:
    """Encode the parts first, since on SQLite the transaction that stores them holds up all other writers."""
    with tempfile.SpooledTemporaryFile(max_size=16 * 2**20) as spool:
        sizes = tuple(spool.write(part) for part in parts)
        printable = "".join(filter(str.isprintable, filename[:255]))
        yield Upload(f"ds_{secrets.token_hex(12)}", name, printable, profile, spool, sizes)


def insert(
    connection: sa.Connection, upload: Upload, workspace: int | None, below: StoredTable | None = None
) -> None:
    """With `below`, the upload's parts hold only the rows that follow that table's."""
    lineage, shared = (below.lineage, below.parts) if below else (upload.id, 0)
    row = {
        "workspace": workspace,
        "id": upload.id,
        "name": upload.name,
        "version": 1 if upload.name is None else _next_version(connection, upload.name, workspace),
        "filename": upload.filename,
        "created_at": time.time(),
        "lineage": lineage,
        "parts": shared + len(upload.sizes),
        "words": words(upload.name, upload.filename),
        "profile": upload.profile.model_dump_json(),
    }
    connection.execute(datasets.insert(), row)
    add_parts(connection, lineage, shared, upload.parts())


def hold(connection: sa.Connection, dataset_id: str) -> int:
    """Keep a dataset from being deleted until what needs it is there to be seen. Gives its version."""
    if version := connection.scalar(_HOLD, {"id": dataset_id}):
        return int(version)
    raise _FreedError(dataset_id)


def again_if_freed(look_up_and_use: Callable[[], _T]) -> _T:
    """`keep` may free a version between its look-up and its use, but its name then has a newer one."""
    for _ in range(_MOST_LOOKUPS - 1):
        with suppress(_FreedError):
            return look_up_and_use()
    return look_up_and_use()


def _next_version(connection: sa.Connection, name: str, workspace: int | None) -> int:
    last = dataset_names.c.last_version
    first = upsert(connection, dataset_names).values(workspace=workspace, name=name, last_version=1)
    counted = first.on_conflict_do_update(
        index_elements=["workspace", "name"], set_={"last_version": last + 1}
    )
    return int(connection.execute(counted.returning(last)).scalar_one())


class Datasets:
    """A `reference` is a dataset's id, or a name, meaning its newest version."""

    def __init__(self, database: Database, workspace: int | None) -> None:
        self._database, self._workspace, self._mine = database, workspace, owned(datasets, workspace)

    def add(self, upload: Upload, once: Idempotency | None = None) -> Dataset:
        with self._database.write() as connection:
            write_receipt(connection, once, self._workspace, upload.id)
            insert(connection, upload, self._workspace)
            return _inserted(connection, upload)

    def add_after(
        self, upload: Upload, newest: StoredTable, once: Idempotency | None, *, shares: bool
    ) -> Dataset | None:
        """Store the next version, unless `newest` is no longer so."""
        with self._database.write() as connection:
            write_receipt(connection, once, self._workspace, upload.id)
            if self._newest_ids(connection, upload.name)[:1] != [newest.id]:
                connection.rollback()
                return None
            insert(connection, upload, self._workspace, newest if shares else None)
            return _inserted(connection, upload)

    def add_if_changed(self, upload: Upload, before_commit: Callable[[sa.Connection, str], None]) -> str:
        """Gives the id of the version that holds these rows: the newest if it does, or else a new one."""
        while True:
            newest = self.newest_table(upload.name) if upload.name else None
            same = newest if newest and self._holds(newest, upload) else None
            expected = [newest.id] if newest else []
            with self._database.write() as connection:
                if same:
                    still_newest = self._newest_ids(connection, upload.name)[:1] == expected
                else:
                    # Inserted first, since a name that is new has no row to lock until then.
                    insert(connection, upload, self._workspace)
                    still_newest = self._newest_ids(connection, upload.name)[1:] == expected
                if still_newest:
                    before_commit(connection, (same or upload).id)
                    return (same or upload).id
                connection.rollback()

    def get(self, reference: str) -> Dataset:
        return _dataset(self._row(reference))

    def table(self, reference: str) -> StoredTable:
        return _table(self._row(reference))

    def newest_table(self, name: str) -> StoredTable | None:
        rows = self._database.read(_NEWEST, reference=name, workspace=self._workspace)
        return _table(rows[0]) if rows else None

    def newest(self, name: str) -> Profile | None:
        """That of the name's last version, if it has one."""
        stored = self.newest_table(name)
        return stored.profile if stored else None

    def parts(self, table: StoredTable) -> Iterator[bytes]:
        for number in range(table.parts):
            rows = self._database.read(PART, id=table.id, number=number)
            if not rows:
                raise _FreedError(table.id)
            yield rows[0].parquet

    def rows(self, table: StoredTable) -> Parts:
        return Parts(table.profile, partial(self.parts, table))

    def page(self, cursor: int | None, limit: int, q: str | None = None) -> DatasetPage:
        rows, following = self._database.page(datasets, self._mine & mentions(datasets, q), cursor, limit)
        return DatasetPage(items=[_dataset(row) for row in rows], next=following)

    def versions(self, name: str, limit: int) -> list[Dataset]:
        """Newest first."""
        named = datasets.select().where(self._mine, equals(datasets.c.name, name))
        return [
            _dataset(row)
            for row in self._database.read(named.order_by(datasets.c.version.desc()).limit(limit))
        ]

    def delete(self, dataset_id: str) -> None:
        """By id alone: a repeated request by name would take one version after another."""
        this = self._mine & equals(datasets.c.id, dataset_id)
        needing = sa.select(jobs.c.id).where(jobs.c.dataset_id == dataset_id, jobs.c.status.in_(UNFINISHED))
        with self._database.write() as connection:
            row = connection.execute(sa.select(datasets.c.name).where(this).with_for_update()).first()
            if row is None:
                cause = f"There is no dataset with the id {dataset_id!r:.80}."
                raise NotFoundError(cause, hint="A dataset is deleted by its id, not by its name.")
            if job_id := connection.scalar(needing.limit(1)):
                cause = f"The job {job_id} still needs this dataset."
                raise ConflictError(cause, hint="Wait for the job to end, or cancel it.")
            self._spare_schedules(connection, dataset_id, row.name)
            remove_dataset(connection, dataset_id)

    def _holds(self, stored: StoredTable, upload: Upload) -> bool:
        old, new = stored.profile, upload.profile
        alike = (old.rows, old.columns) == (new.rows, new.columns)
        try:
            return alike and same_parts(self.parts(stored), upload.parts())
        except NotFoundError:  # It was freed meanwhile, so the caller will find another to be the newest.
            return False

    def _spare_schedules(self, connection: sa.Connection, dataset_id: str, name: str | None) -> None:
        is_last = self._newest_ids(connection, name) == [dataset_id]
        needs = schedules.c.dataset.in_([dataset_id, name] if is_last else [dataset_id])
        needing = sa.select(schedules.c.id, schedules.c.name).where(owned(schedules, self._workspace), needs)
        if found := connection.execute(needing.limit(5)).all():
            named = ", ".join(f"{each.id} ({each.name})" if each.name else each.id for each in found)
            cause = f"The schedule{'s' * (len(found) > 1)} {named} would have no dataset left to run on."
            raise ConflictError(cause, hint="Delete the schedule, or change its dataset, first.")

    def _newest_ids(self, connection: sa.Connection, name: str | None) -> list[str]:
        """Of a name's two newest versions. No other is added until the transaction ends."""
        if name is None:
            return []
        lock_name(connection, self._workspace, name)
        versions = sa.select(datasets.c.id).where(self._mine, datasets.c.name == name)
        return list(connection.scalars(versions.order_by(datasets.c.version.desc()).limit(2)))

    def _row(self, reference: str) -> Any:
        for query in (_BY_ID, _NEWEST) if reference.isprintable() else ():
            for row in self._database.read(query, reference=reference, workspace=self._workspace):
                if self._workspace in (None, row.workspace):
                    return row
        names = sa.select(datasets.c.name).where(self._mine)
        recent = self._database.read(names.order_by(datasets.c.serial.desc()).limit(200))
        hint = did_you_mean(reference, {name for (name,) in recent if name})
        raise NotFoundError(
            f"There is no dataset {reference!r:.80}.", hint=hint or "Upload it to /v1/datasets."
        )


def _inserted(connection: sa.Connection, upload: Upload) -> Dataset:
    """Read before the commit, after which a schedule's `keep` may free it at any moment."""
    return _dataset(connection.execute(_BY_ID, {"reference": upload.id}).one())


def _table(row: Any) -> StoredTable:
    profile = Profile.model_validate_json(row.profile)
    return StoredTable(row.id, profile, row.parts, row.name, row.version, row.lineage)


def _dataset(row: Any) -> Dataset:
    return Dataset.model_validate({**row._mapping, **Profile.model_validate_json(row.profile).model_dump()})
