"""What tells a repeat of a request from a new one."""

import hashlib
from typing import BinaryIO, cast

from flask import request
from pydantic import Field

from bootfit.service.routing import Parameters
from bootfit.store.receipts import Idempotency


class Once(Parameters):
    key: str | None = Field(
        None, alias="Idempotency-Key", description="A retry with this key makes nothing new."
    )

    def of_request(self, body: BinaryIO | None = None) -> Idempotency | None:
        """`body` is for one that is not a form."""
        return (
            Idempotency(hashlib.sha256(self.key.encode()).hexdigest(), _fingerprint(body))
            if self.key
            else None
        )


def of_form() -> Idempotency | None:
    """Each page gives its forms a random `once`. Sent again with other values, a form is a new request."""
    return Idempotency(_fingerprint(None), "") if request.form.get("once") else None


def _fingerprint(body: BinaryIO | None) -> str:
    digest = hashlib.sha256(ascii([request.path, sorted(request.form.lists())]).encode())
    for stream in [body] if body else [cast(BinaryIO, file.stream) for file in request.files.values()]:
        while block := stream.read(2**20):
            digest.update(block)
        stream.seek(0)
    return digest.hexdigest()
