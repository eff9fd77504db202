"""What the service answers about datasets, jobs and schedules."""

from datetime import datetime
from typing import Literal

from pydantic import Field, StrictBool, StrictInt, field_validator

from bootfit.results import Answer, Note, Number, Problem, Result, RowSection
from bootfit.spec import IntervalName, ReadOptions, Request, Spec

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED: tuple[Status, ...] = ("queued", "running")
Trigger = Literal["cron", "new_version", "manual"]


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
    options: ReadOptions | None = Field(None, description="The reading options, given or carried over.")
    encoding: str | None = Field(None, description="The encoding that its text was read in.")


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
    pruned_at: datetime | None = Field(None, description="When its replicates were freed. Its result stays.")
    spec: Spec
    error: Problem | None


class Job(ListedJob):
    result: Result | None


class Search(Request):
    q: str | None = Field(None, max_length=1000, description="Text in its name or its spec, in any case.")


class JobFilter(Search):
    status: Status | None = None
    dataset: str | None = Field(None, description="An id, or a name for all its stored versions.")
    schedule: str | None = Field(None, description="The id of the schedule that made the job.")


class DatasetPage(Answer):
    items: list[Dataset]
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")


class JobPage(Answer):
    items: list[ListedJob]
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")


class NewSchedule(Request):
    """A spec to run again and again, by the clock or on each new version of its dataset."""

    name: str | None = Field(None, max_length=200)
    cron: str | None = Field(None, max_length=1000, description="Five fields, or six with seconds first.")
    timezone: str = Field("UTC", description="The cron's time zone, such as Europe/Paris.")
    on_new_version: StrictBool = Field(False, description="Run on each new version, in place of a `cron`.")
    spec: Spec
    keep: StrictInt | None = Field(
        None, ge=1, le=10**9, description="How many succeeded runs keep their replicates. By default, all."
    )

    @field_validator("name")
    @classmethod
    def _is_printable(cls, name: str | None) -> str | None:
        if name and not name.isprintable():
            raise ValueError("it must be printable characters")
        return name


class Schedule(Answer):
    id: str
    name: str | None
    cron: str | None
    timezone: str
    on_new_version: bool
    spec: Spec
    keep: int | None
    paused: bool
    created_at: datetime
    next_run_at: datetime | None


class SchedulePage(Answer):
    items: list[Schedule]
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")


class Estimate(Answer):
    """With the recommended interval, which `interval` names."""

    estimate: Number
    lower: Number
    upper: Number
    interval: IntervalName
    excludes_zero: bool | None


class Change(Answer):
    term: str
    old: Estimate
    new: Estimate
    difference: Number = Field(description="The new estimate less the old.")
    zero: Literal["now_included", "now_excluded"] | None = Field(description="Null if it is as before.")


class Changes(Answer):
    """Against the last run before this one that succeeded."""

    since: datetime = Field(description="That run's `scheduled_for`.")
    since_version: int
    changed: bool
    terms: list[Change]
    derived: list[Change]
    effects: list[Change] = Field(default_factory=list)
    standardized: list[Change] = Field(default_factory=list)
    added: list[str]
    removed: list[str]

    def all(self) -> list[Change]:
        return [*self.standardized, *self.effects, *self.terms, *self.derived]


class Run(Answer):
    scheduled_for: datetime
    trigger: Trigger
    job: str | None = Field(description="The job's id. Null if none was made, or it has been deleted.")
    status: Status | Literal["skipped"]
    error: Problem | None
    dataset_version: int | None
    changes: Changes | None


class RunPage(Answer):
    items: list[Run]
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")


class Point(Estimate):
    term: str
    section: RowSection
    derived: bool
    time: datetime
    dataset_version: int


class History(Answer):
    points: list[Point] = Field(description="Oldest first.")
    next: str | None = Field(description="The `cursor` of the runs before these, if there are any.")
