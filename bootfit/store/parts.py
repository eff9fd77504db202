"""A dataset's rows. Versions that only add rows share a lineage of parts: each has the first so many."""

from collections.abc import Iterable
from typing import Any

import sqlalchemy as sa

from bootfit.store.schema import dataset_names, datasets, parts

PART = (
    sa.select(parts.c.parquet)
    .join(datasets, datasets.c.lineage == parts.c.lineage)
    .where(datasets.c.id == sa.bindparam("id"), parts.c.number == sa.bindparam("number"))
)
"""Through the dataset, since a later version may take the numbers of one that is deleted."""


def add_parts(connection: sa.Connection, lineage: str, first: int, contents: Iterable[bytes]) -> None:
    for number, parquet in enumerate(contents, first):
        connection.execute(parts.insert(), {"lineage": lineage, "number": number, "parquet": parquet})


def lock_name(connection: sa.Connection, workspace: int | None, name: str | None) -> None:
    """No version of it is added or removed until the transaction ends."""
    connection.execute(
        dataset_names.select().filter_by(workspace=workspace, name=name).with_for_update()
    ).all()


def remove_dataset(connection: sa.Connection, dataset_id: str) -> None:
    """With the parts that no other version has."""
    row: Any = connection.execute(
        sa.select(*datasets.c["workspace", "name", "lineage"]).filter_by(id=dataset_id)
    ).one()
    lock_name(connection, row.workspace, row.name)
    connection.execute(datasets.delete().filter_by(id=dataset_id))
    needed = connection.scalar(sa.select(sa.func.max(datasets.c.parts)).filter_by(lineage=row.lineage))
    connection.execute(parts.delete().where(parts.c.lineage == row.lineage, parts.c.number >= (needed or 0)))
