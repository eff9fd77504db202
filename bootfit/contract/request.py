"""A user's input as JSON, a form or flags, whose mistakes are reported in the user's terms."""

import json
import re
from collections import Counter
from collections.abc import Mapping, Sequence
from typing import Any, Self, get_args, get_origin

from pydantic import (
    BaseModel,
    ConfigDict,
    StrictBool,
    ValidationError,
)
from pydantic_core import ErrorDetails, from_json

from bootfit.errors import SpecError, did_you_mean

_COMMA_OUTSIDE_BRACKETS = re.compile(r",(?![^()]{0,200}\))")
_NAMED = re.compile(r"([\w.]{1,100}|\(Intercept\))\s*=(?!=)\s*(.+)", re.DOTALL)
_LABELLED = re.compile(r"((?:\([^()]*+\)|[^=])++)(?<![\s<>!])=(?!=)\s*(.+)", re.DOTALL)
"""An equals sign within brackets, or after a space, is part of a row's name, as in `x, at age = 20`."""
_IMPLIED = {"supplied"}
"""The scheme that `replicate_weights` brings with it."""


class Request(BaseModel):
    """A user's input, whose mistakes are reported in the user's terms."""

    model_config = ConfigDict(extra="forbid", frozen=True, allow_inf_nan=False)

    @classmethod
    def parse(cls, fields: object) -> Self:
        try:
            return cls.model_validate(fields)
        except ValidationError as error:
            raise SpecError(" ".join(cls._explain(each) for each in error.errors()[:5])) from None

    @classmethod
    def parse_text(cls, fields: Mapping[str, Sequence[str]]) -> Self:
        """From a form or flags, with each field's text as often as it was given.

        A list or object is JSON text. A list may use commas, and an entry of an object be name=value.
        Only those may come in several parts.
        """
        return cls.parse(cls.from_text(fields))

    @classmethod
    def from_text(cls, fields: Mapping[str, Sequence[str]]) -> dict[str, Any]:
        return {name: cls._from_texts(name, texts) for name, texts in fields.items()}

    @classmethod
    def choices(cls, name: str) -> list[str]:
        """The fixed words that a field offers."""
        return [word for word in _words(cls.model_fields[name].annotation) if word not in _IMPLIED]

    @classmethod
    def _from_texts(cls, name: str, texts: Sequence[str]) -> object:
        parts = [cls._from_text(name, text) for text in texts]
        if name == "show" and not any(text.lstrip().startswith(("[", "{")) for text in texts):
            return _with_any_labels([item for part in parts for item in part])
        if len(parts) == 1:
            is_a_number = name in cls.model_fields and float in get_args(cls.model_fields[name].annotation)
            return texts[0] if is_a_number and parts[0] == [texts[0].strip()] else parts[0]
        if cls._takes_text_or_list(name):
            return parts
        if all(isinstance(part, list) for part in parts):
            return [item for part in parts for item in part]
        if all(isinstance(part, dict) for part in parts):
            return _without_repeats([pair for part in parts for pair in part.items()])
        raise given_twice(name)

    @classmethod
    def _from_text(cls, name: str, text: str) -> Any:
        annotation = cls.model_fields[name].annotation if name in cls.model_fields else None
        shapes = {get_origin(each) for each in (annotation, *get_args(annotation))}
        is_an_object = _takes_a_request(annotation) and text.lstrip().startswith("{")
        if not (shapes & {list, dict} or is_an_object) or cls._takes_text_or_list(name):
            return text
        if StrictBool in get_args(annotation) and text.lower() in ("true", "false"):
            return text.lower() == "true"
        if list in shapes and not text.lstrip().startswith(("[", "{")):
            return [item.strip() for item in _COMMA_OUTSIDE_BRACKETS.split(text)]
        if dict in shapes and (named := _NAMED.fullmatch(text.strip())):
            if name != "calibrate" or not named[2].startswith("{"):
                return {named[1]: named[2]}
            text = f'{{"{named[1]}": {named[2]}}}'
        try:
            value = parse_json(text)
        except (ValueError, TypeError) as error:
            raise SpecError(f"The field {name!r} is not valid JSON: {error}.") from None
        return [value] if dict not in shapes and list in shapes and isinstance(value, dict) else value

    @classmethod
    def _takes_text_or_list(cls, name: str) -> bool:
        """Its text is left whole, since a comma may be part of it."""
        annotation = cls.model_fields[name].annotation if name in cls.model_fields else None
        return {str, list[str]} <= set(get_args(annotation))

    @classmethod
    def _explain(cls, error: ErrorDetails) -> str:
        name = ".".join(str(step) for step in error["loc"])
        if error["type"] == "extra_forbidden":
            hint = did_you_mean(name, cls.model_fields) if len(error["loc"]) == 1 else ""
            return f"There is no field {name!r}. {hint}".strip()
        if error["type"] == "missing":
            return f"The field {name!r} is required."
        expected = error["ctx"]["expected"] if error["type"] == "literal_error" else ""
        words = re.findall(r"'(\w+)'", expected)
        near = did_you_mean(str(error["input"]), words)
        reason = error["msg"].removeprefix("Value error, ").rstrip(".?")
        if error["type"] == "model_type":
            reason = "it must be a JSON object"
        cause = f"{name or 'The body'} cannot be {error['input']!r:.80}: {reason[0].lower()}{reason[1:]}."
        return f"{cause} {near}".strip()


def parse_json(text: str | bytes) -> Any:
    """Refuses a lone surrogate, as pydantic's parser does, and a repeated key, which only Python's shows."""
    from_json(text)
    return json.loads(text, object_pairs_hook=_without_repeats)


def given_twice(name: str) -> SpecError:
    return SpecError(f"{name!r:.80} is given twice, but takes one value.", hint="Give it once.")


def _with_any_labels(items: list[str]) -> list[str] | dict[str, str]:
    """Among items such as name=label, a bare name is its own label."""
    matches = [_LABELLED.fullmatch(item) for item in items]
    if not any(matches):
        return items
    pairs = zip(items, matches, strict=True)
    return _without_repeats([(found[1], found[2]) if found else (item, item) for item, found in pairs])


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    if len(fields := dict(pairs)) < len(pairs):
        raise given_twice(Counter(name for name, _ in pairs).most_common(1)[0][0])
    return fields


def _takes_a_request(annotation: object) -> bool:
    return isinstance(annotation, type(Request)) or any(map(_takes_a_request, get_args(annotation)))


def _words(annotation: object) -> list[str]:
    if isinstance(annotation, str):
        return [annotation]
    return [word for each in get_args(annotation) for word in _words(each)]
