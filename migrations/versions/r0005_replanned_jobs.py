"""Jobs from 0.1.0, whose lags went by row and whose intervals needed other stages.

A finished job's spec now says how its lags went, so that its resamples replay. An unfinished job is planned
again, and draws the same replicates from its seed.
"""

import json
import re

import sqlalchemy as sa
from alembic import op

revision = "0005"
down_revision = "0004"

_UNFINISHED = "SELECT id FROM jobs WHERE status IN ('queued', 'running')"
_LAG = re.compile(r"(?<![\w.])lag\s*\(")


def upgrade() -> None:
    _record_lags_by_row()
    op.execute(f"UPDATE jobs SET done = 0, open_units = 1 WHERE id IN ({_UNFINISHED})")
    op.execute(f"DELETE FROM chunks WHERE job_id IN ({_UNFINISHED})")
    op.execute(f"DELETE FROM units WHERE job_id IN ({_UNFINISHED})")
    op.execute(
        "INSERT INTO units (job_id, step, stage, start, stop, turn, suspect, attempts) "
        f"SELECT id, 'plan', '', 0, 0, 0, false, 0 FROM jobs WHERE id IN ({_UNFINISHED}) ORDER BY serial"
    )


def _record_lags_by_row() -> None:
    connection = op.get_bind()
    lagged = sa.text("SELECT id, spec FROM jobs WHERE status = 'succeeded' AND spec LIKE '%lag%'")
    for job_id, text in connection.execute(lagged).all():
        spec = json.loads(text)
        if spec["order_by"] and _LAG.search(f"{spec['formula']} {spec['subset']}"):
            values = {"id": job_id, "spec": json.dumps(spec | {"gaps": "ignore"})}
            connection.execute(sa.text("UPDATE jobs SET spec = :spec WHERE id = :id"), values)
