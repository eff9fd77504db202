"""What the service answers about datasets, jobs and schedules."""

import json
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from datetime import datetime
from typing import Any, Literal

from pydantic import Field, StrictBool, StrictFloat, StrictInt, field_validator

from bootfit.contract.notifications import Notify
from bootfit.contract.request import Request
from bootfit.contract.results import Answer, Note, Number, Problem, Result, RowSection
from bootfit.contract.spec import IntervalName, ReadOptions, Spec
from bootfit.errors import SpecError

Status = Literal["queued", "running", "succeeded", "failed", "cancelled"]
UNFINISHED: tuple[Status, ...] = ("queued", "running")
_WATCHED = re.compile(r"([^\n]{1,500}?)=\s*([-+]?(?:\d+\.?\d*|\.\d+)(?:[eE][-+]?\d+)?)[ \t]*(?:[,\r\n]+|$)")
_STANDING = "That of the last run that succeeded. Null once an edit has started the deciding afresh."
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


class Pull(Request):
    """A table or view of a database that the operator has named."""

    source: str = Field(min_length=1, max_length=100, description="One of those at /v1/sources.")
    table: str = Field(min_length=1, max_length=500, description="TABLE or SCHEMA.TABLE, with no quotes.")

    @property
    def label(self) -> str:
        """As it is typed on the command line, and as a dataset's `filename`."""
        return f"{self.source}:{self.table}"


class PulledDataset(Pull):
    name: str | None = Field(None, min_length=1, description="The same name again makes its next version.")


class ListedSource(Answer):
    name: str


class SourceList(Answer):
    items: list[ListedSource]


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
    request: dict[str, Any] | None = Field(None, description="The spec as it was sent, before any default.")
    schedule: str | None = Field(None, description="The id of the schedule that made it.")
    scheduled: bool = Field(False, description="Whether a schedule made it, even one since deleted.")
    notify: str | None = Field(None, description="The hook that is told when it ends.")
    error: Problem | None

    @property
    def as_asked(self) -> Spec:
        return _as_asked(self.request, self.spec)


class Job(ListedJob):
    result: Result | None


class Search(Request):
    q: str | None = Field(None, max_length=1000, description="Text in its name or its spec, in any case.")


class JobFilter(Search):
    status: Status | None = None
    dataset: str | None = Field(None, description="An id, or a name for all its versions.")
    schedule: str | None = Field(None, description="The id of the schedule that made the job.")
    scheduled: bool | None = Field(None, description="Whether any schedule made it.")


class DatasetPage(Answer):
    items: list[Dataset]
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")


class JobPage(Answer):
    items: list[ListedJob]
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")


class ScheduleFields(Request):
    name: str | None = Field(None, max_length=200)
    cron: str | None = Field(None, max_length=1000, description="Five fields, or six with seconds first.")
    timezone: str = Field("UTC", description="The cron's time zone, such as Europe/Paris.")
    on_new_version: StrictBool = Field(False, description="Run on each new version, in place of a `cron`.")
    pull: Pull | None = Field(
        None, description="The table that each run first reads into the dataset. As text, SOURCE:TABLE."
    )
    watch: dict[str, StrictFloat] | None = Field(
        None,
        min_length=1,
        description="The quantities to decide, each with the value to rule out. By default "
        "adoption$average and every effect and derived quantity, or else every term but the intercept.",
    )
    notify: Notify | None = Field(
        None,
        description="The hook to tell, and when. As text: chat, or chat:decided,failed,succeeded.",
    )
    keep: StrictInt | None = Field(
        None, ge=1, le=10**9, description="How many succeeded runs keep their replicates. By default, all."
    )

    @classmethod
    def from_text(cls, fields: Mapping[str, Sequence[str]]) -> dict[str, Any]:
        """A watch may be typed as lift = 0, price = -1. The strict fields take no text otherwise."""
        typed = {
            name: texts
            for name, texts in fields.items()
            if name == "watch" and not texts[0].lstrip().startswith("{")
        }
        found = super().from_text({name: texts for name, texts in fields.items() if name not in typed})
        if isinstance(found.get("pull"), str):
            found["pull"] = _pulled(found["pull"])
        for name in found.keys() & {"keep", "on_new_version"}:
            with suppress(ValueError):
                found[name] = json.loads(found[name].lower())
        return found | {name: _watched(texts) for name, texts in typed.items()}

    @field_validator("name")
    @classmethod
    def _is_printable(cls, name: str | None) -> str | None:
        if name and not name.isprintable():
            raise ValueError("it must be printable characters")
        return name


class NewSchedule(ScheduleFields):
    """A spec to run again and again, by the clock or on each new version of its dataset."""

    spec: Spec


class ScheduleChange(ScheduleFields):
    """The fields that are given replace the schedule's, and a null clears one."""

    spec: Spec | None = Field(None, description="A whole spec. Its `dataset` and `seed` stay if left out.")
    paused: StrictBool = False


class Anytime(Answer):
    """An interval that holds at all the runs together."""

    contradicted: bool = Field(False, description="Whether it lies wholly on the other side from `side`.")
    lower: Number
    upper: Number
    decided: bool = Field(description="Whether this run's, or an earlier one's, excluded `value`.")
    value: Number = Field(description="Null for a quantity that has no value of no effect, such as a mean.")
    side: Literal["above", "below"] | None = Field(description="Of `value`, once it is decided.")
    since: datetime | None = Field(description="The `scheduled_for` of the run that decided it.")
    first_contradicted: datetime | None = Field(
        None, description="The `scheduled_for` of the first run that contradicted it. It stays."
    )

    @property
    def precedence(self) -> int:
        """The contradicted are shown first, and then the decided."""
        return 0 if self.contradicted else 1 if self.decided else 2


