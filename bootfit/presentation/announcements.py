"""The sentence that a hook is sent, made safe to show in a chat service."""

import re
from collections.abc import Mapping
from datetime import datetime

from bootfit.contract.resources import Anytime
from bootfit.contract.results import Problem
from bootfit.presentation.display import plain, span
from bootfit.presentation.display_runs import contradictions, decisions, standing, utc_time, verdict

_LONGEST_NAME, _LONGEST_CAUSE = 200, 400
_LOOKALIKES = str.maketrans("<>", "‹›")
_LINK_SIGNS = re.compile(
    r"""
      \.(?=[^\W\d]|\d+\.\d)        # a host's name or address, but not a decimal
    | :(?=/) | /(?=/) | \b(?:mailto|tel|sms):
    | \](?=[(\[:])                 # Markdown's links
    | [@\#~&](?=\S)                # a mention, a channel or an HTML entity
    """,
    re.VERBOSE | re.IGNORECASE,
)
ZERO_WIDTH_SPACE = "\u200b"


def run_contradicted(schedule: str, when: datetime, version: int, new: Mapping[str, Anytime]) -> str:
    found = contradictions(_shortened(new))
    return harmless(f"Contradicted: {found}, in the run at {utc_time(when)} of {_ran(schedule, version)}.")


def run_decided(schedule: str, version: int, new: Mapping[str, Anytime]) -> str:
    shortened = _shortened(new)
    (name, first), *others = shortened.items()
    if others:
        found = decisions(shortened)
    else:
        found = (
            f"{name} is {verdict(first)} (anytime interval {span(first, 4)}) since {utc_time(first.since)}"
        )
    return harmless(f"Decided: {found}, in {_ran(schedule, version)}.")


def run_succeeded(schedule: str, when: datetime, version: int, watched: Mapping[str, Anytime]) -> str:
    found = standing(_shortened(watched)).removesuffix(".") or "Nothing is decided yet"
    return harmless(f"{found}, after the run at {utc_time(when)} of {_ran(schedule, version)}.")


def run_failed(schedule: str, when: datetime, error: Problem | None) -> str:
    return harmless(f"The run at {utc_time(when)} of {_called(schedule)} failed{_because(error)}")


def job_ended(job_id: str, title: str, status: str, error: Problem | None) -> str:
    ending = "was cancelled" if status == "cancelled" else status
    return harmless(f"The job “{_short(title, _LONGEST_NAME)}” ({job_id}) {ending}{_because(error)}")


def trial(schedule: str) -> str:
    return harmless(f"This is a test from {_called(schedule)}.")


def harmless(text: str) -> str:
    """One line that reads the same, in which a chat service finds no mention and no link."""
    line = plain(" ".join(text.split())).translate(_LOOKALIKES)
    return _LINK_SIGNS.sub(rf"\g<0>{ZERO_WIDTH_SPACE}", line)


def _called(schedule: str) -> str:
    return f"the schedule “{_short(schedule, _LONGEST_NAME)}”"


def _ran(schedule: str, version: int) -> str:
    return f"{_called(schedule)} on version {version} of its data"


def _shortened(anytime: Mapping[str, Anytime]) -> dict[str, Anytime]:
    return {_short(name, _LONGEST_NAME): row for name, row in anytime.items()}


def _because(error: Problem | None) -> str:
    """The error's first sentence is its cause, and the rest is advice."""
    if error is None:
        return "."
    cause = re.split(r"(?<=\.) (?=[A-Z])", error.detail, maxsplit=1)[0]
    return f": {_short(cause, _LONGEST_CAUSE)}"


def _short(text: str, most: int) -> str:
    return text if len(text) <= most else f"{text[:most]}…"
