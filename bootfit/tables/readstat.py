"""Stata, SPSS and SAS files, through ReadStat. Their declared missing values are missing."""

import io
import mmap
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import chain, count
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyreadstat

from bootfit.contract.spec import ReadOptions
from bootfit.errors import TableError
from bootfit.settings import Limits
from bootfit.tables.decoding import encoding_of
from bootfit.tables.grid import Grid, Heading, as_times, enforce_shape

_CELLS_AT_ONCE = 2**22
_BYTES_AS_THEY_ARE = "iso-8859-1"
_LEAP_SECONDS = np.array(
    "1972-07 1973 1974 1975 1976 1977 1978 1979 1980 1981-07 1982-07 1983-07 1985-07 1988 1990 1991 1992-07 "  # noqa: SIM905
    "1993-07 1994-07 1996 1997-07 1999 2006 2009 2012-07 2015-07 2017".split(),
    "datetime64[s]",
)
"""Each came just before one of these."""


@dataclass(frozen=True)
class Clock:
    """How a number with a display format stands for a time. The library's own reading wraps at 24 hours."""

    formats: str
    seconds: float
    epoch: str | None = None
    """None for a duration."""
    counts_leap_seconds: bool = False

    def read(self, numbers: list[float | None]) -> pa.Array:
        seconds = np.array(numbers, float) * self.seconds + np.datetime64(self.epoch or 0, "s").astype(float)
        if self.counts_leap_seconds:
            seconds -= np.searchsorted(_LEAP_SECONDS.astype(float) + np.arange(1, 28), seconds, "right")
        return as_times(seconds, pa.timestamp("us") if self.epoch else pa.duration("us"))


# Stata's years, halves, quarters, months and weeks stay the numbers that it shows or counts.
_STATA = [
    Clock(r"%-?t?d", 86_400, "1960"),
    Clock(r"%-?tc", 1e-3, "1960"),
    Clock(r"%-?tC", 1e-3, "1960", True),
]
_SPSS = [Clock(r"[AEJS]?DATE|YMDHMS|QYR|MOYR|WKYR", 1, "1582-10-14"), Clock(r"[DM]?TIME", 1)]
_SAS = [
    Clock(r"DATETIME|DATEAMPM|MDYAMPM|NLDATM|DT[A-Z]|(B|E|IS)8601D[NTXZ]", 1, "1960"),
    Clock(r"TIME|HHMM|MMSS|HOUR|TOD|(B|E|IS)8601T[MZ]", 1),
    Clock(
        r"(DATE|DAY|YEAR|QTR|JULIAN|NLDATE|EURDFD[DE]|MONYY|WEEKDAT[EX]|WORDDAT[EX]|(B|E|IS)8601DA"
        r"|(DDMMYY|MMDDYY|YYMMDD|MMYY|YYMM|YYQR?)[BCDNPS]?|YYMON)[\d.]*$",
        86_400,
        "1960",
    ),
]


def _columns(reader: Callable[..., Any], source: BinaryIO, encoding: str | None, **which: object) -> Any:
    """The columns as lists, and the metadata."""
    source.seek(0)
    return reader(source, encoding=encoding, output_format="dict", disable_datetime_conversion=True, **which)


def _read(
    reader: Callable[..., Any], clocks: list[Clock], source: BinaryIO, options: ReadOptions, limits: Limits
) -> Grid:
    read = partial(_columns, reader, source, options.encoding)
    about = read(metadataonly=True)[1]
    names, labels = about.column_names, about.variable_value_labels
    enforce_shape(max(about.number_rows or 0, 0), len(names), limits)

    def values(name: str, cells: list[Any]) -> pa.Array:
        kind, shown = about.readstat_variable_types[name], about.original_variable_types.get(name) or ""
        if kind == "string":
            text = pa.array(cells, pa.string(), from_pandas=False)
            return pc.if_else(pc.equal(text, ""), None, text)
        if clock := next((each for each in clocks if re.match(each.formats, shown)), None):
            return clock.read(cells)
        return pa.array(np.array(cells, np.float32 if kind == "float" else np.float64))

    batches = ([values(name, columns[name]) for name in names] for columns in _chunks(read, about))
    headings = [Heading(name, typed=True, value_labels=list(labels.get(name, {}).items())) for name in names]
    return Grid(headings, batches, encoding=options.encoding or about.file_encoding)


