"""Unfinished jobs from 0.2.0, whose intervals needed other stages.

Each is planned again, and draws the same resamples from its seed.
"""

from alembic import op

revision = "0014"
down_revision = "0013"

_UNFINISHED = "SELECT id FROM jobs WHERE status IN ('queued', 'running')"


def upgrade() -> None:
    op.execute(f"UPDATE jobs SET done = 0, open_units = 1 WHERE id IN ({_UNFINISHED})")
    op.execute(f"DELETE FROM chunks WHERE job_id IN ({_UNFINISHED})")
    op.execute(f"DELETE FROM units WHERE job_id IN ({_UNFINISHED})")
    op.execute(
        "INSERT INTO units (job_id, step, stage, start, stop, turn, suspect, attempts) "
        f"SELECT id, 'plan', '', 0, 0, 0, false, 0 FROM jobs WHERE id IN ({_UNFINISHED}) ORDER BY serial"
    )
