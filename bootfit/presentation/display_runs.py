"""A schedule's runs as sentences and tables. They lead with what is contradicted, and then decided."""

from collections.abc import Callable, Mapping, Sequence
from datetime import UTC, datetime
from itertools import groupby

from bootfit.contract.resources import Anytime, Changes, Run
from bootfit.presentation.display import MISSING, Sheet, number, span

_MOST_NAMED = 5

Clock = Callable[[datetime | None], str]
"""Writes a time for its reader."""


def utc_time(moment: datetime | None) -> str:
    return f"{moment.astimezone(UTC):%Y-%m-%d %H:%M} UTC" if moment else ""


def verdict(row: Anytime) -> str:
    return f"{row.side} {number(row.value)}"


def contradictions(anytime: Mapping[str, Anytime], clock: Clock = utc_time) -> str:
    sentences = [
        f"{name} was decided to be {verdict(row)} on {clock(row.since)}, "
        f"but its anytime interval is now {span(row, 4)}"
        for name, row in anytime.items()
        if row.contradicted
    ]
    return _some(sentences, "; ")


def decisions(anytime: Mapping[str, Anytime], clock: Clock = utc_time) -> str:
    """Those that are not contradicted now."""
    sentences = []
    for name, row in anytime.items():
        if row.decided and not row.contradicted:
            sentence = f"{name} is {verdict(row)} since {clock(row.since)}"
            if row.first_contradicted:
                sentence += f", though contradicted on {clock(row.first_contradicted)}"
            sentences.append(sentence)
    return _some(sentences, "; ")


def standing(anytime: Mapping[str, Anytime], clock: Clock = utc_time) -> str:
    """What is contradicted and then what is decided, or nothing."""
    found = {"Contradicted": contradictions(anytime, clock), "Decided": decisions(anytime, clock)}
    return " ".join(f"{label}: {text}." for label, text in found.items() if text)


def news(run: Run) -> dict[str, Anytime]:
    """The decisions that a run contradicts, and those that it made."""
    return {name: row for name, row in (run.anytime or {}).items() if row.contradicted} | run.newly_decided


def still_stands(row: Anytime, now: Anytime | None) -> bool:
    """Whether a run's decision is the schedule's present one, and not from before a fresh start."""
    return now is not None and now.decided and now.since == row.since


def set_aside(run: Run, anytime: Mapping[str, Anytime] | None) -> bool:
    """Whether the run has `news`, and none of it still counts."""
    rows = news(run)
    return bool(rows) and not any(still_stands(row, (anytime or {}).get(name)) for name, row in rows.items())


def folded(runs: Sequence[Run]) -> list[list[Run]]:
    """Neighbours in which nothing changed share a group. Any other run has its own."""

    def is_uneventful(run: Run) -> bool:
        return bool(run.changes and not (run.changes.changed or run.newly_decided or run.newly_contradicted))

    groups: list[list[Run]] = []
    for uneventful, group in groupby(runs, is_uneventful):
        members = list(group)
        groups += [members] if uneventful else [[run] for run in members]
    return groups


def outcome(run: Run) -> str:
    """In a line, apart from its `news`."""
    marked = "The analysis or its source changed. " * run.spec_changed
    if run.pulling:
        return marked + "Reading the table."
    if run.error or run.status != "succeeded":
        return marked + (run.error.detail if run.error else "")
    return marked + (what_changed(run.changes) if run.changes else "The first result.")


def what_changed(changes: Changes) -> str:
    if not changes.changed:
        return "Nothing changed."
    named = {
        "New": changes.added,
        "Gone": changes.removed,
        "Not comparable with before": changes.not_comparable,
    }
    events = [f"{what}: {_some(names, ', ')}." for what, names in named.items() if names]
    return " ".join(events) or "The estimates moved."


def evidence(
    anytime: Mapping[str, Anytime], clock: Clock = utc_time, estimates: Mapping[str, str] | None = None
) -> Sheet:
    rows = []
    for name, row in sorted(anytime.items(), key=lambda named: named[1].precedence):
        figures = [*([estimates[name]] if estimates else []), span(row, 4), number(row.value)]
        rows.append((name, _status(row), clock(row.since) or MISSING, *figures))
    headings = [*(["estimate"] if estimates else []), "anytime interval", "against"]
    return Sheet("Watched", ("quantity", "verdict", "decided on", *headings), rows, (0, 1, 2))


def changed(changes: Changes) -> Sheet:
    rows = [
        (
            each.term,
            *(text for side in (each.old, each.new) for text in (number(side.estimate), span(side))),
            number(each.difference, 3),
        )
        for each in changes.all()
    ]
    headings = ("term", "before", "interval", "now", "interval", "change")
    return Sheet(f"Against the run on version {changes.since_version}", headings, rows)


def _status(row: Anytime) -> str:
    if row.contradicted:
        return f"contradicted: was {verdict(row)}"
    if row.decided:
        return f"decided: {verdict(row)}" + (", contradicted earlier" if row.first_contradicted else "")
    if row.lower is None and row.upper is None:
        return "no interval in this run"
    return MISSING if row.value is None else "not yet"


def _some(items: Sequence[str], joint: str) -> str:
    more = len(items) - _MOST_NAMED
    return joint.join(items[:_MOST_NAMED]) + f"{joint}and {more:,} more" * (more > 0)
