"""The span of time that a report page shows, and the one before it."""

from bisect import bisect_right
from collections.abc import Mapping
from datetime import UTC, date, datetime, timedelta
from itertools import takewhile
from zoneinfo import ZoneInfo

from msgspec import Struct

from dashboard import wording
from schemas.problems import Invalid
from schemas.stats import MAX_BUCKETS, YEARS, Bucket, Interval, Report, day_start

RANGES = {
    "1h": "Last hour",
    "24h": "Last 24 hours",
    "today": "Today",
    "7d": "Last 7 days",
    "30d": "Last 30 days",
    "90d": "Last 90 days",
    "12m": "Last 12 months",
    "all": "All time",
}
DEFAULT_RANGE = "30d"

_DAYS = {"today": 1, "7d": 7, "30d": 30, "90d": 90}
MOST_POINTS = 1500
_LENGTHS: dict[Interval, timedelta] = {
    "minute": timedelta(minutes=1),
    "hour": timedelta(hours=1),
    "day": timedelta(days=1),
    "week": timedelta(days=7),
    "month": timedelta(days=30),
}


class Period(Struct, frozen=True):
    """Half open. One that is still running is compared with as much of the one before."""

    label: str
    interval: Interval | None  # None leaves it to the report, which knows how long all time is.
    start: datetime | None = None
    end: datetime | None = None
    previous: tuple[datetime, datetime] | None = None

    def interval_before(self, interval: Interval) -> Interval:
        """The weeks and months of the one before begin elsewhere in it, so its days are summed."""
        is_year = interval == "month" and self.label == RANGES["12m"]
        is_long = self.start and self.end and (self.end - self.start).days + 3 > MAX_BUCKETS
        return "day" if interval in ("week", "month") and not (is_year or is_long) else interval

    def intervals(self) -> list[Interval]:
        """Those that make a chart worth drawing."""
        if not (self.start and self.end):
            return ["day", "week", "month"]
        length = self.end - self.start
        return [
            name
            for name, size in _LENGTHS.items()
            if name == self.interval or 2 <= length / size <= MOST_POINTS
        ]


def lined_up(
    current: Report, other: Report, of_bots: bool, start: datetime | None
) -> list[tuple[str, int]]:
    """The other report's figure for each of the current one's buckets, and when that was.

    `start` is where the current period begins.
    """
    starts = [bucket.start.date() for bucket in current.series]
    groups: list[list[Bucket]] = [[] for _ in starts]
    for place, bucket in enumerate(other.series):
        if start and other.interval != current.interval:
            day = start.astimezone(bucket.start.tzinfo).date() + timedelta(place)
            place = bisect_right(starts, day) - 1
        groups[min(place, len(groups) - 1)].append(bucket)

    def when(group: list[Bucket]) -> str:
        ends = (wording.bucket(bucket.start, other.interval) for bucket in (group[0], group[-1]))
        return " \N{EN DASH} ".join(dict.fromkeys(ends))

    return [
        (when(group), sum(bucket.bots if of_bots else bucket.clicks for bucket in group))
        for group in takewhile(bool, groups)
    ]


def choose(parameters: Mapping[str, str], zone: ZoneInfo, now: datetime) -> Period:
    today = now.astimezone(zone).date()
    if parameters.get("from") or parameters.get("to"):
        first, last = sorted(_date(parameters.get(name), name, today) for name in ("from", "to"))
        label = " \N{EN DASH} ".join(dict.fromkeys(map(wording.day, (first, last))))
        return _days(label, first, last, (last - first).days + 1, zone, now)
    name = parameters.get("range") or DEFAULT_RANGE
    if name not in RANGES:
        raise Invalid(f"The range must be one of: {', '.join(RANGES)}.", field="range")
    label = RANGES[name]
    if name in _DAYS:
        return _days(label, today - timedelta(_DAYS[name] - 1), today, _DAYS[name], zone, now)
    if name == "12m":
        first = date(today.year - (today.month < 12), today.month % 12 + 1, 1)
        year = first - first.replace(year=first.year - 1)
        return _days(label, first, today, year.days, zone, now)
    if name == "all":
        return Period(label, None)
    interval: Interval = "minute" if name == "1h" else "hour"
    length = timedelta(hours=1 if name == "1h" else 24)
    running = now.astimezone(zone).replace(second=0, microsecond=0)
    if interval == "hour":
        running = running.replace(minute=0)
    start = running.astimezone(UTC) + _LENGTHS[interval] - length
    return Period(label, interval, start, now, (start - length, now - length))


def _date(text: str | None, name: str, default: date) -> date:
    try:
        day = date.fromisoformat(text) if text else default
    except ValueError:
        day = date.min
    if day.year not in YEARS:
        raise Invalid("Give days such as 2026-10-25, from 1970 on.", field=name)
    return day


def _days(
    label: str, first: date, last: date, days_back: int, zone: ZoneInfo, now: datetime
) -> Period:
    start, end = day_start(first, zone), day_start(last + timedelta(1), zone)
    back = timedelta(days_back)
    earlier_end = day_start(last + timedelta(1) - back, zone)
    if start < now < end:
        end, earlier_end = now, (now.astimezone(zone) - back).astimezone(UTC)
    interval: Interval = "hour" if days_back <= 2 else "day" if days_back <= 186 else "month"
    earlier = day_start(first - back, zone), earlier_end
    comparable = (first - back).year in YEARS and earlier[0] < earlier[1]
    return Period(label, interval, start, end, earlier if comparable else None)
