"""The tables. A change here needs a revision in migrations/versions.

Documents are JSON in text columns, because Postgres's jsonb refuses an escaped NUL and reorders keys.
Times are seconds since 1970.
"""

import sqlalchemy as sa

metadata = sa.MetaData()

# SQLite numbers rows by itself only in a column declared INTEGER.
Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")

FIRST_WORKSPACE = 1
"""It holds what is stored before any key is made, and then belongs to the first key."""

workspaces = sa.Table(
    "workspaces",
    metadata,
    sa.Column("id", sa.Integer, primary_key=True, autoincrement=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.UniqueConstraint("name", name="workspaces_by_name"),
)

keys = sa.Table(
    "keys",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("digest", sa.Text, nullable=False),
    sa.Column("workspace", sa.ForeignKey("workspaces.id"), nullable=False),
    sa.Column("read_only", sa.Boolean, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("revoked_at", sa.Double),
    sa.UniqueConstraint("digest", name="keys_by_digest"),
)

# A browser holds a token of its own, so that its cookie never carries the key.
sign_ins = sa.Table(
    "sign_ins",
    metadata,
    sa.Column("digest", sa.Text, primary_key=True),
    sa.Column("key", sa.ForeignKey("keys.serial"), nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
)

dataset_names = sa.Table(
    "dataset_names",
    metadata,
    sa.Column("workspace", sa.Integer, primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    # Outlives the datasets, so that a version's number never names two tables.
    sa.Column("last_version", sa.Integer, nullable=False),
)

append_turns = sa.Table(
    "append_turns",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    sa.Column("workspace", sa.Integer, nullable=False),
    sa.Column("name", sa.Text, nullable=False),
    sa.Column("expires_at", sa.Double, nullable=False),
)

datasets = sa.Table(
    "datasets",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("workspace", sa.Integer, nullable=False),
    sa.Column("name", sa.Text),
    sa.Column("version", sa.Integer, nullable=False),
    sa.Column("filename", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("parts", sa.Integer, nullable=False),
    sa.Column("profile", sa.Text, nullable=False),
    sa.Column("lineage", sa.Text, nullable=False, server_default=""),
    sa.Column("words", sa.Text, nullable=False, server_default=""),
    sa.UniqueConstraint("id", name="datasets_by_id"),
    sa.Index("datasets_by_lineage", "lineage", "parts"),
    sa.UniqueConstraint("workspace", "name", "version", name="datasets_by_name"),
    sa.Index("datasets_by_workspace", "workspace", "serial"),
)

parts = sa.Table(
    "parts",
    metadata,
    sa.Column("lineage", sa.Text, primary_key=True),
    sa.Column("number", sa.Integer, primary_key=True),
    sa.Column("parquet", sa.LargeBinary, nullable=False),
)

jobs = sa.Table(
    "jobs",
    metadata,
    sa.Column("serial", Serial, primary_key=True),
    sa.Column("id", sa.Text, nullable=False),
    sa.Column("workspace", sa.Integer, nullable=False),
    # No foreign key: a finished job outlives its dataset.
    sa.Column("dataset_id", sa.Text, nullable=False),
    sa.Column("status", sa.Text, nullable=False),
    sa.Column("done", sa.Integer, nullable=False),
    sa.Column("total", sa.Integer, nullable=False),
    sa.Column("open_units", sa.Integer, nullable=False),
    sa.Column("seconds", sa.Double, nullable=False),
    sa.Column("draws_version", sa.Integer, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
    sa.Column("started_at", sa.Double),
    sa.Column("finished_at", sa.Double),
    sa.Column("idempotency_key", sa.Text),
    sa.Column("fingerprint", sa.Text),
    sa.Column("spec", sa.Text, nullable=False),
    sa.Column("error", sa.Text),
    sa.Column("words", sa.Text, nullable=False, server_default=""),
    sa.Column("request", sa.Text),
    sa.Column("notify", sa.Text),
    # These two stay when its dataset or its schedule is deleted.
    sa.Column("dataset_name", sa.Text),
    sa.Column("scheduled", sa.Boolean, nullable=False, server_default=sa.false()),
    sa.UniqueConstraint("id", name="jobs_by_id"),
    sa.UniqueConstraint("workspace", "idempotency_key", name="jobs_by_idempotency_key"),
    sa.Index("jobs_by_workspace", "workspace", "serial"),
    sa.Index("jobs_by_status", "workspace", "status", "serial"),
    sa.Index("jobs_by_end", "finished_at", "workspace"),
    sa.Index("jobs_by_dataset", "dataset_id", "status"),
)

# A job holds its own key. These outlive what they made, so that a late retry cannot add its rows again.
receipts = sa.Table(
    "receipts",
    metadata,
    sa.Column("workspace", sa.Integer, primary_key=True),
    sa.Column("key", sa.Text, primary_key=True),
    sa.Column("fingerprint", sa.Text, nullable=False),
    sa.Column("made", sa.Text, nullable=False),
    sa.Column("created_at", sa.Double, nullable=False),
)

# A row for each field of a job's Summary, so that a poll reads the result alone.
documents = sa.Table(
    "documents",
    metadata,
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("json", sa.Text, nullable=False),
)

chunks = sa.Table(
    "chunks",
    metadata,
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), primary_key=True),
    sa.Column("stage", sa.Text, primary_key=True),
    sa.Column("start", sa.BigInteger, primary_key=True),
    sa.Column("arrays", sa.LargeBinary, nullable=False),
)

# Work not yet done. A unit is deleted when it is committed, and its id is never used again.
units = sa.Table(
    "units",
    metadata,
    sa.Column("id", Serial, primary_key=True),
    sa.Column("job_id", sa.ForeignKey("jobs.id", ondelete="CASCADE"), nullable=False),
    sa.Column("step", sa.Text, nullable=False),
    sa.Column("stage", sa.Text, nullable=False, default=""),
    sa.Column("start", sa.BigInteger, nullable=False, default=0),
    sa.Column("stop", sa.BigInteger, nullable=False, default=0),
    sa.Column("turn", sa.Integer, nullable=False, default=0),
    sa.Column("suspect", sa.Boolean, nullable=False, default=False),
    sa.Column("attempts", sa.Integer, nullable=False, default=0),
    sa.Column("holder", sa.Text),
    sa.Column("expires_at", sa.Double),
    sa.Index("units_by_job", "job_id"),
    sa.Index("units_by_turn", "turn", "id"),
    sa.Index(
        "units_by_expiry",
        "expires_at",
        sqlite_where=sa.text("expires_at IS NOT NULL"),
        postgresql_where=sa.text("expires_at IS NOT NULL"),
    ),
    sqlite_autoincrement=True,
)

# Each worker's sign of life, which it renews with its leases.
workers = sa.Table(
    "workers",
    metadata,
    sa.Column("holder", sa.Text, primary_key=True),
    sa.Column("expires_at", sa.Double, nullable=False),
)

# Running totals for the metrics, which must not fall when a job is deleted.
tallies = sa.Table(
    "tallies",
    metadata,
    sa.Column("name", sa.Text, primary_key=True),
    sa.Column("amount", sa.Double, nullable=False),
)
