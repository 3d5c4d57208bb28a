"""A question to the history, and its answer."""

import re
from collections.abc import Collection, Mapping
from datetime import UTC, date, datetime, time, timedelta
from functools import cache
from typing import Any, Literal, get_args
from zoneinfo import ZoneInfo, available_timezones

from msgspec import Struct

from schemas.dimensions import (
    BOT_DIMENSIONS,
    BREAKDOWNS,
    FILTER_PARAMETERS,
    FILTERS,
    NOT,
    TRAITS,
    crossed,
)
from schemas.experiment import Experiment
from schemas.problems import Invalid

Interval = Literal["minute", "hour", "day", "week", "month"]
INTERVALS: tuple[Interval, ...] = get_args(Interval)

PARAMETERS = ("from", "to", "tz", "interval", "by", "limit", "visitors", "of", "domain")

# A series' edges travel as one parameter, which a ClickHouse server limits to 128 KiB.
MAX_BUCKETS = 10_000
MAX_FILTERS = 50
MAX_BREAKDOWNS = 30
MAX_LIMIT = 1_000
MAX_FILTER_LENGTH = 2_000
YEARS = range(1970, 2200)

# An id for `link`, a truth value for `qr`, and otherwise text.
Value = str | int | bool


class StatsQuery(Struct, frozen=True, kw_only=True):
    """Which hits to count, and how to split them."""

    workspace: str | None = None  # None is every link.
    newest_link: int | None = None  # Links with a later id are left out.
    link_id: int | None = None
    tag: str | None = None
    domain: str | None = None  # None is every domain, and "" the default one.
    start: datetime | None = None
    end: datetime | None = None  # Not included.
    # By dimension. "" means unknown, and of several values for one, any will do.
    filters: tuple[tuple[str, Value], ...] = ()
    excluded: tuple[tuple[str, Value], ...] = ()
    tz: str = "UTC"
    interval: Interval | None = None  # None is days, or longer where those would be too many.
    most_buckets: int = MAX_BUCKETS  # When the interval is chosen.
    by: tuple[str, ...] = ("country", "referrer")
    limit: int = 10
    visitors: bool = True
    of_bots: bool = False  # Every breakdown then counts bots.

    def counts_bots(self, breakdown: str) -> bool:
        return self.of_bots or any(name in BOT_DIMENSIONS for name in crossed(breakdown))

    @property
    def asks_of_traits(self) -> bool:
        filtered = (name for name, _ in (*self.filters, *self.excluded))
        return not TRAITS.keys().isdisjoint([*filtered, *crossed(":".join(self.by))])


class Gains(Struct, frozen=True, kw_only=True):
    """What came of some clicks. A refund lowers `revenue`, and is no conversion."""

    conversions: int = 0
    conversion_rate: float | None = None  # The clicks that converted, over all clicks.
    revenue: dict[str, int] = {}  # In minor units, by currency.


class Bucket(Gains, frozen=True):
    start: datetime
    clicks: int
    visitors: int | None
    bots: int = 0


class Row(Gains, frozen=True):
    """One value of a dimension. Unknown or direct is None."""

    value: Value | list[Value | None] | None  # A list, for two dimensions at once.
    clicks: int
    visitors: int | None


class LinkRow(Row, frozen=True):
    """A row of top links. Its value is the link's id, which the `link` filter takes."""

    code: str
    domain: str | None
    short_url: str
    title: str | None
    deleted: bool


class Loss(Struct, frozen=True):
    """Hits that were answered but could not be kept."""

    hits: int
    first_at: datetime
    last_at: datetime

    @property
    def note(self) -> str:
        return (
            f"Up to {self.hits:,} {'hit is' if self.hits == 1 else 'hits are'} missing. They were "
            f"answered from {self.first_at:%Y-%m-%d %H:%M:%S} to {self.last_at:%Y-%m-%d %H:%M:%S} "
            "UTC, while the disk or the spool could not take them."
        )


Cell = str | int | float | bool | list[Any] | dict[str, Any] | None


class SqlResult(Struct, frozen=True):
    columns: list[str]
    types: list[str]
    rows: list[list[Cell]]
    notes: list[str] = []


class Report(Gains, frozen=True):
    """Every `visitors` is None if the query did not ask for them."""

    clicks: int
    visitors: int | None
    bots: int
    series: list[Bucket]
    by: dict[str, list[Row]]
    other: dict[str, int]
    interval: Interval
    lost: Loss | None = None
    notes: list[str] = []
    experiments: list[Experiment] = []
    imported_clicks: int = 0  # One link's total from another shortener. No figure above has it.


def parse_query(params: Mapping[str, str]) -> StatsQuery:
    """Reads the parameters of a stats URL."""
    check_names(params, PARAMETERS)
    filters, excluded = (
        [(name, _filter(name, text)) for name in FILTERS for text in _all(params, name + suffix)]
        for suffix in ("", NOT)
    )
    if len(filters) + len(excluded) > MAX_FILTERS:
        raise Invalid(f"A report takes at most {MAX_FILTERS} filters.")
    if is_scope := len(tags := _all(params, "tag")) == 1:
        filters.remove(("tag", tags[0]))
    if (counted := params.get("of") or "people") not in ("people", "bots"):
        raise Invalid("`of` must be people or bots.", field="of")
    defaults = StatsQuery()
    zone = parse_zone(params.get("tz") or defaults.tz)
    start = _bound("from", params.get("from"), zone, days_later=0)
    end = _bound("to", params.get("to"), zone, days_later=1)
    if start and end and end <= start:
        raise Invalid("`from` must be before `to`.", field="from")
    return StatsQuery(
        tag=tags[0] or None if is_scope else None,
        domain=_text("domain", params.get("domain", "")) or None,
        start=start,
        end=end,
        filters=tuple(filters),
        excluded=tuple(excluded),
        of_bots=counted == "bots",
        tz=zone.key,
        interval=_interval(params["interval"]) if params.get("interval") else None,
        by=_dimensions(params["by"]) if "by" in params else defaults.by,
        limit=_number("limit", params.get("limit") or str(defaults.limit), MAX_LIMIT),
        visitors=_truth("visitors", params.get("visitors") or "true"),
    )


