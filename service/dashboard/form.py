"""Between a spec and the controls of the form that edits it."""

import re
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from bootfit.contract.resources import Dataset
from bootfit.contract.spec import Effect, FunctionCall, ModelSpec, ReplicateWeights, Spec, Test
from bootfit.errors import SpecError
from bootfit.service.dashboard import cells, rows
from bootfit.service.http.bodies import fields_from_text

_SECTIONS = (
    "baselines",
    "columns",
    "derived",
    "models",
    "effects",
    "tests",
    "intervals",
    "calibrate",
    "show",
)
_REPLICATION = {f"replicate_{field}": field for field in ReplicateWeights.model_fields}
OTHER_CONTROLS = ("within", "second_cluster", "family", "target", *_REPLICATION)
"""Those that are not named after a field of the spec."""
_LINE_BREAK = re.compile(r"\r\n?|\n")


class ControlError(SpecError):
    """A mistake in what one control holds."""

    def __init__(self, control: str, cause: str) -> None:
        super().__init__(cause)
        self.control = control


def read_spec(typed: Mapping[str, str], dataset: Dataset) -> Spec:
    texts = {name: text for name in Spec.model_fields if (text := typed.get(name, "").strip())}
    labels = _labels(dataset)
    own = {
        "dataset": dataset.id,
        "cluster": _read_cluster(typed),
        "quantile": _read_quantile(texts.pop("quantile", "")),
        "simultaneous": _read_family(typed),
        "propensity": _read_propensity(texts.pop("propensity", ""), typed.get("target", "")),
        "calibrate": {name: _read_totals(start, row) for name, start, row in _named_rows(typed, "calibrate")},
        "replicate_weights": _read_replication(typed),
        "baselines": _read_named(typed, "baselines", "level"),
        "columns": _read_named(typed, "columns", "expression"),
        "derived": {name: _read_derived(start, row) for name, start, row in _named_rows(typed, "derived")},
        "models": _read_models(typed),
        "effects": [_read_effect(*each, labels) for each in rows.filled(typed, "effects").items()],
        "tests": [_read_test(*each) for each in rows.filled(typed, "tests").items()],
        "intervals": [row.get("name") for row in rows.filled(typed, "intervals").values()],
        "show": _read_shown(typed),
    }
    if not texts.get("predict", "").startswith(("[", "{")):
        with _in_control("predict"):
            own["predict"] = [cells.read_row(line, labels) for line in lines(texts.pop("predict", ""))]
    fields = fields_from_text({name: [text] for name, text in texts.items()})
    return Spec.parse(fields | {name: value for name, value in own.items() if value})


def as_typed(spec: Spec, dataset: Dataset) -> dict[str, str]:
    """Of a spec as it was asked for, so that what was chosen for the user follows whatever they change."""
    labels = _labels(dataset)
    defaults = Spec.parse({"formula": "y ~ 1", "kind": spec.kind, "derived": spec.derived})
    given = {name for name, value in spec if value != getattr(defaults, name)} | {"formula"}
    apart = {"dataset", "cluster", "predict", "simultaneous", "propensity", "replicate_weights", *_SECTIONS}
    if spec.kind != Spec.model_fields["kind"].default:
        given.add("kind")
    typed = _texts(spec.model_dump(include=given - apart, exclude_none=True))
    typed |= dict(zip(("cluster", "second_cluster"), spec.clusters, strict=False))
    typed["predict"] = "\n".join(cells.write_row(row, labels) for row in spec.predict or ())
    if isinstance(spec.simultaneous, list):
        typed["family"] = "\n".join(map(_text, spec.simultaneous))
    elif spec.simultaneous:
        typed["simultaneous"] = "true"
    if spec.propensity:
        typed["propensity"] = _text(spec.propensity.formula)
        typed |= spec.propensity.model_dump(include={"target"}, exclude_defaults=True)
    if spec.replicate_weights:
        typed |= _write_replication(spec.replicate_weights)
    sections = {
        "calibrate": [_write_totals(name, totals) for name, totals in (spec.calibrate or {}).items()],
        "baselines": [{"name": name, "level": level} for name, level in (spec.baselines or {}).items()],
        "columns": [
            _texts({"name": name, "expression": text}) for name, text in (spec.columns or {}).items()
        ],
        "derived": [_write_derived(name, asked) for name, asked in (spec.derived or {}).items()],
        "models": [_write_model(name, each) for name, each in (spec.models or {}).items()],
        "effects": [_write_effect(each, labels) for each in spec.effects or ()],
        "tests": [_write_test(each) for each in spec.tests or ()],
        "intervals": [{"name": str(name)} for name in spec.intervals or ()],
        "show": _write_shown(spec.show or []),
    }
    for section in _SECTIONS:
        typed |= rows.controls(section, sections[section])
    return typed


