"""Tell a file's format from its content, and which reading options then apply."""

import io
import re
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import dataclass, replace
from functools import partial
from typing import BinaryIO

from bootfit.contract.spec import ReadOptions
from bootfit.errors import TableError
from bootfit.settings import Limits
from bootfit.tables.decoding import decode, encoding_of
from bootfit.tables.delimited import read_delimited
from bootfit.tables.grid import WAY_OUT, Grid
from bootfit.tables.isolation import read_isolated
from bootfit.tables.packing import start_of, unpacked
from bootfit.tables.parquet import read_parquet
from bootfit.tables.records import is_json, read_records
from bootfit.tables.spool import temporary
from bootfit.tables.table import Profile

TYPED_OPTIONS = ("missing", "text")
_CELL_OPTIONS = (*TYPED_OPTIONS, "decimal", "dates", "skip")


@dataclass(frozen=True)
class Format:
    name: str
    read: Callable[[BinaryIO, ReadOptions, Limits], Grid]
    options: tuple[str, ...] = (*TYPED_OPTIONS, "encoding")

    def open(self, source: BinaryIO, given: ReadOptions, earlier: Profile | None, limits: Limits) -> Grid:
        """With the options of the dataset's `earlier` version, where they apply and none is given instead."""
        for name in given.model_dump(exclude_none=True).keys() - set(self.options):
            raise TableError(f"The option {name!r} does not apply to {self.name}.", hint="Leave it out.")
        kept = earlier.options.model_dump(include=set(self.options)) if earlier else {}
        if self is _JSON:  # Every record is an observation, whatever stood below the last file's header.
            kept.pop("skip", None)
        # A decimal mark holds only among files of one kind: in another, a comma may end a cell.
        delimiter = earlier.columns[0].notation.delimiter if earlier else None
        options = ReadOptions(
            **kept
            | {"decimal": None if delimiter else kept.get("decimal")}
            | given.model_dump(exclude_none=True)
        )
        grid = self.read(source, options, limits)
        if (
            earlier
            and options.delimiter != given.delimiter
            and len(grid.headings) == 1 < len(earlier.columns)
        ):
            source.seek(0)
            options = options.model_copy(update={"delimiter": None})
            grid = self.read(source, options, limits)
        if delimiter and delimiter == grid.delimiter:
            options = options.model_copy(update={"decimal": given.decimal or kept.get("decimal")})
        return replace(grid, options=options)


_TEXT = Format("a text file", read_delimited, (*_CELL_OPTIONS, "delimiter", "encoding"))
_JSON = Format("JSON", read_records, (*_CELL_OPTIONS, "encoding"))
_BINARY = {
    rb"PAR1[\x00-\x08\x15\x19]": Format("Parquet", read_parquet, TYPED_OPTIONS),
    rb"PK\x03\x04|\xd0\xcf\x11\xe0": Format(
        "a workbook", partial(read_isolated, "workbooks:read_workbook"), (*_CELL_OPTIONS, "sheet")
    ),
    rb"<stata_dta>|[\x66-\x73][\x01\x02]\x01": Format(
        "a Stata file", partial(read_isolated, "readstat:read_stata")
    ),
    rb"\$FL[23]": Format("an SPSS file", partial(read_isolated, "readstat:read_spss")),
    rb"\0{12}\xc2\xea\x81\x60": Format("a SAS file", partial(read_isolated, "readstat:read_sas")),
    rb"HEADER RECORD\*{7}LIB": Format("a SAS file", partial(read_isolated, "readstat:read_sas_transport")),
    rb"[XB]\n(\0\0\0[\2\3]|[\2\3]\0\0\0)|A\r?\n[23]\r?\n\d{6}\r?\n(131840|197888)": Format(
        "an R file", partial(read_isolated, "rds:read_rds")
    ),
}
_NOT_READ = {
    rb"\x28\xb5\x2f\xfd|7z\xbc\xaf|Rar!\x1a": "compressed with something other than zip, gzip, bzip2 or xz",
    rb"%PDF-": "a PDF",
    rb"\x89PNG|\xff\xd8\xff": "an image",
    rb"(?i)\s*<(!doctype|html|table|\?xml)": "HTML or XML",
    rb"RD[XAB]\d\n": "an R workspace, from save() and not saveRDS()",
    rb"\*\*COMPRESSED\*\*": "from SAS's PROC CPORT",
    rb"ARROW1": "an Arrow file",
}


def open_grid(
    source: BinaryIO, options: ReadOptions, earlier: Profile | None, limits: Limits, files: ExitStack
) -> Grid:
    """The temporary files that the grid reads from stay open until `files` closes."""
    size = source.seek(0, io.SEEK_END)
    limits.enforce("max_upload_bytes", size, f"The file has {size:,} bytes.")
    source = unpacked(source, limits, files)
    start = start_of(source)
    for signature, binary in _BINARY.items():
        if re.match(signature, start):
            return binary.open(source, options, earlier, limits)
    for signature, kind in _NOT_READ.items():
        if re.match(signature, start):
            raise TableError(f"The file is {kind}, which cannot be read.", hint=WAY_OUT)
    encoding = options.encoding or encoding_of(source, earlier.options.encoding if earlier else None)
    decode(source, encoding, text := temporary(files))
    return replace(
        (_JSON if is_json(text) else _TEXT).open(text, options, earlier, limits), encoding=encoding
    )
