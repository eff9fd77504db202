"""What tells a repeat of a request from a new one."""

from typing import BinaryIO

from flask import request
from pydantic import Field

from bootfit.service.http.routing import Parameters
from bootfit.store.receipts import Idempotency, digest


class Once(Parameters):
    key: str | None = Field(
        None, alias="Idempotency-Key", description="A retry with this key makes nothing new."
    )

    def of_request(self, body: BinaryIO | None = None) -> Idempotency | None:
        """`body` is for one that is not a form."""
        return Idempotency(digest(self.key), _fingerprint(body)) if self.key else None


def of_form() -> Idempotency | None:
    """Each page gives its forms a random `once`. Sent again with other values, a form is a new request."""
    return Idempotency(_fingerprint(None), "") if request.form.get("once") else None


def _fingerprint(body: BinaryIO | None) -> str:
    files = [body] if body else [file.stream for file in request.files.values()]
    return digest(ascii([request.path, sorted(request.form.lists())]), *files)
