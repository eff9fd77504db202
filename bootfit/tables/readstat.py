"""Stata, SPSS and SAS files, through ReadStat. Their declared missing values are missing."""

import mmap
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import count
from typing import Any, BinaryIO

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc
import pyreadstat

from bootfit.errors import TableError
from bootfit.settings import Limits
from bootfit.spec import ReadOptions
from bootfit.tables.grid import Batch, Grid, Heading, as_times, enforce_shape

_CELLS_AT_ONCE = 2**22
_LEAP_SECONDS = np.array(
    [
        "1972-07",
        "1973",
        "1974",
        "1975",
        "1976",
        "1977",
        "1978",
        "1979",
        "1980",
        "1981-07",
        "1982-07",
        "1983-07",
        "1985-07",
        "1988",
        "1990",
        "1991",
        "1992-07",
        "1993-07",
        "1994-07",
        "1996",
        "1997-07",
        "1999",
        "2006",
        "2009",
        "2012-07",
        "2015-07",
        "2017",
    ],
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


def _read(
    reader: Callable[..., Any], clocks: list[Clock], source: BinaryIO, options: ReadOptions, limits: Limits
) -> Grid:
    def read(**which: object) -> Any:
        source.seek(0)
        return reader(
            source, encoding=options.encoding, output_format="dict", disable_datetime_conversion=True, **which
        )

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

    def batches() -> Iterator[Batch]:
        step = max(1, _CELLS_AT_ONCE // len(names))
        for start in count(0, step):
            columns = read(row_offset=start, row_limit=step)[0]
            yield [values(name, columns[name]) for name in names]
            if len(columns[names[0]]) < step or start + step == about.number_rows:
                return

    headings = [Heading(name, typed=True, value_labels=list(labels.get(name, {}).items())) for name in names]
    return Grid(headings, batches(), encoding=about.file_encoding)


read_spss = partial(_read, pyreadstat.read_sav, _SPSS)
read_sas = partial(_read, pyreadstat.read_sas7bdat, _SAS)


def read_stata(source: BinaryIO, options: ReadOptions, limits: Limits) -> Grid:
    """The value labels come last, and ReadStat would not miss them."""
    with mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if content[:1] == b"<" and content.rfind(b"</stata_dta>") < 0:
            raise TableError("The Stata file is damaged: it is cut short.", hint="Copy it again.")
    return _read(pyreadstat.read_dta, _STATA, source, options, limits)


def read_sas_transport(source: BinaryIO, options: ReadOptions, limits: Limits) -> Grid:
    """ReadStat would take a second table for more rows of the first, and a file cut short for a whole one."""
    with mmap.mmap(source.fileno(), 0, access=mmap.ACCESS_READ) as content:
        if len(re.findall(rb"HEADER RECORD\*{7}MEMB", content)) > 1:
            raise TableError("The SAS transport file holds several tables.", hint="Export one alone.")
        if len(content) % 80:
            raise TableError("The SAS transport file is damaged: it is cut short.", hint="Copy it again.")
    return _read(pyreadstat.read_xport, _SAS, source, options, limits)
