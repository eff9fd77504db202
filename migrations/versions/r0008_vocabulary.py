"""A result holds the words for its model. Those of a linear model are the defaults."""

import json

import sqlalchemy as sa
from alembic import op

revision = "0008"
down_revision = "0007"

_LOGISTIC = {
    "model": "logistic",
    "fitted_by": "maximum likelihood",
    "mean": "probability",
    "linear_predictor": "the log odds",
    "residual": "Pearson residual",
    "residual_advice": "Residuals of 0 and 1 lie on two curves, and are not normal.",
    "comparison": "likelihood ratio",
}
_RESULT = "job_id = :id AND name = 'result'"


def upgrade() -> None:
    connection = op.get_bind()
    jobs = sa.text("SELECT id, spec FROM jobs WHERE status = 'succeeded' AND spec LIKE '%logistic%'")
    for job_id, spec in connection.execute(jobs).all():
        text = connection.scalar(sa.text(f"SELECT json FROM documents WHERE {_RESULT}"), {"id": job_id})
        if text and json.loads(spec)["model"] == "logistic":
            values = {"id": job_id, "json": json.dumps(json.loads(text) | {"vocabulary": _LOGISTIC})}
            connection.execute(sa.text(f"UPDATE documents SET json = :json WHERE {_RESULT}"), values)
