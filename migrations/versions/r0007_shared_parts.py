"""Parts that versions can share, receipts for Idempotency-Key, and the text that lists are searched by."""

import json
from collections.abc import Iterator

import sqlalchemy as sa
from alembic import op

revision = "0007"
down_revision = "0006"

_SEARCHED = {"datasets": ("name", "filename"), "jobs": ("spec",), "schedules": ("name", "spec")}


def upgrade() -> None:
    _share_parts()
    op.create_table(
        "receipts",
        sa.Column("workspace", sa.Integer, primary_key=True),
        sa.Column("key", sa.Text, primary_key=True),
        sa.Column("fingerprint", sa.Text, nullable=False),
        sa.Column("made", sa.Text, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
    )
    for table, columns in _SEARCHED.items():
        op.add_column(table, sa.Column("words", sa.Text, nullable=False, server_default=""))
        _fill_words(table, columns)
    op.create_index("jobs_by_status", "jobs", ["workspace", "status", "serial"])


def _share_parts() -> None:
    op.add_column("datasets", sa.Column("lineage", sa.Text, nullable=False, server_default=""))
    op.execute("UPDATE datasets SET lineage = id")
    op.create_index("datasets_by_lineage", "datasets", ["lineage", "parts"])
    if op.get_bind().dialect.name == "postgresql":
        op.drop_constraint("dataset_parts_dataset_id_fkey", "dataset_parts")
        op.alter_column("dataset_parts", "dataset_id", new_column_name="lineage")
        op.rename_table("dataset_parts", "parts")
        return
    # SQLite cannot drop a foreign key.
    op.create_table(
        "parts",
        sa.Column("lineage", sa.Text, primary_key=True),
        sa.Column("number", sa.Integer, primary_key=True),
        sa.Column("parquet", sa.LargeBinary, nullable=False),
    )
    op.execute("INSERT INTO parts SELECT dataset_id, number, parquet FROM dataset_parts")
    op.drop_table("dataset_parts")


def _fill_words(table: str, columns: tuple[str, ...]) -> None:
    connection, after = op.get_bind(), -1
    query = (
        f"SELECT serial, {', '.join(columns)} FROM {table} WHERE serial > :after ORDER BY serial LIMIT 1000"
    )
    while rows := connection.execute(sa.text(query), {"after": after}).mappings().all():
        filled = [{"serial": row["serial"], "words": _words(row, columns)} for row in rows]
        connection.execute(sa.text(f"UPDATE {table} SET words = :words WHERE serial = :serial"), filled)
        after = rows[-1]["serial"]


def _words(row: sa.RowMapping, columns: tuple[str, ...]) -> str:
    documents = [json.loads(row[name]) if name == "spec" else row[name] for name in columns]
    return "\n".join("".join(filter(str.isprintable, text)) for text in _texts(documents)).casefold()


def _texts(document: object) -> Iterator[str]:
    if isinstance(document, str):
        yield document
    elif isinstance(document, dict | list):
        for each in document.values() if isinstance(document, dict) else document:
            yield from _texts(each)
