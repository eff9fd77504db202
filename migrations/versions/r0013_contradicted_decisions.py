"""A schedule's growth is counted in rows, not units, and a decision may be contradicted.

Stored intervals and decisions stay as they are. A contradiction is announced at the next run that shows it.
"""

import json
from itertools import groupby
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0013"
down_revision = "0012"

_RUNS = sa.text(
    "SELECT serial, job_id, spec_revision, watch, evidence FROM runs "
    "WHERE schedule_id = :id AND evidence IS NOT NULL ORDER BY serial"
)
_RESULT = sa.text("SELECT json FROM documents WHERE job_id = :id AND name = 'result'")
_UPDATE = sa.text("UPDATE runs SET evidence = :evidence WHERE serial = :serial")


def upgrade() -> None:
    connection = op.get_bind()
    for schedule_id in connection.scalars(sa.text("SELECT id FROM schedules")).all():
        runs = connection.execute(_RUNS, {"id": schedule_id}).all()
        for _, unedited in groupby(runs, lambda run: (run.spec_revision, run.watch)):
            _convert(connection, list(unedited))
    # The results of runs that wait to be judged are copied again, now with their rows and degrees of freedom.
    op.execute(
        "UPDATE runs SET status = NULL, estimates = NULL "
        "WHERE status = 'succeeded' AND NOT judged AND job_id IS NOT NULL"
    )


def _convert(connection: sa.Connection, runs: list[Any]) -> None:
    first_rows, updates = _first_rows(connection, runs), []
    for run in runs:
        anytime = json.loads(run.evidence)["anytime"]
        for row in anytime.values():
            row["contradicted"] = _is_contradicted(row)
        evidence = {"first_rows": first_rows, "anytime": anytime}
        updates.append({"serial": run.serial, "evidence": json.dumps(evidence)})
    connection.execute(_UPDATE, updates)


def _first_rows(connection: sa.Connection, runs: list[Any]) -> int:
    """If the first run's job was deleted, its units are taken to be as large as in the oldest job left.

    With no job left they count as a row each, which can only widen the later intervals.
    """
    first_units = int(json.loads(runs[0].evidence)["first_units"])
    for run in runs:
        if run.job_id and (text := connection.scalar(_RESULT, {"id": run.job_id})):
            result = json.loads(text)
            rows = int(result["rows"]["used"])
            return round(first_units * rows / int(result.get("units") or rows))
    return first_units


def _is_contradicted(row: dict[str, Any]) -> bool:
    if not row["decided"] or row["lower"] == row["upper"]:
        return False
    if row["side"] == "above":
        return bool(row["upper"] is not None and row["upper"] < row["value"])
    return bool(row["lower"] is not None and row["lower"] > row["value"])