def check_names(params: Mapping[str, str], single: Collection[str]) -> None:
    """Only filters may be repeated."""
    for name in params:
        if name not in single and name not in FILTER_PARAMETERS:
            valid = ", ".join((*single, *FILTERS))
            raise Invalid(f"Unknown parameter {name!r}. The valid ones are: {valid}.", field=name)
        if name in single and len(_all(params, name)) > 1:
            raise Invalid(f"`{name}` is given twice, but takes one value.", field=name)


def _all(params: Mapping[str, str], wanted: str) -> list[str]:
    # A multi-valued mapping repeats a name only among its items.
    return [text for name, text in params.items() if name == wanted]


def parse_zone(name: str) -> ZoneInfo:
    if (key := _zones().get(name.lower())) is None:
        raise Invalid(
            f"Unknown time zone {name!r}. Use an IANA name, such as Europe/Berlin.", field="tz"
        )
    return ZoneInfo(key)


def day_start(day: date, zone: ZoneInfo) -> datetime:
    """The first instant of a local day, in UTC. Midnight may be skipped or come twice."""
    return datetime.combine(day, time(), zone).astimezone(UTC)


def zone_names() -> list[str]:
    return sorted(_zones().values())


@cache
def _zones() -> dict[str, str]:
    # "localtime" is whatever this machine is set to.
    return {name.lower(): name for name in available_timezones() - {"localtime"}}


def _bound(name: str, text: str | None, zone: ZoneInfo, days_later: int) -> datetime | None:
    if not text:
        return None
    # A "+" that was not escaped in the URL arrives as a space.
    written = re.sub(r"(:\d\d(?:\.\d+)?) (\d\d(?::?\d\d)?)$", r"\1+\2", text)
    try:
        moment = datetime.fromisoformat(written)
    except ValueError:
        raise Invalid(
            f"`{name}` must be a date (2026-10-25) or an instant (2026-10-25T09:00:00Z), "
            f"not {text!r}.",
            field=name,
        ) from None
    if moment.year not in YEARS:
        raise Invalid(f"`{name}` must be in the years {YEARS[0]} to {YEARS[-1]}.", field=name)
    if moment.tzinfo:
        return moment.astimezone(UTC)
    if len(written) > len("2026-10-25"):
        raise Invalid(f"`{name}` has no offset. End it with Z or one like +02:00.", field=name)
    return day_start(moment.date() + timedelta(days_later), zone)


def _interval(text: str) -> Interval:
    if text not in INTERVALS:
        valid = ", ".join(INTERVALS)
        raise Invalid(f"Unknown interval {text!r}. The valid ones are: {valid}.", field="interval")
    return text


def _dimensions(text: str) -> tuple[str, ...]:
    names = tuple(dict.fromkeys(name for part in text.split(",") if (name := part.strip())))
    for name in (each for breakdown in names for each in crossed(breakdown)):
        if name not in BREAKDOWNS:
            valid = ", ".join(BREAKDOWNS)
            raise Invalid(f"Unknown dimension {name!r}. The valid ones are: {valid}.", field="by")
    if len(names) > MAX_BREAKDOWNS or any(len(crossed(name)) > 2 for name in names):
        raise Invalid(
            f"`by` takes up to {MAX_BREAKDOWNS} dimensions, or pairs such as country:device.",
            field="by",
        )
    return names


def _filter(name: str, text: str) -> Value:
    kind = FILTERS[name].kind
    if kind is bool:
        return _truth(name, text or "false")
    if kind is int:
        return _number(name, text, 2**63 - 1)
    if not (_text(name, text) and (form := FILTERS[name].form)):
        return text
    pattern, example = form
    value = text.upper() if name == "country" else text.lower()
    if not re.fullmatch(pattern, value):
        raise Invalid(
            f"No click has the {name} {text[:80]!r}. Give one value, such as {example}. "
            f"For several, repeat the filter: {name}=…&{name}=…",
            field=name,
        )
    return value


def _text(name: str, text: str) -> str:
    if len(text) > MAX_FILTER_LENGTH:
        raise Invalid(f"`{name}` is longer than {MAX_FILTER_LENGTH} characters.", field=name)
    if re.search(r"[\ud800-\udfff]", text):
        raise Invalid(f"`{name}` is not valid UTF-8.", field=name)
    return text


def _number(name: str, text: str, most: int) -> int:
    if not re.fullmatch(r"[0-9]{1,19}", text) or not 1 <= int(text) <= most:
        raise Invalid(f"`{name}` must be a whole number from 1 to {most}.", field=name)
    return int(text)


def _truth(name: str, text: str) -> bool:
    if text.lower() not in ("true", "false", "1", "0"):
        raise Invalid(f"`{name}` must be true or false.", field=name)
    return text.lower() in ("true", "1")
