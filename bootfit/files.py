"""A user's file, opened to be read more than once."""

import io
from collections.abc import Iterator
from contextlib import contextmanager
from os import PathLike
from pathlib import Path
from typing import BinaryIO

from bootfit.errors import TableError


@contextmanager
def opened(path: str | PathLike[str]) -> Iterator[BinaryIO]:
    try:
        source = Path(path).open("rb")  # noqa: SIM115
    except OSError as error:
        raise TableError(f"The file {str(path)!r} cannot be opened: {error.strerror}.") from None
    with source:
        yield source if source.seekable() else io.BytesIO(source.read())
