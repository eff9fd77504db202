"""Replicates do not compress, so Postgres is told not to try."""

from alembic import op

revision = "0004"
down_revision = "0003"


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        op.execute("ALTER TABLE chunks ALTER COLUMN arrays SET STORAGE EXTERNAL")
