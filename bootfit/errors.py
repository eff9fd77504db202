"""What can be wrong with a user's input. Each error names the cause, and its hint the way out."""

import difflib
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Self


class BootfitError(Exception):
    status = 422
    code = "invalid"
    title = "The request cannot be used"

    def __init__(self, cause: str, *, hint: str = "") -> None:
        super().__init__(f"{cause} {hint}".strip())


class SpecError(BootfitError):
    code = "spec"
    title = "The spec is not valid"


class TableError(BootfitError):
    code = "table"
    title = "The table cannot be read"


class FormulaError(BootfitError):
    """A mistake in a formula or expression. `position` is its offset in `text`, from 0."""

    code = "formula"
    title = "The formula is not valid"

    def __init__(self, cause: str, *, hint: str = "", text: str = "", position: int = 0) -> None:
        super().__init__(cause, hint=hint)
        self.text = text
        self.position = position


class FitError(BootfitError):
    code = "fit"
    title = "The model cannot be fitted"


class SeparationError(FitError):
    code = "separation"


class LimitError(BootfitError):
    status = 413
    code = "limit"
    title = "A limit is passed"

    @classmethod
    def past(cls, cause: str, setting: str, limit: float) -> Self:
        return cls(cause, hint=f"The limit is {limit:,}; BOOTFIT_{setting.upper()} sets it.")


class BusyError(LimitError):
    status = 429


class NotFoundError(BootfitError):
    status = 404
    code = "not-found"
    title = "Not found"


class ConflictError(BootfitError):
    status = 409
    code = "conflict"
    title = "Not possible in the current state"


class GoneError(BootfitError):
    status = 410
    code = "gone"
    title = "No longer stored"


class AccessError(BootfitError):
    status = 401


class UnavailableError(BootfitError):
    """The service cannot be reached, or cannot do the work just now."""

    status = 503


class CancelledError(BootfitError):
    status = 409


def did_you_mean(name: str, known: Iterable[str]) -> str:
    """A hint that offers the known name nearest to `name`."""
    folded = {candidate.casefold(): candidate for candidate in known}
    nearest = difflib.get_close_matches(name[:200].casefold(), folded, n=1, cutoff=0)
    return f"Did you mean {folded[nearest[0]]!r}?" if nearest else ""


@contextmanager
def naming_model(name: str) -> Iterator[None]:
    """Says which of several models an error is about."""
    try:
        yield
    except BootfitError as error:
        if name:
            error.args = (f"In the model {name}: {error}",)
        raise
