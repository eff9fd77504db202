"""Jobs and schedules may name a hook, and each call to one is a row. Stored ones name none."""

import sqlalchemy as sa
from alembic import op

revision = "0012"
down_revision = "0011"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("notify", sa.Text))
    op.add_column("schedules", sa.Column("notify", sa.Text))
    op.add_column("schedules", sa.Column("failure_told_to", sa.Text))
    op.create_table(
        "deliveries",
        sa.Column("serial", sa.BigInteger().with_variant(sa.Integer(), "sqlite"), primary_key=True),
        sa.Column("id", sa.Text, nullable=False),
        sa.Column("workspace", sa.Integer, nullable=False),
        sa.Column("hook", sa.Text, nullable=False),
        sa.Column("schedule_id", sa.Text, sa.ForeignKey("schedules.id", ondelete="CASCADE")),
        sa.Column("job_id", sa.Text),
        sa.Column("body", sa.Text, nullable=False),
        sa.Column("state", sa.Text, nullable=False),
        sa.Column("attempts", sa.Integer, nullable=False),
        sa.Column("last_answer", sa.Text),
        sa.Column("created_at", sa.Double, nullable=False),
        sa.Column("last_try_at", sa.Double),
        sa.Column("next_try_at", sa.Double),
        sa.Column("leased_until", sa.Double),
        sa.UniqueConstraint("id", name="deliveries_by_id"),
    )
    op.create_index("deliveries_by_time", "deliveries", ["next_try_at"])
    op.create_index("deliveries_by_schedule", "deliveries", ["schedule_id", "serial"])
    op.create_index("deliveries_by_job", "deliveries", ["job_id"])
