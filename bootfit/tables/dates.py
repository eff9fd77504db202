"""Dates, with or without a time of day, as days since 1970."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bootfit.arrays import Bools, Floats
from bootfit.tables.cells import flags, matches, to_floats

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: at for at, name in enumerate(_MONTHS.split(), start=1) for size in (3, 4, 9)}
_NAME = f"(?P<month>{'|'.join(_MONTH_NUMBERS)})"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r"(?:z|utc|(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?"
)
_CLEAR = [
    r"(?P<year>\d{4})[-/.](?P<month>\d\d?)[-/.](?P<day>\d\d?)",
    rf"(?P<day>\d\d?)\.?[- /]?{_NAME}[.,]?[- /]?(?P<year>\d{{4}}|\d\d)",
    rf"{_NAME}\.?[- ](?P<day>\d\d?),?[- ](?P<year>\d{{4}})",
]
# Two digits are a year only where the text is unlikely to be a code such as 1.2.10.
_BY_ORDER = [
    r"(?P<{0}>\d\d?)[-/.](?P<{1}>\d\d?)[-/.](?P<year>\d\d\d\d)",
    r"(?P<{0}>\d\d?)/(?P<{1}>\d\d?)/(?P<year>\d\d)",
    r"(?P<{0}>\d\d)\.(?P<{1}>\d\d)\.(?P<year>\d\d)",
]
_FORMS = {
    order: _CLEAR + [form.format(*fields) for form in _BY_ORDER]
    for order, fields in {"dmy": ("day", "month"), "mdy": ("month", "day")}.items()
}


def look_like_dates(spellings: pa.Array) -> Bools:
    return matches(spellings, f"(?i:{'|'.join(_FORMS['dmy'])})(?i:{_TIME})")


def parse_dates(spellings: pa.Array, order: str) -> Floats:
    """NaN where a spelling is no date in this order of day and month."""
    text = pc.ascii_lower(spellings)
    days = np.full(len(text), np.nan)
    for form in _FORMS[order]:
        found = matches(text, form + _TIME)
        if found.any():
            fields = pc.extract_regex(text.filter(pa.array(found)), f"^{form}{_TIME}$")
            days[found] = _days(fields) + _time_of_day(fields)
    return days


def _number(fields: pa.StructArray, name: str) -> Floats:
    text = fields.field(name)
    return np.nan_to_num(to_floats(text, flags(pc.not_equal(text, ""))))


def _month(fields: pa.StructArray) -> Floats:
    named = pc.index_in(fields.field("month"), pa.array(list(_MONTH_NUMBERS)))
    if named.null_count:
        return _number(fields, "month")
    return np.asarray(pa.array(list(_MONTH_NUMBERS.values())).take(named), float)


def _days(fields: pa.StructArray) -> Floats:
    year, month, day = _number(fields, "year"), _month(fields), _number(fields, "day")
    short = flags(pc.equal(pc.binary_length(fields.field("year")), 2))
    year += short * np.where(year < 69, 2000, 1900)  # The pivot of POSIX and R.
    months = ((year - 1970) * 12 + month - 1).astype(np.int64)
    start, end = ((months + step).astype("M8[M]").astype("M8[D]").astype(np.int64) for step in (0, 1))
    return np.where((month >= 1) & (month <= 12) & (day >= 1) & (day <= end - start), start + day - 1, np.nan)


def _time_of_day(fields: pa.StructArray) -> Floats:
    hour = _number(fields, "hour")
    morning, afternoon = (flags(pc.equal(fields.field("half"), half)) for half in ("am", "pm"))
    hour = np.where(hour > 24, np.nan, np.where(morning | afternoon, hour % 12 + 12 * afternoon, hour))
    zone = 60 * _number(fields, "zone_hour") + _number(fields, "zone_minute")
    minutes = (
        60 * hour
        + _number(fields, "minute")
        + np.where(flags(pc.equal(fields.field("sign"), "-")), zone, -zone)
    )
    return (60 * minutes + _number(fields, "second")) / 86_400