def lines(text: str) -> list[str]:
    return [line.strip() for line in _LINE_BREAK.split(text) if line.strip()]


def _labels(dataset: Dataset) -> set[str]:
    return {column.name for column in dataset.columns if column.type in ("text", "date")}


@contextmanager
def _in_control(control: str) -> Iterator[None]:
    try:
        yield
    except SpecError as error:
        raise ControlError(control, str(error)) from None


def _require(start: str, row: rows.Row, field: str, what: str) -> str:
    if field not in row:
        raise ControlError(start + field, f"This row needs {what}. Fill it in, or clear the row.")
    return row[field]


def _read_cluster(typed: Mapping[str, str]) -> list[str]:
    first, within, second = (typed.get(name, "").strip() for name in ("cluster", "within", "second_cluster"))
    if within and not first:
        raise ControlError(
            "within", f"No clusters are chosen to be numbered within {within:.80}. Choose them."
        )
    return [name for name in (f"{within}^{first}" if within else first, second) if name]


def _read_quantile(text: str) -> str | list[str]:
    """A comma makes a list, even of one."""
    return [part.strip() for part in text.split(",") if part.strip()] or text if "," in text else text


def _read_family(typed: Mapping[str, str]) -> list[str]:
    family = lines(typed.get("family", ""))
    if family and typed.get("simultaneous"):
        raise ControlError("family", "Either all the intervals hold together, or only these. Clear one.")
    return family


def _read_propensity(formula: str, target: str) -> dict[str, str]:
    if target and not formula:
        raise ControlError("propensity", "A target needs a formula for who is treated. Give one.")
    return {field: text for field, text in {"formula": formula, "target": target}.items() if text}


def _read_totals(start: str, row: rows.Row) -> object:
    text = _require(start, row, "totals", "its total")
    with _in_control(f"{start}totals"):
        totals = cells.read_row(text, ()) if "=" in text else cells.read_values(text, is_label=False)
        numbers = list(totals.values()) if isinstance(totals, dict) else totals
        if not all(isinstance(each, float) for each in numbers) or (totals is numbers and len(numbers) > 1):
            raise SpecError("Give one number, or one for each level, as in north = 4400, south = 1800.")
    return totals if isinstance(totals, dict) else totals[0]


def _write_totals(name: str, totals: float | dict[str, float]) -> rows.Row:
    return _texts(
        {"name": name, "totals": cells.write_row(totals, ()) if isinstance(totals, dict) else totals}
    )


def _read_replication(typed: Mapping[str, str]) -> ReplicateWeights | None:
    given = {field: text for name, field in _REPLICATION.items() if (text := typed.get(name, "").strip())}
    if not given:
        return None
    with _in_control("replicate_columns"):
        if "columns" not in given:
            raise SpecError("The replicate weights need their columns.", hint="Name them, as in repwt*.")
        names = _all_present(cells.read_values(given["columns"], is_label=True))
    with _in_control("replicate_type"):
        return ReplicateWeights.parse({**given, "columns": names if len(names) > 1 else names[0]})


def _write_replication(weights: ReplicateWeights) -> dict[str, str]:
    names = [weights.columns] if isinstance(weights.columns, str) else weights.columns
    fields = weights.model_dump(exclude_none=True) | {"columns": cells.write_values(names, is_label=True)}
    return {name: _text(fields[field]) for name, field in _REPLICATION.items() if field in fields}


def _named_rows(typed: Mapping[str, str], section: str) -> Iterator[tuple[str, str, rows.Row]]:
    names = set()
    for start, row in rows.filled(typed, section).items():
        name = _require(start, row, "name", "a name")
        if name in names:
            raise ControlError(f"{start}name", f"An earlier row is already for {name!r:.80}.")
        names.add(name)
        yield name, start, {field: text for field, text in row.items() if field != "name"}


def _read_named(typed: Mapping[str, str], section: str, field: str) -> dict[str, str]:
    return {
        name: _require(start, row, field, f"its {field}") for name, start, row in _named_rows(typed, section)
    }


