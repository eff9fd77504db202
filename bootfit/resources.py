"""What the service answers about datasets and jobs."""

from datetime import datetime
from typing import Literal

from pydantic import Field

from bootfit.results import Answer, Note, Problem, Result
from bootfit.spec import Spec

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED: tuple[Status, ...] = ("queued", "running")


class DatasetColumn(Answer):
    name: str
    type: Literal["number", "boolean", "date", "text"]
    missing: int
    problem: str | None = Field(description="Why no job may use the column, and the way out.")
    notes: list[Note]


class Dataset(Answer):
    id: str
    name: str | None
    version: int
    filename: str
    created_at: datetime
    rows: int
    columns: list[DatasetColumn]
    preview: list[dict[str, float | bool | str | None]] = Field(description="The first rows, as understood.")


class Progress(Answer):
    """Replicates drawn, of those planned so far."""

    done: int
    total: int


class ListedJob(Answer):
    id: str
    status: Status
    progress: Progress
    created_at: datetime
    started_at: datetime | None
    finished_at: datetime | None
    spec: Spec
    error: Problem | None


class Job(ListedJob):
    result: Result | None


class DatasetPage(Answer):
    items: list[Dataset]
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")


class JobPage(Answer):
    items: list[ListedJob]
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")
