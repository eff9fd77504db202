"""Requests are kept as they were sent, a schedule's spec has revisions, and its runs decide what it watches.

A stored schedule starts deciding at its next run.
"""

import sqlalchemy as sa
from alembic import op

revision = "0010"
down_revision = "0009"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("request", sa.Text))
    for table, names in {
        "schedules": ("request", "baselines", "watch"),
        "runs": ("watch", "evidence"),
    }.items():
        op.add_column(table, sa.Column("spec_revision", sa.Integer, nullable=False, server_default="1"))
        for name in names:
            op.add_column(table, sa.Column(name, sa.Text))
    op.add_column("runs", sa.Column("judged", sa.Boolean, nullable=False, server_default=sa.false()))
    op.execute("UPDATE runs SET judged = true WHERE status IS NOT NULL")
    op.create_index("runs_by_judgement", "runs", ["judged", "schedule_id", "serial"])
