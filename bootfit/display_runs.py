"""A schedule's runs as sentences and tables. They lead with what is decided."""

from collections.abc import Mapping, Sequence

from bootfit.display import MISSING, Sheet, number, span
from bootfit.resources import Anytime, Changes, Run

_MOST_NAMED = 5


def decisions(anytime: Mapping[str, Anytime]) -> str:
    return _some([f"{name} is {_verdict(each)}" for name, each in anytime.items() if each.decided], "; ")


def outcome(run: Run) -> str:
    """In a line."""
    marked = "The spec changed. " * run.spec_changed
    if run.pulling:
        return marked + "Reading the table."
    if run.error or run.status != "succeeded":
        return marked + (run.error.detail if run.error else "")
    decided = f"Decided: {decisions(run.newly_decided)}. " * bool(run.newly_decided)
    return marked + decided + (what_changed(run.changes) if run.changes else "The first result.")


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


def evidence(anytime: Mapping[str, Anytime]) -> Sheet:
    """The decided first."""
    ordered = sorted(anytime.items(), key=lambda each: not each[1].decided)
    rows = [(name, _standing(each), span(each, 4), number(each.value)) for name, each in ordered]
    return Sheet("Watched", ("quantity", "verdict", "anytime interval", "against"), rows, (0, 1))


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


def _standing(each: Anytime) -> str:
    if each.decided:
        return f"decided: {_verdict(each)}"
    if each.lower is None and each.upper is None:
        return "no interval in this run"
    return MISSING if each.value is None else "not yet"


def _verdict(each: Anytime) -> str:
    return f"{each.side} {number(each.value)}"


def _some(items: Sequence[str], joint: str) -> str:
    more = len(items) - _MOST_NAMED
    return joint.join(items[:_MOST_NAMED]) + f"{joint}and {more:,} more" * (more > 0)
