"""When a cron expression is due."""

from collections.abc import Iterator
from datetime import datetime
from functools import cache
from zoneinfo import ZoneInfo, available_timezones

from cronsim import CronSim, CronSimError

from bootfit.errors import SpecError, did_you_mean

_FORM = "Give minute, hour, day, month and weekday, as in '30 2 * * *'; a sixth field in front is seconds."


def next_time(cron: str, timezone: str, after: float) -> float | None:
    """The first due time later than `after`, if there is one within 50 years.

    cronsim gives a fixed time of day once across a change of the clocks, but only with five fields, so
    the seconds are added here. Within a repeated hour it can give a time that has already passed.
    """
    seconds, fields, place = _seconds(cron), cron.split()[-5:], zone(timezone)
    by_minute = " ".join(fields)
    if fields[0].startswith("*") or fields[1].startswith("*"):
        minutes = _real_minutes(by_minute, place, after - 60)
    else:
        minutes = (each.timestamp() for each in CronSim(by_minute, datetime.fromtimestamp(after - 60, place)))
    return next((each + second for each in minutes for second in seconds if each + second > after), None)


def in_words(cron: str) -> str:
    return CronSim(cron, datetime.min).explain()


def _seconds(cron: str) -> list[int]:
    try:
        return sorted(CronSim(cron, datetime.min).seconds)
    except (CronSimError, TypeError, AssertionError, RecursionError) as error:
        # cronsim trips over some forms, such as a step after MON#2, instead of refusing them.
        reason = str(error).lower() if isinstance(error, CronSimError) else "bad step"
        raise SpecError(f"The cron {cron!r:.80} is not valid: {reason}.", hint=_FORM) from None


def _real_minutes(cron: str, place: ZoneInfo, start: float) -> Iterator[float]:
    """Each instant at which the clock shows a matching minute, in order, from `start` or a little before.

    Given the zone, cronsim steps by whole hours, and misses times after a change of half an hour.
    """
    now = datetime.fromtimestamp(start, place)
    repeated = now.replace(fold=1).timestamp() - start
    second_passes: list[float] = []
    for shown in CronSim(cron, datetime.fromtimestamp(start - repeated, place).replace(tzinfo=None)):
        first, second = (shown.replace(tzinfo=place, fold=fold).timestamp() for fold in (0, 1))
        # In a skipped hour the two are reversed (PEP 495).
        if first <= second:
            while second_passes and second_passes[0] < first:
                yield second_passes.pop(0)
            yield first
        if first < second:
            second_passes.append(second)


def zone(name: str) -> ZoneInfo:
    if name not in _zone_names():
        hint = f"Give one such as Europe/Paris. {did_you_mean(name, _zone_names())}"
        raise SpecError(f"There is no time zone {name!r:.80}.", hint=hint)
    return ZoneInfo(name)


@cache
def _zone_names() -> set[str]:
    return available_timezones() - {"localtime"}
