"""Finds the control that a refusal is about, so that the message can be shown beside it."""

import re
from collections.abc import Callable, Mapping

from bootfit.contract.resources import Dataset
from bootfit.contract.spec import Spec
from bootfit.errors import BootfitError, FormulaError
from bootfit.service.dashboard.form import OTHER_CONTROLS, ControlError, lines, read_spec

_MOST_TRIALS = 12
_IDENTIFYING = ("name", "formula", "expression", "function", "level", "of", "hypothesis", "totals")


def control_at_fault(
    error: BootfitError, typed: Mapping[str, str], dataset: Dataset, check: Callable[[Spec], object]
) -> str | None:
    """The control that holds the faulty text, or else the one without which the refusal goes away."""
    if isinstance(error, ControlError):
        return error.control
    given = {name: text.strip() for name, text in typed.items() if _is_given(name, text.strip())}
    suspects = sorted(given, key=lambda name: _first_mention(name, given[name], str(error)))
    if isinstance(error, FormulaError) and error.text:
        suspects = [name for name in suspects if error.text in lines(given[name])] or suspects
        if len(suspects) == 1:
            return suspects[0]

    def refusal(fields: Mapping[str, str]) -> str | None:
        try:
            check(read_spec(fields, dataset))
        except BootfitError as other:
            return str(other)
        return None

    if refusal(given) != str(error):
        return None
    changing = []
    for name in suspects[:_MOST_TRIALS]:
        if (remaining := refusal(_without(given, name))) is None:
            narrower = (
                other for other in _options_beside(name, given) if not refusal(_without(given, other))
            )
            return next(narrower, name)
        if remaining != str(error):
            changing.append(name)
    return next(iter(changing), "formula" if len(suspects) <= _MOST_TRIALS else None)


def _is_given(name: str, text: str) -> bool:
    field = Spec.model_fields.get(name.partition("-")[0])
    return bool(text) and (text != field.default if field else name in OTHER_CONTROLS)


def _first_mention(name: str, text: str, message: str) -> tuple[bool, int]:
    """Orders the controls by where the message quotes their text or, failing that, names them."""
    steps = name.split("-")
    places = [
        found.start()
        for word in (text[:80], steps[0], steps[-1])
        if (found := re.search(rf"(?<!\w){re.escape(word)}(?!\w)", message))
    ]
    return name == "formula", min(places, default=len(message))


def _row_resting_on(name: str) -> str | None:
    """The start of the names in its row, if the row cannot do without this control."""
    row, _, field = name.rpartition("-")
    return f"{row}-" if row and field in _IDENTIFYING else None


def _options_beside(name: str, given: Mapping[str, str]) -> list[str]:
    row = _row_resting_on(name)
    return [other for other in given if row and other.startswith(row) and not _row_resting_on(other)]


def _without(given: Mapping[str, str], name: str) -> dict[str, str]:
    if row := _row_resting_on(name):
        return {other: text for other, text in given.items() if not other.startswith(row)}
    return {other: text for other, text in given.items() if other != name}
