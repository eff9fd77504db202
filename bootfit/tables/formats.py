"""Tell a file's format from its content."""

import gzip
import io
import re
import tempfile
from contextlib import ExitStack
from typing import BinaryIO, cast

from bootfit.errors import TableError
from bootfit.settings import Limits
from bootfit.spec import ReadOptions
from bootfit.tables.decoding import decode
from bootfit.tables.delimited import read_delimited
from bootfit.tables.grid import BATCH_BYTES, Grid, enforce_size
from bootfit.tables.parquet import read_parquet
from bootfit.tables.records import is_json, read_records
from bootfit.tables.stata import read_stata
from bootfit.tables.workbooks import read_workbook

_READERS = {
    rb"PAR1[\x00-\x08\x15\x19]": read_parquet,
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": read_workbook,
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01": read_stata,
}
_NOT_READ = {
    rb"\x1f\x8b": "compressed twice",
    rb"BZh\d1AY|\xfd7zXZ|\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "compressed with something other than gzip",
    rb"%PDF-": "a PDF",
    rb"\x89PNG|\xff\xd8\xff": "an image",
    rb"(?i)\s*<(!doctype|html|table|\?xml)": "HTML or XML",
    rb"RD[XA]\d\n|X\n\0\0": "an R data file",
    rb"\$FL[23]": "an SPSS file",
    rb"ARROW1": "an Arrow file",
}
WAY_OUT = "Save the table as CSV, xlsx, xls, Parquet, JSON or dta."


def open_grid(source: BinaryIO, options: ReadOptions, limits: Limits, files: ExitStack) -> Grid:
    """The temporary files that the grid reads from stay open until `files` closes."""
    size = source.seek(0, io.SEEK_END)
    limits.enforce("max_upload_bytes", size, f"The file has {size:,} bytes.")
    if _start(source).startswith(b"\x1f\x8b"):
        source = _gunzip(source, temporary(files), limits)
    start = _start(source)
    for signature, reader in _READERS.items():
        if re.match(signature, start):
            return reader(source, options, limits)
    for signature, kind in _NOT_READ.items():
        if re.match(signature, start):
            raise TableError(f"The file is {kind}, which cannot be read.", hint=WAY_OUT)
    text = temporary(files)
    decode(source, options.encoding, text)
    return (read_records if is_json(text) else read_delimited)(text, options, limits)


def temporary(files: ExitStack) -> BinaryIO:
    return cast(BinaryIO, files.enter_context(tempfile.TemporaryFile()))


def _start(source: BinaryIO) -> bytes:
    source.seek(0)
    start = source.read(64)
    source.seek(0)
    return start


def _gunzip(source: BinaryIO, target: BinaryIO, limits: Limits) -> BinaryIO:
    with gzip.GzipFile(fileobj=source, mode="rb") as packed:
        while block := packed.read(BATCH_BYTES):
            enforce_size(target.tell() + len(block), limits)
            target.write(block)
    return target
