"""The tables of schedules and of pruning. A change here needs a revision in migrations/versions."""

import sqlalchemy as sa

from bootfit.store.schema import Serial, metadata

schedules = sa.Table(
    "schedules",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("workspace", sa.Integer, nullable=False),
    sa.Column("name", sa.Text),
    sa.Column("cron", sa.Text),
    sa.Column("timezone", sa.Text, nullable=False),
    sa.Column("pull", sa.Text),
    sa.Column("dataset", sa.Text, nullable=False),
    sa.Column("spec", sa.Text, nullable=False),
    sa.Column("keep", sa.Integer),
    sa.Column("paused", sa.Boolean, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    # A firing swaps one of these two: the first with a cron, the second with none.
    sa.Column("next_run_at", sa.Double),
    sa.Column("seen_version", sa.Integer),
    sa.Column("words", sa.Text, nullable=False, server_default=""),
    sa.Column("spec_revision", sa.Integer, nullable=False, server_default="1"),
    sa.Column("request", sa.Text),
    sa.Column("baselines", sa.Text),
    sa.Column("watch", sa.Text),
    sa.Column("notify", sa.Text),
    # The hook that has been told of a failure, until a run succeeds.
    sa.Column("failure_told_to", sa.Text),
    sa.UniqueConstraint("id", name="schedules_by_id"),
    sa.Index("schedules_by_workspace", "workspace", "serial"),
    sa.Index("schedules_by_time", "next_run_at"),
)

runs = sa.Table(
    "runs",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    sa.Column("schedule_id", sa.ForeignKey("schedules.id", ondelete="CASCADE"), nullable=False),
    sa.Column("scheduled_for", sa.Double, nullable=False),
    sa.Column("trigger", sa.Text, nullable=False),
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="SET NULL")),
    sa.Column("dataset_version", sa.Integer),
    # These three are null until the job's end is copied here, where it outlives the job.
    sa.Column("status", sa.Text),
    sa.Column("error", sa.Text),
    sa.Column("estimates", sa.Text),
    # Its schedule has a `keep`, which has yet to prune it.
    sa.Column("kept", sa.Boolean, nullable=False),
    # The schedule's, when it fired.
    sa.Column("spec_revision", sa.Integer, nullable=False, server_default="1"),
    sa.Column("watch", sa.Text),
    # A run is judged once it and all before it have ended.
    sa.Column("evidence", sa.Text),
    sa.Column("judged", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.Index("runs_by_judgement", "judged", "schedule_id", "serial"),
    sa.Index("runs_by_schedule", "schedule_id", "serial"),
    sa.Index("runs_by_status", "status", "kept", "schedule_id"),
    sa.Index("runs_by_job", "job_id"),
)

pulls = sa.Table(
    "pulls",
    metadata,
    sa.Column("run", sa.ForeignKey("runs.serial", ondelete="CASCADE"), primary_key=True, autoincrement=False),
    sa.Column("workspace", sa.Integer, nullable=False),
    sa.Column("dataset", sa.Text, nullable=False),
    sa.Column("source", sa.Text, nullable=False),
    # As it was when it fired.
    sa.Column("schedule", sa.Text, nullable=False),
    sa.Column("holder", sa.Text),
    sa.Column("expires_at", sa.Double, nullable=False, server_default="0"),
    sa.Column("attempts", sa.Integer, nullable=False, server_default="0"),
)

prunings = sa.Table(
    "prunings",
    metadata,
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("pruned_at", sa.Double, nullable=False),
)