class Schedule(Answer):
    id: str
    name: str | None
    contradicted: list[str] = Field(default_factory=list, description="Those of `decided` that now are.")
    decided: list[str] = Field(default_factory=list, description="The watched quantities that are.")
    anytime: dict[str, Anytime] | None = Field(None, description=_STANDING)
    cron: str | None
    timezone: str
    on_new_version: bool
    pull: Pull | None = None
    spec: Spec
    request: dict[str, Any] | None = Field(None, description="The spec as it was sent, before any default.")
    spec_revision: int = Field(1, description="One more each time that the spec or `pull` is changed.")
    baselines: dict[str, str] | None = Field(None, description="Its first run's, which the later ones keep.")
    watch: dict[str, float] | None = None
    notify: Notify | None = None
    keep: int | None
    paused: bool
    created_at: datetime
    next_run_at: datetime | None
    last_status: Status | Literal["skipped"] | None = Field(None, description="Of its last run that ended.")
    waiting_versions: int = Field(0, description="The versions that it has yet to run on.")

    @property
    def as_asked(self) -> Spec:
        return _as_asked(self.request, self.spec)


class SchedulePage(Answer):
    items: list[Schedule]
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")


class ListedFunction(Answer):
    name: str
    version: str | None
    arguments: dict[str, str]
    """The type of each."""


class FunctionList(Answer):
    items: list[ListedFunction]


class Estimate(Answer):
    """With the recommended interval, which `interval` names."""

    estimate: Number
    lower: Number
    upper: Number
    interval: IntervalName
    excludes_zero: bool | None
    against: Number = Field(0.0, description="The value of no effect, if it has one.")
    effective_df: Number = None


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
    adoption: list[Change] = Field(default_factory=list)
    components: list[Change] = Field(default_factory=list)
    not_comparable: list[str] = Field(
        default_factory=list, description="Left out, since a baseline, centre or knot under them moved."
    )
    added: list[str]
    removed: list[str]

    def all(self) -> list[Change]:
        return [
            *self.adoption,
            *self.standardized,
            *self.effects,
            *self.terms,
            *self.components,
            *self.derived,
        ]


class Run(Answer):
    scheduled_for: datetime
    trigger: Trigger
    job: str | None = Field(description="The job's id. Null if none was made, or it has been deleted.")
    status: Status | Literal["skipped"]
    pulling: bool = Field(False, description="Whether its table has yet to be read. It has no job till then.")
    error: Problem | None
    dataset_version: int | None
    changes: Changes | None
    anytime: dict[str, Anytime] | None = Field(None, description="For each watched quantity.")
    spec_revision: int = 1
    spec_changed: bool = Field(False, description="Whether the run before it had another spec or `pull`.")

    @property
    def newly_decided(self) -> dict[str, Anytime]:
        return decided_at(self.anytime or {}, self.scheduled_for)

    @property
    def newly_contradicted(self) -> dict[str, Anytime]:
        return contradicted_at(self.anytime or {}, self.scheduled_for)


class RunPage(Answer):
    items: list[Run]
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")


class Point(Estimate):
    term: str
    section: RowSection
    derived: bool
    time: datetime
    dataset_version: int
    anytime: Anytime | None = None
    spec_revision: int = 1
    comparable: bool = Field(True, description="Whether it means what it did in the run before.")


class History(Answer):
    anytime: dict[str, Anytime] | None = Field(None, description=_STANDING)
    points: list[Point] = Field(description="Oldest first.")
    next: str | None = Field(description="The `cursor` of the runs before these, if there are any.")


def decided_at(anytime: Mapping[str, Anytime], scheduled_for: datetime) -> dict[str, Anytime]:
    """The quantities that the run of that time decided."""
    return {name: each for name, each in anytime.items() if each.since == scheduled_for}


def contradicted_at(anytime: Mapping[str, Anytime], scheduled_for: datetime) -> dict[str, Anytime]:
    """The decisions that the run of that time was the first to contradict."""
    return {name: row for name, row in anytime.items() if row.first_contradicted == scheduled_for}


def _pulled(text: str) -> dict[str, str]:
    source, _, table = text.partition(":")
    if not (source and table):
        raise SpecError(f"pull cannot be {text!r:.80}.", hint="Give SOURCE:TABLE, as in warehouse:orders.")
    return {"source": source, "table": table}


def _watched(texts: Sequence[str]) -> dict[str, float]:
    text = "\n".join(texts).strip()
    if not (pairs := _WATCHED.findall(text)) or _WATCHED.sub("", text).strip():
        raise SpecError(
            f"watch cannot be {text!r:.80}.", hint="Give each a value, as in lift = 0, price = -1."
        )
    return {name.strip(): float(value) for name, value in pairs}


def _as_asked(request: dict[str, Any] | None, spec: Spec) -> Spec:
    """With its seed and its table. What 0.1.0 stored has only its spec."""
    return spec if request is None else Spec.parse(request | {"seed": spec.seed, "dataset": spec.dataset})
