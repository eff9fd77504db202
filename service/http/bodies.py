"""Reads the body of a request: JSON, or a form with a file."""

from typing import Any, BinaryIO, cast

import numpy as np
from flask import Response, g, request
from werkzeug.exceptions import BadRequest, RequestEntityTooLarge, UnsupportedMediaType

from bootfit.contract.request import Request, given_twice, parse_json
from bootfit.contract.spec import ReadOptions, Spec
from bootfit.errors import LimitError, SpecError, did_you_mean
from bootfit.service.datasets import SentFile
from bootfit.service.http.exchange import exchange
from bootfit.service.http.routing import whole_service

MAX_SPEC_BYTES = 8 * 2**20
_MOST_PUBLIC_BYTES = 2**16
FORM = "multipart/form-data"
FILE_FIELDS = ("file", "name", *ReadOptions.model_fields)
SEND_A_FILE = "With curl, send it as -F file=@PATH, with the @."


def read_upload() -> SentFile:
    file, _ = _read_form(others=())
    if file is None:
        raise SpecError(f"A dataset is uploaded as the field 'file' of a {FORM} body.", hint=SEND_A_FILE)
    return file


def read_submission() -> tuple[Spec, SentFile | None]:
    if request.mimetype == FORM:
        file, fields = _read_form(others=tuple(Spec.model_fields))
        return Spec.parse(fields_from_text(fields)), file
    return Spec.parse(read_json()), None


def admit_body() -> Response | None:
    """Runs after the key is checked. A large body is read only if this lets it in."""
    if not (current := exchange()) or not current.lacks_body:
        return None
    if request.routing_exception:
        raise request.routing_exception
    most = whole_service().settings.max_upload_bytes if "caller" in g else _MOST_PUBLIC_BYTES
    if isinstance(current.fault, RequestEntityTooLarge) or (request.content_length or 0) > most:
        if "caller" not in g:
            raise RequestEntityTooLarge
        raise LimitError.past("The upload has too many bytes.", "max_upload_bytes", most)
    if current.fault:
        raise current.fault
    current.most_bytes = most
    return Response(status=204)


def refuse_repeats() -> None:
    """A route would read only one of the values. The API's forms join a list's parts themselves."""
    for fields in (request.args, *(() if request.path.startswith("/v1/") else (request.form, request.files))):
        for name in (name for name, values in fields.lists() if len(values) > 1):
            raise given_twice(name)


def fields_from_text(fields: dict[str, list[str]]) -> dict[str, Any]:
    nested = ("derived", "predict", "tests", "propensity", "calibrate", "replicate_weights", "show")
    for text in (text for name in nested for text in fields.get(name, ())):
        _check_depth(text.encode(errors="replace"))
    return Spec.from_text(fields)


def read_json() -> object:
    if not request.is_json:
        raise UnsupportedMediaType(f"Send the spec with 'Content-Type: application/json', or as {FORM}.")
    if (request.content_length or 0) > MAX_SPEC_BYTES:
        raise LimitError(
            f"A spec may have {MAX_SPEC_BYTES:,} bytes.", hint="Upload the data to /v1/datasets."
        )
    body = request.get_data()
    _check_depth(body)
    try:
        return parse_json(body)
    except ValueError as error:
        raise BadRequest(f"The body is not valid JSON: {error}.") from None


def _check_depth(text: bytes) -> None:
    outside = b"".join(text.replace(b"\\\\", b"").replace(b'\\"', b"").split(b'"')[::2])
    signs = np.frombuffer(outside, np.uint8)
    steps = np.isin(signs, list(b"[{")).astype(np.int32) - np.isin(signs, list(b"]}"))
    depth = steps.cumsum().max(initial=0)
    whole_service().settings.enforce("max_json_depth", depth, f"The JSON is nested {depth:,} deep.")


def form_schema(*models: type[Request]) -> dict[str, Any]:
    """The schema of a form with a file and the fields of `models`, which are all text there."""
    requests: tuple[type[Request], ...] = (*models, ReadOptions)
    fields = {name: field for model in requests for name, field in model.model_fields.items()}
    texts = {name: field.description for name, field in fields.items()}
    texts["name"] = "A name for the file's dataset. The same name again makes its next version."
    # An empty default keeps the docs page from sending its placeholder as a value.
    properties = {
        name: {"type": "string", "default": "", "description": text} for name, text in texts.items()
    }
    file = {"type": "string", "format": "binary", "description": "The table."}
    required = [name for name, field in fields.items() if field.is_required()]
    return {"type": "object", "properties": {"file": file, **properties}, "required": ["file", *required]}


def _read_form(others: tuple[str, ...]) -> tuple[SentFile | None, dict[str, list[str]]]:
    _check_names(known=(*FILE_FIELDS, *others))
    # A browser sends a field that was left blank.
    fields = {name: list(filter(None, texts)) for name, texts in request.form.lists() if any(texts)}
    about_file = {name: fields.pop(name) for name in FILE_FIELDS if name in fields}
    if "file" in about_file or (about_file and "file" not in request.files):
        raise SpecError("The field 'file' must hold a file.", hint=SEND_A_FILE)
    if "file" not in request.files:
        return None, fields
    sent, name = request.files["file"], next(iter(about_file.pop("name", ())), None)
    options = ReadOptions.parse_text(about_file)
    return SentFile(cast(BinaryIO, sent.stream), sent.filename or "", name, options), fields


def _check_names(known: tuple[str, ...]) -> None:
    for name in request.files:
        if name != "file":
            raise SpecError(f"The field {name!r:.80} cannot hold a file.", hint="Send the table as 'file'.")
    for name in (*request.form, *request.files):
        if name not in known:
            raise SpecError(f"There is no field {name!r:.80}.", hint=did_you_mean(name, known))
    for name in ("file", "name"):
        if len(request.form.getlist(name)) + len(request.files.getlist(name)) > 1:
            raise given_twice(name)