def _read_shown(typed: Mapping[str, str]) -> list[str] | dict[str, str]:
    labels = {name: row.get("label") for name, _, row in _named_rows(typed, "show")}
    return {name: label or name for name, label in labels.items()} if any(labels.values()) else list(labels)


def _write_shown(shown: list[str] | dict[str, str]) -> list[rows.Row]:
    labels = shown if isinstance(shown, dict) else dict.fromkeys(shown, "")
    return [_texts({"name": name, "label": label}) for name, label in labels.items()]


def _read_derived(start: str, row: rows.Row) -> str | dict[str, Any]:
    if "function" not in row and "arguments" not in row:
        return _require(start, row, "expression", "its expression")
    if "expression" in row:
        raise ControlError(f"{start}expression", "A quantity is an expression or a function. Clear one.")
    function = _require(start, row, "function", "its function")
    with _in_control(f"{start}arguments"):
        return {"function": function, "arguments": cells.read_row(row.get("arguments", ""), ()) or None}


def _write_derived(name: str, asked: str | FunctionCall) -> rows.Row:
    if isinstance(asked, str):
        return _texts({"name": name, "expression": asked})
    arguments = cells.write_row(asked.arguments, ()) if asked.arguments else ""
    return _texts({"name": name, "function": asked.function, "arguments": arguments})


def _read_models(typed: Mapping[str, str]) -> dict[str, dict[str, Any]]:
    models: dict[str, dict[str, Any]] = {}
    for name, start, row in _named_rows(typed, "models"):
        _require(start, row, "formula", "a formula")
        models[name] = {**row, "quantile": _read_quantile(row.get("quantile", "")) or None}
        with _in_control(f"{start}quantile"):
            ModelSpec.parse({"formula": row["formula"], "quantile": models[name]["quantile"]})
    return models


def _write_model(name: str, model: ModelSpec) -> rows.Row:
    return _texts({"name": name} | model.model_dump(exclude_none=True))


def _read_effect(start: str, row: rows.Row, labels: Collection[str]) -> dict[str, Any]:
    of = _require(start, row, "of", "a column")
    effect: dict[str, Any] = dict(row)
    if "values" in row:
        with _in_control(f"{start}values"):
            effect["values"] = _all_present(cells.read_values(row["values"], of.strip("`") in labels))
    if "level" in row:
        with _in_control(f"{start}level"):
            effect["level"], *others = _all_present(cells.read_values(row["level"], is_label=False))
            if others:
                raise SpecError(
                    "Give one level, or none for all.", hint="Put a label with a comma in quotes."
                )
    if "at" in row:
        with _in_control(f"{start}at"):
            settings = cells.read_settings(lines(row["at"]), labels)
            effect["at"] = {name: _all_present(values) for name, values in settings.items()}
    return effect


def _all_present(values: list[cells.Cell]) -> list[cells.Cell]:
    if not values or None in values:
        raise SpecError("A value is missing.", hint='For a label that is spelt NA, write "NA".')
    return values


def _write_effect(effect: Effect, labels: Collection[str]) -> rows.Row:
    return _texts(effect.model_dump(exclude_defaults=True, exclude={"values", "at", "level"})) | {
        "level": cells.write_values([] if effect.level is None else [effect.level], is_label=False),
        "values": cells.write_values(effect.values or (), effect.of.strip("`") in labels),
        "at": cells.write_settings(effect.at or {}, labels),
    }


def _read_test(start: str, row: rows.Row) -> dict[str, Any]:
    hypotheses = lines(_require(start, row, "hypothesis", "a hypothesis"))
    return {**row, "hypothesis": hypotheses if len(hypotheses) > 1 else hypotheses[0]}


def _write_test(test: Test) -> rows.Row:
    hypotheses = "\n".join(map(_text, test.hypotheses))
    return _texts(test.model_dump(exclude_defaults=True)) | {"hypothesis": hypotheses}


def _texts(fields: Mapping[str, object]) -> dict[str, str]:
    return {name: _text(value) for name, value in fields.items()}


def _text(value: object) -> str:
    """On one line, since a browser would drop a line break and so join two words."""
    if isinstance(value, list):
        return ", ".join(map(_text, value)) + ("," if len(value) == 1 else "")
    if isinstance(value, bool):
        return str(value).lower()
    if isinstance(value, float):
        return repr(value).removesuffix(".0")
    return _LINE_BREAK.sub(" ", str(value))
