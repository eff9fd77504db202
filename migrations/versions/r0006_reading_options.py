"""A dataset's reading options, which its next version starts from, as its columns' notations show them."""

import json
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0006"
down_revision = "0005"


def upgrade() -> None:
    connection = op.get_bind()
    for (dataset_id,) in connection.execute(sa.text("SELECT id FROM datasets WHERE name IS NOT NULL")).all():
        this = {"id": dataset_id}
        profile = json.loads(connection.scalar(sa.text("SELECT profile FROM datasets WHERE id = :id"), this))
        profile["options"] = _options(profile["columns"])
        update = sa.text("UPDATE datasets SET profile = :profile WHERE id = :id")
        connection.execute(update, this | {"profile": json.dumps(profile)})


def _options(columns: list[dict[str, Any]]) -> dict[str, Any]:
    """An option that was given is in every column's notation, and one that was learnt only where it was."""
    notations = [column["notation"] for column in columns]
    options = {
        name: notations[0][name]
        for name in ("decimal", "dates")
        if all(each[name] == notations[0][name] for each in notations)
    }
    missing = list(dict.fromkeys(spelling for each in notations for spelling in each["missing"] or ()))
    text = [
        column["name"]
        for column in columns
        if column["notation"]["as_labels"] and column["notation"]["delimiter"]
    ]
    return options | {"missing": missing or None, "text": text or None}
