"""Where the buckets of a series begin, by the rules of a time zone. Times are epoch seconds.

They are worked out here, so that they never depend on the zone data of a ClickHouse server.
"""

from bisect import bisect_left
from collections.abc import Iterator
from datetime import date, datetime, timedelta
from zoneinfo import ZoneInfo

from schemas.problems import Invalid
from schemas.stats import MAX_BUCKETS, Interval, day_start

_SECONDS = {"minute": 60, "hour": 3600}


def fitting_interval(first: int, last: int, most: int) -> Interval:
    """Days if they fit. One old click must not make a report of all time impossible."""
    days = (last - first) // 86_400
    # The range may begin and end within a bucket.
    return "day" if days + 3 <= most else "week" if days // 7 + 3 <= most else "month"


def edges(first: int, last: int, interval: Interval, zone: ZoneInfo) -> list[int]:
    """The start of each bucket from the one that holds `first` to the one that holds `last`."""
    if interval in _SECONDS:
        starts = _clock_starts(first, _SECONDS[interval], zone)
    else:
        starts = _calendar_starts(first, interval, zone)
    found: list[int] = []
    for start in starts:
        if start > last:
            break
        if start <= first:
            found = [start]
        elif start > found[-1]:  # A zone can skip a whole day.
            found.append(start)
        if len(found) > MAX_BUCKETS:
            raise Invalid(
                f"That is more than {MAX_BUCKETS:,} buckets of one {interval}. "
                "Choose a longer `interval`, or a shorter range with `from` and `to`.",
                field="interval",
            )
    return found


def offsets(first: int, last: int, zone: ZoneInfo) -> dict[int, int]:
    """The zone's offset at `first`, and at each change of its clock up to `last`."""
    changes = (_next_change(day, day + 86_400, zone) for day in range(first, last + 1, 86_400))
    return {second: _offset(second, zone) for second in (first, *filter(None, changes))}


def _offset(second: int, zone: ZoneInfo) -> int:
    return int((datetime.fromtimestamp(second, zone).utcoffset() or timedelta()).total_seconds())


def _next_change(start: int, end: int, zone: ZoneInfo) -> int | None:
    if (before := _offset(start, zone)) == _offset(end, zone):
        return None
    return start + bisect_left(range(start, end), True, key=lambda s: _offset(s, zone) != before)


def _clock_starts(first: int, size: int, zone: ZoneInfo) -> Iterator[int]:
    """A bucket ends when the wall clock reaches a round figure, or is changed."""
    start = first - size
    while True:
        end = start + size - (start + _offset(start, zone)) % size
        yield (start := _next_change(start, end, zone) or end)


def _calendar_starts(first: int, interval: Interval, zone: ZoneInfo) -> Iterator[int]:
    day = datetime.fromtimestamp(first, zone).date()
    if interval == "week":
        day -= timedelta(day.weekday())
    elif interval == "month":
        day = day.replace(day=1)
    while True:
        yield int(day_start(day, zone).timestamp())
        day = _following(day, interval)


def _following(day: date, interval: Interval) -> date:
    if interval == "month":
        return (day + timedelta(31)).replace(day=1)
    return day + timedelta(7 if interval == "week" else 1)
