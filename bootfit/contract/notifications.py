"""What a caller asks of a hook, what the hook is sent, and how the sending went."""

import re
from datetime import datetime
from typing import Literal

from pydantic import Field, model_validator

from bootfit.contract.request import Request, parse_json
from bootfit.contract.results import Answer

Occasion = Literal["decided", "failed", "succeeded"]
EventType = Literal["run.contradicted", "run.decided", "run.failed", "run.succeeded", "job.ended", "test"]
USUAL_OCCASIONS: tuple[Occasion, ...] = ("decided", "failed")


class Notify(Request):
    hook: str = Field(max_length=100, description="One of the names at /v1/hooks.")
    when: list[Occasion] = Field(list(USUAL_OCCASIONS), min_length=1, max_length=3)

    @model_validator(mode="before")
    @classmethod
    def _read_text(cls, given: object) -> object:
        """As a flag gives it: chat, or chat:decided,succeeded, or JSON."""
        if not isinstance(given, str):
            return given
        if given.lstrip().startswith("{"):
            return parse_json(given)
        if found := re.fullmatch(r"([^:]+):([\w, ]+)", given):
            return {"hook": found[1], "when": found[2].replace(",", " ").split()}
        return {"hook": given}


class Event(Answer):
    """The body that a hook is sent, in the standard format."""

    type: EventType
    text: str = Field(description="One sentence, for a chat service to show.")
    job: str | None = Field(None, description="The job's id, if there is one.")
    schedule: str | None = Field(None, description="The schedule's id, if there is one.")
    decided: list[str] = Field(default_factory=list, description="The quantities that this run decided.")
    contradicted: list[str] = Field(
        default_factory=list, description="The decisions that this run was the first to contradict."
    )


class Delivery(Answer):
    id: str = Field(description="The `webhook-id` of every attempt.")
    hook: str
    event: Event
    state: Literal["pending", "delivered", "failed"]
    attempts: int
    last_answer: str | None = Field(description="The receiver's status, or why there was none.")
    created_at: datetime
    last_try_at: datetime | None
    next_try_at: datetime | None


class DeliveryPage(Answer):
    items: list[Delivery]
    next: str | None = Field(description="The `cursor` of the next page, if there is one.")


class ListedHook(Answer):
    name: str


class HookList(Answer):
    items: list[ListedHook]
