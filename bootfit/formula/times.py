"""Whether the times of a series lie on a grid, such as every year or every fourth week."""

import re
from dataclasses import dataclass
from typing import Self

import numpy as np

from bootfit.arrays import Bools, Floats, Ints
from bootfit.formula.values import Value, days_since_epoch
from bootfit.tables.table import SEVERAL_ZONES, UNSTATED_ZONE

_TOLERANCE = 0.05
"""Of a step. It lets through months written as 2020.083, and a day that a change of clocks shortens."""
_DAYS_A_MONTH, _MONTH_SLACK, _CLOCK_CHANGE = 30.4375, 5, 1.5 / 24
_YEAR_AND_PERIOD = re.compile(r"(\d{4})(\D*)(\d{1,2})")
_PERIODS_A_YEAR = {"q": 4, "m": 12, "h": 2, "s": 2, "": 12}


@dataclass(frozen=True)
class Steps:
    """From each row to the next one in its series."""

    lengths: Floats
    """In units of the commonest step. NaN for one that is no whole number of those."""
    weekdays: bool = False
    """The times are consecutive dates, but for weekends."""

    @classmethod
    def of(cls, times: Value, linked: Bools) -> Self:
        """`times` are sorted within each series, and `linked` marks the neighbours that share one."""
        values, dated = _on_a_scale(times)
        differences = np.diff(values)[linked]
        if not len(differences):
            return cls(differences)
        lengths = _in_steps(differences)
        if not dated:
            return cls(lengths)
        days = np.floor(values).astype("datetime64[D]")
        months = np.diff(days.astype("datetime64[M]").astype(float))[linked]
        monthly = months.all() and (np.abs(differences - months * _DAYS_A_MONTH) < _MONTH_SLACK).all()
        if monthly and np.isnan(lengths).any():
            return cls(_in_steps(months))
        daily = (np.round(differences[lengths == 1]) == 1).all()
        weekends = np.busday_count(days[:-1], days[1:], "0000011")[linked]
        return cls(lengths, weekdays=bool(daily and np.is_busday(days).all() and weekends.any()))

    @property
    def gaps(self) -> int:
        return int((self.lengths != 1).sum())

    @property
    def on_a_grid(self) -> bool:
        return not (self.weekdays or np.isnan(self.lengths).any() or 2 * self.gaps > len(self.lengths))


def _in_steps(differences: Floats) -> Floats:
    ordered = np.sort(differences)
    alike = np.searchsorted(ordered, ordered * (1 + 2 * _TOLERANCE), "right") - np.arange(len(ordered))
    ratios = differences / np.median(ordered[alike.argmax() :][: alike.max()])
    whole = np.round(ratios)
    return np.where((np.abs(ratios - whole) <= _TOLERANCE) & (whole > 0), whole, np.nan)


def _on_a_scale(times: Value) -> tuple[Floats, bool]:
    """Numbers whose differences are lengths of time, and whether they are days since 1970."""
    if times.coded:
        used = times.without_unused_levels()
        counted = _count_periods(used.levels)
        return (times.data.astype(float) if counted is None else counted[used.data]), False
    if times.kind == "date" and times.zone not in (None, SEVERAL_ZONES, UNSTATED_ZONE):  # weekends are local
        return times.data - days_since_epoch("2000-07-01", times.zone) + days_since_epoch(
            "2000-07-01"
        ) + _CLOCK_CHANGE, True
    return _unpacked(times.data) if times.kind == "number" else (times.data, times.kind == "date")


def _count_periods(labels: tuple[str, ...]) -> Floats | None:
    """Labels such as 2020-Q1, 2020-03 and 2020-W07, or plain numbers, in periods."""
    if all(label.isdecimal() for label in labels):
        return _unpacked(np.array(labels, float))[0]
    found = [match for label in labels if (match := _YEAR_AND_PERIOD.fullmatch(label))]
    if len(found) < len(labels):
        return None
    years, periods = (np.array([match[group] for match in found], int) for group in (1, 3))
    letter = re.sub(r"\W|_", "", found[0][2]).lower()
    if (periods == (years + 1) % 100).all():  # a financial year, such as 2020-21
        return years.astype(float)
    if letter == "w":
        return _weeks(years, periods)
    a_year = _PERIODS_A_YEAR.get(letter, 0) if len(found[0][3]) == 2 or letter else 0
    counted = years * max(a_year, periods.max() - periods.min() + 1) + periods
    return np.asarray(counted, float) if (np.diff(counted) > 0).all() else None


def _unpacked(numbers: Floats) -> tuple[Floats, bool]:
    """Numbers that all read as a year and a period are counted in those periods: 20203 or 2020.3 in quarters,
    202003 or 2020.03 in months or weeks, and 20200331 in days.
    """
    for base, most in ((10, 4), (100, 12), (100, 53)):
        for scaled in (numbers, np.round(numbers * base, 6)):
            years, periods = np.divmod(scaled, base)
            if _are_periods(years, periods, most):
                a_year = max(periods.max(), 2) if most == 4 else most
                return (_weeks(years, periods) if most == 53 else years * a_year + periods), False
    packed, days = np.divmod(numbers, 100)
    years, months = np.divmod(packed, 100)
    if _are_periods(years, months, 12) and _are_periods(years, days, 31):
        firsts = ((years - 1970) * 12 + months - 1).astype("datetime64[M]").astype("datetime64[D]")
        return firsts.astype(float) + days - 1, True
    twelfths = np.round(12 * numbers)  # months as fractions of a year, to two decimals
    rounded = _are_periods(np.floor(numbers), np.ones(1), 1) and np.abs(12 * numbers - twelfths).max() < 0.05
    return (twelfths if rounded else numbers), False


def _are_periods(years: Floats, periods: Floats, most: int) -> bool:
    return bool(((years >= 1800) & (years <= 2200)).all() and np.isin(periods, np.arange(1, most + 1)).all())


def _weeks(years: Floats | Ints, weeks: Floats | Ints) -> Floats:
    """ISO's, whose first holds the 4th of January."""
    fourth = (years - 1970).astype("datetime64[Y]").astype("datetime64[D]") + 3
    return np.asarray(np.busday_offset(fourth, 0, "backward", "Mon").astype(float) / 7 + weeks)
