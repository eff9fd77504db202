"""Checks on an xlsx archive, made before calamine spends memory on every cell of a sheet's rectangle."""

import re
import zipfile
from typing import IO, BinaryIO

from bootfit.errors import TableError
from bootfit.settings import Limits
from bootfit.tables.grid import BATCH_BYTES, enforce_size

# A cell that closes itself has a format but no value.
_FILLED_CELL = re.compile(rb"""<(?:\w+:)?c\s[^<>]*?\br\s*=\s*["']([A-Za-z]{1,7})(\d{1,10})["'][^<>/]*>""")
_SMALL_AREA = 2_000_000
_AREA_PER_CELL = 100


def check_archive(source: BinaryIO, limits: Limits) -> None:
    with zipfile.ZipFile(source) as archive:
        enforce_size(sum(member.file_size for member in archive.infolist()), limits)
        if "xl/workbook.xml" not in map(str.lower, archive.namelist()):
            raise TableError(
                "The file is a zip archive, but no xlsx workbook.",
                hint="Unpack it, or save the table as xlsx or CSV.",
            )
        for member in archive.infolist():
            if member.filename.lower().endswith(".xml"):
                with archive.open(member) as xml:
                    _refuse_far_cell(xml)


def _refuse_far_cell(xml: IO[bytes]) -> None:
    count, last_row, last_column = 0, 0, ""
    rest = b""
    while block := xml.read(BATCH_BYTES):
        block = rest + block
        rest = block[-256:]
        if cells := _FILLED_CELL.findall(block):
            count += len(cells)
            last_row = max(last_row, *(int(row) for _, row in cells))
            letters = {column.decode().upper() for column in {column for column, _ in cells}}
            last_column = max(last_column, *letters, key=_position)
    if last_row * _position(last_column) > max(_SMALL_AREA, _AREA_PER_CELL * count):
        raise TableError(
            f"A sheet reaches to column {last_column} and row {last_row:,}, but has only {count:,} values.",
            hint="Delete the cells that lie far from the table.",
        )


def _position(letters: str) -> int:
    return sum(26**power * (ord(letter) - ord("A") + 1) for power, letter in enumerate(reversed(letters)))
