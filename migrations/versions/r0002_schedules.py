"""Schedules, their runs, and which jobs are pruned."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    _create_schedules()
    _create_runs()
    op.create_table(
        "prunings",
        sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
        sa.Column("pruned_at", sa.Double, nullable=False),
    )


def _create_schedules() -> None:
    op.create_table(
        "schedules",
        sa.Column("serial", Serial, primary_key=True),
        sa.Column("workspace", sa.Integer, nullable=False),
        sa.Column("keep", sa.Integer),
        sa.Column("seen_version", sa.Integer),
        sa.Column("paused", sa.Boolean, nullable=False),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("next_run_at", sa.Double),
        *(sa.Column(name, sa.Text, nullable=False) for name in ("id", "timezone", "dataset", "spec")),
        *(sa.Column(name, sa.Text) for name in ("name", "cron")),
        sa.UniqueConstraint("id", name="schedules_by_id"),
    )
    op.create_index("schedules_by_workspace", "schedules", ["workspace", "serial"])
    op.create_index("schedules_by_time", "schedules", ["next_run_at"])


def _create_runs() -> None:
    op.create_table(
        "runs",
        sa.Column("serial", Serial, primary_key=True),
        sa.Column("schedule_id", sa.Text, sa.ForeignKey("schedules.id", ondelete="CASCADE"), nullable=False),
        sa.Column("job_id", sa.Text, sa.ForeignKey("jobs.id", ondelete="SET NULL")),
        sa.Column("scheduled_for", sa.Double, nullable=False),
        sa.Column("trigger", sa.Text, nullable=False),
        sa.Column("dataset_version", sa.Integer),
        sa.Column("kept", sa.Boolean, nullable=False),
        *(sa.Column(name, sa.Text) for name in ("status", "error", "estimates")),
    )
    op.create_index("runs_by_schedule", "runs", ["schedule_id", "serial"])
    op.create_index("runs_by_status", "runs", ["status", "kept", "schedule_id"])
    op.create_index("runs_by_job", "runs", ["job_id"])
