"""A table that is compressed, or in a zip archive."""

import bz2
import gzip
import lzma
import re
import zipfile
from contextlib import ExitStack
from typing import IO, BinaryIO, cast

from bootfit.errors import TableError
from bootfit.settings import Limits
from bootfit.tables.grid import BATCH_BYTES, enforce_size
from bootfit.tables.spool import temporary

ZIP = b"PK\x03\x04"
_COMPRESSORS = {rb"\x1f\x8b": gzip, rb"BZh\d1AY": bz2, rb"\xfd7zXZ": lzma}
_WORKBOOK_PART = re.compile(
    r"(?i)(^|/)workbook\.(xml|bin)$|^(\[Content_Types\]\.xml|META-INF/manifest\.xml)$"
)
_NO_TABLE = re.compile(
    r"(?i)/$|^__MACOSX/|(^|/)(\.|read.?me|licen[cs]e(\.txt)?$|thumbs\.db)"
    r"|\.(pdf|md|docx?|html?|rtf|do|r|sps|sas)$"
)
_MOST_LAYERS = 2
"""An rds file is compressed already, and may then be zipped."""


def unpacked(source: BinaryIO, limits: Limits, files: ExitStack) -> BinaryIO:
    for layer in range(_MOST_LAYERS + 1):
        if not (content := _content(source, files)):
            return source
        if layer < _MOST_LAYERS:
            source = temporary(files)
            while block := content.read(BATCH_BYTES):
                enforce_size(source.tell() + len(block), limits)
                source.write(block)
    raise TableError("The file is compressed several times over.", hint="Unpack it.")


def start_of(source: BinaryIO) -> bytes:
    source.seek(0)
    start = source.read(64)
    source.seek(0)
    return start


def _content(source: BinaryIO, files: ExitStack) -> IO[bytes] | None:
    start = start_of(source)
    for signature, module in _COMPRESSORS.items():
        if re.match(signature, start):
            return cast(IO[bytes], files.enter_context(module.open(source)))
    if not start.startswith(ZIP):
        return None
    archive = files.enter_context(zipfile.ZipFile(source))
    if any(map(_WORKBOOK_PART.search, archive.namelist())):
        return None
    tables = [member for member in archive.infolist() if not _NO_TABLE.search(member.filename)]
    if len(tables) != 1:
        found = ", ".join(repr(member.filename) for member in tables[:5]) or "none"
        raise TableError(
            f"The zip archive must hold one table, but holds {found:.300}.", hint="Unpack it, and send one."
        )
    if tables[0].flag_bits & 1:
        raise TableError("The zip archive has a password.", hint="Unpack it, and send the table.")
    return files.enter_context(archive.open(tables[0]))
