"""A schedule may pull its table from a source, and a run waits in `pulls` until that is read."""

import sqlalchemy as sa
from alembic import op

revision = "0011"
down_revision = "0010"


def upgrade() -> None:
    serial = sa.BigInteger().with_variant(sa.Integer, "sqlite")
    op.add_column("schedules", sa.Column("pull", sa.Text))
    op.create_table(
        "pulls",
        sa.Column(
            "run",
            serial,
            sa.ForeignKey("runs.serial", ondelete="CASCADE"),
            primary_key=True,
            autoincrement=False,
        ),
        sa.Column("workspace", sa.Integer, nullable=False),
        sa.Column("dataset", sa.Text, nullable=False),
        sa.Column("source", sa.Text, nullable=False),
        sa.Column("schedule", sa.Text, nullable=False),
        sa.Column("holder", sa.Text),
        sa.Column("expires_at", sa.Double, nullable=False, server_default="0"),
        sa.Column("attempts", sa.Integer, nullable=False, server_default="0"),
    )
