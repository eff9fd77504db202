"""A job remembers its dataset's name and that a schedule made it, since it outlives them both."""

import sqlalchemy as sa
from alembic import op

revision = "0015"
down_revision = "0014"


def upgrade() -> None:
    op.add_column("jobs", sa.Column("dataset_name", sa.Text))
    op.add_column("jobs", sa.Column("scheduled", sa.Boolean, nullable=False, server_default=sa.false()))
    op.execute("UPDATE jobs SET scheduled = true WHERE id IN (SELECT job_id FROM runs)")
    connection = op.get_bind()
    name_jobs = sa.text(
        "UPDATE jobs SET dataset_name = :name, words = words || :words "
        "WHERE dataset_id IN (SELECT id FROM datasets WHERE workspace = :workspace AND name = :name)"
    )
    for workspace, name in connection.execute(sa.text("SELECT workspace, name FROM dataset_names")).all():
        connection.execute(name_jobs, {"workspace": workspace, "name": name, "words": f"\n{name.casefold()}"})
