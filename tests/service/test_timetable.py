from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

from bootfit.service.schedules.timetable import next_time


def at(text):
    return datetime.fromisoformat(f"{text}Z").timestamp()


# New York skipped 02:00 to 03:00 at 07:00 UTC on 9 March 2025, and repeated 01:00 at 06:00 UTC on 2 November.
@pytest.mark.parametrize(
    ("cron", "start", "times"),
    [
        ("30 2 * * *", "03-09T00:00", ["03-09T07:00", "03-10T06:30"]),
        ("15 30 2 * * *", "03-09T00:00", ["03-09T07:00:15", "03-10T06:30:15"]),
        ("0 * * * *", "03-09T05:30", ["03-09T06:00", "03-09T07:00", "03-09T08:00"]),
        ("30 1 * * *", "11-02T00:00", ["11-02T05:30", "11-03T06:30"]),
        ("30 1 * * *", "11-02T06:10", ["11-03T06:30"]),
        ("0,15 30 1 * * *", "11-02T00:00", ["11-02T05:30", "11-02T05:30:15", "11-03T06:30"]),
        ("0 * * * *", "11-02T04:30", ["11-02T05:00", "11-02T06:00", "11-02T07:00"]),
        ("*/30 * * * * *", "11-02T05:59:10", ["11-02T05:59:30", "11-02T06:00", "11-02T06:00:30"]),
    ],
)
def test_each_time_is_due_once_across_a_change_of_the_clocks(cron, start, times):
    now = at(f"2025-{start}")
    for expected in times:
        now = next_time(cron, "America/New_York", now)
        assert now == at(f"2025-{expected}")


@pytest.mark.parametrize("hours", ["*", "0", "1", "2", "23"])
@pytest.mark.parametrize(
    ("timezone", "day"),
    [
        ("America/New_York", "03-09"),
        ("America/New_York", "11-02"),
        ("Australia/Lord_Howe", "04-05"),
        ("Australia/Lord_Howe", "10-04"),
        ("America/Santiago", "04-06"),
        ("America/Santiago", "09-07"),
        ("Antarctica/Troll", "10-26"),
    ],
)
def test_a_starred_cron_is_due_whenever_the_clock_matches(timezone, day, hours):
    now = int(at(f"2025-{day}T00:00"))
    for minute in range(now + 60, now + 2 * 86_400, 60):
        shown = datetime.fromtimestamp(minute, ZoneInfo(timezone))
        if shown.minute % 20 == 0 and hours in ("*", str(shown.hour)):
            now = next_time(f"*/20 {hours} * * *", timezone, now)
            assert now == minute
