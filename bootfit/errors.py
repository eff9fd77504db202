"""What can be wrong with a user's input. Each error names the cause, and its hint the way out."""

import difflib
import errno
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from typing import Self

NO_ROOM = (errno.ENOSPC, errno.EDQUOT, errno.EFBIG)
"""The codes of an OSError that is the fault of our own disk, and never of the input."""
_MOST_LISTED = 12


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


class SheetsError(TableError):
    """A workbook has several sheets that could be the table."""

    def __init__(self, cause: str, *, hint: str = "", sheets: Iterable[str] = ()) -> None:
        super().__init__(cause, hint=hint)
        self.sheets = list(sheets)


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


class FunctionError(BootfitError):
    code = "function"
    title = "The function failed"


class SourceError(BootfitError):
    """Not a 502, which clients retry: a wrong password or a broken view does not pass by itself."""

    status = 424
    code = "source"
    title = "The source cannot be read"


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
    """A hint that offers the known name nearest to `name`, if one is near enough to be a slip."""
    typed, folded = name[:200].casefold(), {candidate.casefold(): candidate for candidate in known}
    for candidate in difflib.get_close_matches(typed, folded, n=5, cutoff=0.6):
        unfinished = candidate.startswith(typed) or typed.startswith(candidate)
        one_off = len(candidate) == len(typed) and len(Counter(typed) - Counter(candidate)) <= 1
        if unfinished or one_off or difflib.SequenceMatcher(None, candidate, typed).ratio() >= 0.75:
            return f"Did you mean {folded[candidate]!r}?"
    return ""


def near_or_all(name: str, known: Iterable[str], what: str) -> str:
    """The name that was probably meant, or else the first of those that there are."""
    names = list(known)
    more = f", and {len(names) - _MOST_LISTED:,} more" * (len(names) > _MOST_LISTED)
    listed = ", ".join(f"{each!r:.60}" for each in names[:_MOST_LISTED])
    return did_you_mean(name, names) or f"The {what} are {listed}{more}." * bool(names)


@contextmanager
def naming_model(name: str) -> Iterator[None]:
    """Says which of several models an error is about."""
    try:
        yield
    except BootfitError as error:
        if name:
            error.args = (f"In the model {name}: {error}",)
        raise
