"""Dates, with or without a time of day, as days since 1970. Durations and times of day, as days."""

import numpy as np
import pyarrow as pa
import pyarrow.compute as pc

from bootfit.arrays import Bools, Floats
from bootfit.tables.cells import flags, matches, to_floats
from bootfit.tables.table import SEVERAL_ZONES

_MONTHS = "january february march april may june july august september october november december"
_MONTH_NUMBERS = {name[:size]: at for at, name in enumerate(_MONTHS.split(), start=1) for size in (3, 4, 9)}
_NAME = f"(?P<month>{'|'.join(_MONTH_NUMBERS)})"
_TIME = (
    r"(?:(?:t|,? +)(?P<hour>\d\d?):(?P<minute>[0-5]\d)(?::(?P<second>[0-5]\d(?:\.\d+)?))? ?(?P<half>[ap]m)?"
    r"(?P<zone>z| ?utc| ?(?P<sign>[-+])(?P<zone_hour>\d\d):?(?P<zone_minute>\d\d)?)?)?"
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


_DURATION = (
    r"(?:(?P<days>-?\d+) days?,? \+?)?(?P<sign>-?)(?P<hour>\d{1,6}):(?P<minute>[0-5]\d)"
    r"(?::(?P<second>[0-5]\d(?:\.\d+)?)|(?P<fraction>\.\d+))? ?(?P<half>[ap]m)?"
)


def parse_durations(spellings: pa.Array) -> Floats:
    """NaN for other spellings. Two parts are hours and minutes, unless the second has a fraction: 1:18.5."""
    # An ods workbook spells a long duration as PT54H00M00S.
    text = pc.replace_substring_regex(pc.ascii_lower(spellings), r"^pt(\d+)h(\d\d)m([\d.]+)s$", r"\1:\2:\3")
    fields = pc.extract_regex(text, f"^{_DURATION}$")
    seconds = 60 * (60 * _hours(fields) + _number(fields, "minute") + _number(fields, "fraction"))
    seconds = seconds / np.where(_is(fields, "fraction", ""), 1, 60) + _number(fields, "second")
    days = _number(fields, "days") + np.where(_is(fields, "sign", "-"), -seconds, seconds) / 86_400
    return np.where(fields.is_valid(), days, np.nan)


def zone_of(spellings: pa.Array) -> str | None:
    """The one offset that these times are written with, if any."""
    fields = pc.extract_regex(pc.ascii_lower(spellings), f"\\d{_TIME.removesuffix('?')}$")
    written = flags(fields.is_valid()) & ~_is(fields, "zone", "")
    offsets = np.unique(_offset(fields)[written])
    if not len(offsets):
        return None
    if len(offsets) > 1 or not written.all():
        return SEVERAL_ZONES
    hours, minutes = divmod(abs(int(offsets[0])), 60)
    return f"{'-' if offsets[0] < 0 else '+'}{hours:02}:{minutes:02}"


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


def _is(fields: pa.StructArray, name: str, text: str) -> Bools:
    return flags(pc.equal(fields.field(name), text))


def _hours(fields: pa.StructArray) -> Floats:
    hour, afternoon = _number(fields, "hour"), _is(fields, "half", "pm")
    return np.where(afternoon | _is(fields, "half", "am"), hour % 12 + 12 * afternoon, hour)


def _offset(fields: pa.StructArray) -> Floats:
    minutes = 60 * _number(fields, "zone_hour") + _number(fields, "zone_minute")
    return np.where(_is(fields, "sign", "-"), -minutes, minutes)


def _time_of_day(fields: pa.StructArray) -> Floats:
    minutes = 60 * _hours(fields) + _number(fields, "minute") - _offset(fields)
    return np.where(_number(fields, "hour") > 24, np.nan, 60 * minutes + _number(fields, "second")) / 86_400
