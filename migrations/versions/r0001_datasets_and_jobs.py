"""Keys, datasets, jobs and their queue."""

from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _create_keys()
    _create_datasets()
    _create_jobs()
    _create_outputs()
    _create_units()
    _create_activity()


def _required(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind, nullable=False) for name in names]


def _optional(kind: Any, *names: str) -> list[sa.Column[Any]]:
    return [sa.Column(name, kind) for name in names]


def _owner(name: str, target: str) -> sa.Column[str]:
    return sa.Column(name, sa.Text, sa.ForeignKey(target, ondelete="CASCADE"), nullable=False)


def _create_keys() -> None:
    workspaces = op.create_table(
        "workspaces",
        sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
        *_required(sa.Text, "name"),
        sa.UniqueConstraint("name", name="workspaces_by_name"),
    )
    op.bulk_insert(workspaces, [{"id": 1, "name": "default"}])
    op.create_table(
        "keys",
        sa.Column("serial", Serial, primary_key=True),
        sa.Column("workspace", sa.Integer, sa.ForeignKey("workspaces.id"), nullable=False),
        *_required(sa.Boolean, "read_only"),
        *_required(sa.Double, "created_at"),
        *_optional(sa.Double, "revoked_at"),
        *_required(sa.Text, "name", "digest"),
        sa.UniqueConstraint("digest", name="keys_by_digest"),
    )


def _create_datasets() -> None:
    op.create_table(
        "dataset_names",
        *_required(sa.Integer, "workspace", "last_version"),
        *_required(sa.Text, "name"),
        sa.PrimaryKeyConstraint("workspace", "name"),
    )
    op.create_table(
        "datasets",
        sa.Column("serial", Serial, primary_key=True),
        *_optional(sa.Text, "name"),
        *_required(sa.Integer, "workspace", "version", "parts"),
        *_required(sa.Double, "created_at"),
        *_required(sa.Text, "id", "filename", "profile"),
        sa.UniqueConstraint("id", name="datasets_by_id"),
        sa.UniqueConstraint("workspace", "name", "version", name="datasets_by_name"),
    )
    op.create_index("datasets_by_workspace", "datasets", ["workspace", "serial"])
    op.create_table(
        "dataset_parts",
        _owner("dataset_id", "datasets.id"),
        *_required(sa.Integer, "number"),
        *_required(sa.LargeBinary, "parquet"),
        sa.PrimaryKeyConstraint("dataset_id", "number"),
    )


def _create_jobs() -> None:
    op.create_table(
        "jobs",
        sa.Column("serial", Serial, primary_key=True),
        *_required(sa.Integer, "workspace", "done", "total", "open_units", "draws_version"),
        *_required(sa.Double, "seconds", "created_at"),
        *_optional(sa.Double, "started_at", "finished_at"),
        *_required(sa.Text, "id", "dataset_id", "status", "spec"),
        *_optional(sa.Text, "idempotency_key", "fingerprint", "error"),
        sa.UniqueConstraint("id", name="jobs_by_id"),
        sa.UniqueConstraint("workspace", "idempotency_key", name="jobs_by_idempotency_key"),
    )
    op.create_index("jobs_by_workspace", "jobs", ["workspace", "serial"])
    op.create_index("jobs_by_end", "jobs", ["finished_at", "workspace"])
    op.create_index("jobs_by_dataset", "jobs", ["dataset_id", "status"])


def _create_outputs() -> None:
    op.create_table(
        "documents",
        _owner("job_id", "jobs.id"),
        *_required(sa.Text, "name", "json"),
        sa.PrimaryKeyConstraint("job_id", "name"),
    )
    op.create_table(
        "chunks",
        _owner("job_id", "jobs.id"),
        *_required(sa.Text, "stage"),
        *_required(sa.BigInteger, "start"),
        *_required(sa.LargeBinary, "arrays"),
        sa.PrimaryKeyConstraint("job_id", "stage", "start"),
    )


def _create_units() -> None:
    op.create_table(
        "units",
        sa.Column("id", Serial, primary_key=True),
        _owner("job_id", "jobs.id"),
        *_required(sa.Text, "step", "stage"),
        *_required(sa.BigInteger, "start", "stop"),
        *_required(sa.Integer, "turn", "attempts"),
        *_required(sa.Boolean, "suspect"),
        *_optional(sa.Text, "holder"),
        *_optional(sa.Double, "expires_at"),
        sqlite_autoincrement=True,
    )
    leased = sa.text("expires_at IS NOT NULL")
    op.create_index("units_by_job", "units", ["job_id"])
    op.create_index("units_by_turn", "units", ["turn", "id"])
    op.create_index("units_by_expiry", "units", ["expires_at"], sqlite_where=leased, postgresql_where=leased)


def _create_activity() -> None:
    op.create_table(
        "workers", sa.Column("holder", sa.Text, primary_key=True), *_required(sa.Double, "expires_at")
    )
    op.create_table("tallies", sa.Column("name", sa.Text, primary_key=True), *_required(sa.Double, "amount"))
