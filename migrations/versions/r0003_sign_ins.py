"""Browsers that have signed in."""

import sqlalchemy as sa
from alembic import op

revision = "0003"
down_revision = "0002"

Serial = sa.BigInteger().with_variant(sa.Integer(), "sqlite")


def upgrade() -> None:
    op.create_table(
        "sign_ins",
        sa.Column("digest", sa.Text, primary_key=True),
        sa.Column("key", Serial, sa.ForeignKey("keys.serial"), nullable=False),
        sa.Column("expires_at", sa.Double, nullable=False),
    )
