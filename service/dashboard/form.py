"""Between a spec and the form that edits it, where questions are typed one to a line."""

import json
import re
from collections.abc import Callable, Mapping
from contextlib import suppress

from bootfit import display
from bootfit.errors import BootfitError, SpecError
from bootfit.resources import Dataset
from bootfit.service.http.bodies import spec_from_text
from bootfit.spec import Spec

_NAMED_WITH_COLON = re.compile(r"[\w.]+\s*:")
_BEFORE_NEXT_NAME = re.compile(r"[,;](?=[^,;=]+=)")


def read_spec(typed: Mapping[str, str], dataset: Dataset) -> Spec:
    fields = {name: text for name in Spec.model_fields if (text := typed.get(name, "").strip())}
    if typed.get("nested"):
        if not fields.keys() >= {"strata", "cluster"}:
            raise SpecError(
                "Numbering within strata needs both clusters and strata.",
                hint="Choose both.",
            )
        fields["cluster"] = f"{fields['strata']}^{fields['cluster']}"
    labels = {column.name for column in dataset.columns if column.type in ("text", "date")}
    readers: dict[str, Callable[[list[str]], object]] = {
        "tests": list,
        "derived": lambda lines: _named(lines, "derived quantity", "ratio = a / b"),
        "effects": list,
        "models": lambda lines: _named(
            [line.replace(":", "=", 1) if _NAMED_WITH_COLON.match(line) else line for line in lines],
            "model",
            "m: y ~ x",
        ),
        "predict": lambda lines: [_new_row(line, labels) for line in lines],
    }
    for name in fields.keys() & readers.keys():
        if not fields[name].startswith(("[", "{")):
            lines = [line.strip() for line in fields[name].splitlines() if line.strip()]
            fields[name] = json.dumps(readers[name](lines))
    texts = {name: [text] for name, text in (fields | {"dataset": dataset.id}).items()}
    if second := typed.get("second_cluster"):
        texts["cluster"] = [*texts.get("cluster", ()), second]
    return spec_from_text(texts)


def as_typed(spec: Spec, dataset: Dataset) -> dict[str, str]:
    """Of a spec as it was asked for, so that what was chosen for the user follows whatever they change."""
    fields = spec.model_dump(exclude_none=True, exclude_defaults=True)
    typed = {
        name: value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
        for name, value in fields.items()
    }
    if spec.is_two_way:
        typed["cluster"], typed["second_cluster"] = spec.clusters
    lines = {
        "derived": "\n".join(f"{name} = {text}" for name, text in (spec.derived or {}).items()),
        "effects": "\n".join(each.of for each in spec.effects or ()),
        "models": "\n".join(f"{name}: {each.formula}" for name, each in (spec.models or {}).items()),
        "predict": "\n".join(map(display.new_row, spec.predict or ())),
    }
    for name, text in lines.items():
        # A name or label with an equals sign in it would be misread, and so stays JSON.
        with suppress(BootfitError):
            if getattr(read_spec(typed | {name: text}, dataset), name) == getattr(spec, name):
                typed[name] = text
    return typed | {"intervals": ", ".join(spec.intervals or ())}


def _named(parts: list[str], what: str, example: str) -> dict[str, str]:
    named: dict[str, str] = {}
    for part in parts:
        name, equals, value = (each.strip() for each in part.partition("="))
        if not (name and equals):
            raise SpecError(f"{part!r:.80} is not a {what}.", hint=f"Write it as in: {example}")
        if name in named:
            raise SpecError(
                f"{name!r:.80} is given twice in a {what}.", hint="Put each on a line of its own."
            )
        named[name] = value
    return named


def _new_row(line: str, labels: set[str]) -> dict[str, object]:
    cells = _named(_BEFORE_NEXT_NAME.split(line), "new row", "area = 2000, rooms = 3")
    return {name.strip("`"): _cell(text, name.strip("`") in labels) for name, text in cells.items()}


def _cell(text: str, is_label: bool) -> object:
    if not is_label:
        if text.lower() in ("true", "false"):
            return text.lower() == "true"
        with suppress(ValueError):
            return float(text)
    return text.strip("\"'")
