"""The form's repeatable rows. Their controls have names such as `effects-0-scale`."""

import re
from collections.abc import Iterable, Mapping

Row = dict[str, str]

_CONTROL = re.compile(r"([a-z]+)-([0-9]{1,6})-([a-z]+)")


def filled(typed: Mapping[str, str], section: str) -> dict[str, Row]:
    """The rows that are not blank, in order, by the start of their controls' names."""
    rows: dict[int, Row] = {}
    for name, text in typed.items():
        if (found := _CONTROL.fullmatch(name)) and found[1] == section and text.strip():
            rows.setdefault(int(found[2]), {})[found[3]] = text.strip()
    return {f"{section}-{number}-": rows[number] for number in sorted(rows)}


def shown(typed: Mapping[str, str], section: str) -> list[str]:
    """The filled rows, and a blank one if there are none or another was asked for."""
    starts = list(filled(typed, section))
    if starts and typed.get("more") != section:
        return starts
    number = int(starts[-1].split("-")[1]) + 1 if starts else 0
    return [*starts, f"{section}-{number}-"]


def controls(section: str, rows: Iterable[Mapping[str, str]]) -> dict[str, str]:
    return {
        f"{section}-{number}-{field}": text for number, row in enumerate(rows) for field, text in row.items()
    }