def _chunks(read: Callable[..., Any], about: Any) -> Iterator[dict[str, list[Any]]]:
    step = max(1, _CELLS_AT_ONCE // len(about.column_names))
    for start in count(0, step):
        yield (columns := read(row_offset=start, row_limit=step)[0])
        if len(next(iter(columns.values()))) < step or start + step == about.number_rows:
            return


read_spss = partial(_read, pyreadstat.read_sav, _SPSS)
read_sas = partial(_read, pyreadstat.read_sas7bdat, _SAS)


def read_stata(source: BinaryIO, options: ReadOptions, limits: Limits) -> Grid:
    """The value labels come last, and ReadStat would not miss them."""
    with mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content.rfind(b"</stata_dta>") < 0 if content[:1] == b"<" else _ends_within_labels(source):
            raise TableError("The Stata file is damaged: it is cut short.", hint="Copy it again.")
        is_unicode = content[:1] == b"<" and b"<release>117" not in content[:64]
    options = options if is_unicode else _with_encoding(pyreadstat.read_dta, source, options)
    return _read(pyreadstat.read_dta, _STATA, source, options, limits)


def _ends_within_labels(source: BinaryIO) -> bool:
    """Old files have no end mark, and may name labels that they lack. Padding shows a set that was begun."""
    about = _columns(pyreadstat.read_dta, source, _BYTES_AS_THEY_ARE, metadataonly=True)[1]
    if not (absent := set(about.variable_to_label.values()) - set(about.value_labels)):
        return False
    source.seek(0)
    padded = io.BytesIO(source.read() + bytes(2**16))
    found = _columns(pyreadstat.read_dta, padded, _BYTES_AS_THEY_ARE, metadataonly=True)[1]
    return bool(absent & set(found.value_labels))


def read_sas_transport(source: BinaryIO, options: ReadOptions, limits: Limits) -> Grid:
    """ReadStat would take a second table for more rows of the first, and a file cut short for a whole one."""
    about = _columns(pyreadstat.read_xport, source, _BYTES_AS_THEY_ARE, metadataonly=True)[1]
    with mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if len(re.findall(rb"HEADER RECORD\*{7}MEMB", content)) > 1:
            raise TableError("The SAS transport file holds several tables.", hint="Export one alone.")
        rows_start = content.find(b"HEADER RECORD*******OBS", 0) + 80
        spare = (len(content) - rows_start) % sum(about.variable_storage_width.values())
        if len(content) % 80 or content[len(content) - spare :].strip(b" \0"):
            raise TableError("The SAS transport file is damaged: it is cut short.", hint="Copy it again.")
    options = _with_encoding(pyreadstat.read_xport, source, options)
    return _read(pyreadstat.read_xport, _SAS, source, options, limits)


def _with_encoding(reader: Callable[..., Any], source: BinaryIO, options: ReadOptions) -> ReadOptions:
    """For a file that does not state one, from all of its names, labels and text."""
    if options.encoding:
        return options
    read = partial(_columns, reader, source, _BYTES_AS_THEY_ARE)
    about = read(metadataonly=True)[1]
    names = [name for name, kind in about.readstat_variable_types.items() if kind == "string"]
    chunks = _chunks(partial(read, usecols=names), about) if names else ()
    rows = (cell for columns in chunks for cells in columns.values() for cell in cells)
    cells = chain(about.column_names, *map(dict.values, about.value_labels.values()), rows)
    text = "\n".join(dict.fromkeys(cell for cell in cells if cell and not cell.isascii()))
    encoding = encoding_of(io.BytesIO(text.encode(_BYTES_AS_THEY_ARE)), None) if text else None
    return options.model_copy(update={"encoding": encoding})
