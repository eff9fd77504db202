"""The table of calls to hooks. A change here needs a revision in migrations/versions."""

import sqlalchemy as sa

from bootfit.store.schema import Serial, metadata

deliveries = sa.Table(
    "deliveries",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("workspace", sa.Integer, nullable=False),
    # Only its name: the URL and the secret stay in the settings.
    sa.Column("hook", sa.Text, nullable=False),
    sa.Column("schedule_id", sa.ForeignKey("schedules.id", ondelete="CASCADE")),
    # No foreign key: the end of a deleted job is still told.
    sa.Column("job_id", sa.Text),
    sa.Column("body", sa.Text, nullable=False),
    sa.Column("state", sa.Text, nullable=False),
    sa.Column("attempts", sa.Integer, nullable=False),
    sa.Column("last_answer", sa.Text),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("last_try_at", sa.Double),
    # Null once it is delivered or given up.
    sa.Column("next_try_at", sa.Double),
    # On a row that is not yet due, this is the receiver's Retry-After, which holds all the hook's calls.
    sa.Column("leased_until", sa.Double),
    sa.UniqueConstraint("id", name="deliveries_by_id"),
    sa.Index("deliveries_by_time", "next_try_at"),
    sa.Index("deliveries_by_schedule", "schedule_id", "serial"),
    sa.Index("deliveries_by_job", "job_id"),
)
