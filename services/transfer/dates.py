"""Dates as exports and spreadsheets write them. An ambiguous one is never guessed."""

import re
from contextlib import suppress
from datetime import UTC, datetime, timedelta
from functools import lru_cache
from typing import Literal
from zoneinfo import ZoneInfo

from schemas.problems import Invalid, UsageHint
from services.transfer.cells import quoted

DateOrder = Literal["dmy", "mdy"]

_MONTH_NAMES = """
    january february march april may june july august september october november december
"""
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, 9)
}
_YEAR_LAST = re.compile(r"(\d\d?)([/.-]) ?(\d\d?)\2 ?(\d{4}|\d\d)(?!\d)")
_UNAMBIGUOUS = [
    re.compile(pattern, re.IGNORECASE)
    for pattern in (
        r"(?P<y>\d{4})[/.-](?P<m>\d\d?)[/.-](?P<d>\d\d?)",
        r"(?:[a-z]{3,9},? )?(?P<d>\d\d?)[ /-](?P<m>[a-z]{3,9})\.?[ /,-]+(?P<y>\d{4})",
        r"(?:[a-z]{3,9},? )?(?P<m>[a-z]{3,9})\.? (?P<d>\d\d?),? (?P<y>\d{4})",
    )
]
_CLOCK = re.compile(
    r"(?:[T:, ]+(\d\d?)(:\d\d(?::\d\d(?:[.,]\d+)?)?) ?([ap]m)?"
    r" ?(z|utc|gmt)? ?([+-]\d\d(?::?\d\d)?)?(?: utc| \([\w ]+\))?)?",
    re.IGNORECASE,
)
_EPOCH = re.compile(r"\d{9,10}(\.\d{1,9})?|\d{13}")
_SERIAL = re.compile(r"\d{5}([.,]\d+)?")
_DAY_ZERO = datetime.fromisoformat("1899-12-30")  # Of a spreadsheet's day numbers.
_LONGEST = 80


def _tidy(value: object) -> str:
    return " ".join(str(value)[:_LONGEST].split())


def plain_moment(value: object) -> datetime | None:
    """Of ISO 8601 with an offset, as most are. The rest are for `Dates`, which is far slower."""
    if not isinstance(value, str) or value[4:5] != "-":
        return None
    try:
        moment = datetime.fromisoformat(value)
    except ValueError:
        return None
    return moment if moment.tzinfo else None


@lru_cache(maxsize=64)
def iso_day(logged: str) -> str:
    """02/Mar/2024 as 2024-03-02. With a month that is none, the result is no date either."""
    day, month, year = logged.split("/")
    return f"{year}-{_MONTHS.get(month.lower(), 0):02}-{day}"


class Dates:
    """Reads one file's dates. `survey` each of them and `settle` before the first `read`.

    With no zone, a time needs an offset of its own.
    """

    def __init__(self, zone: ZoneInfo | None, order: DateOrder | None) -> None:
        self._zone, self._order = zone, order
        self._proven: set[DateOrder] = set()
        self._doubt: tuple[int, str] | None = None
        self._is_local = False
        self.notes: list[str] = []

    @property
    def reading(self) -> str | None:
        """The zone and order, if any date that was surveyed depends on them."""
        order = f" ({self._order})" if self._doubt else ""
        return f"{self._zone}{order}" if self._is_local else None

    def survey(self, value: object, line: int) -> None:
        if self._zone and not self._is_local and not plain_moment(value):
            with suppress(ValueError, OverflowError):
                self._is_local = not self._parse(_tidy(value)).tzinfo
        if not isinstance(value, str) or not (found := _YEAR_LAST.match(value.lstrip())):
            return
        first, second = int(found[1]), int(found[3])
        if first <= 12 < second:
            self._proven.add("mdy")
        elif second <= 12 < first and len(found[4]) == 4:  # 24/03/01 may start with its year.
            self._proven.add("dmy")
        elif first != second and second <= 12 and found[2] != ".":  # Dots put the day first.
            self._doubt = self._doubt or (line, value.strip())

    def settle(self) -> None:
        if not self._order and len(self._proven) == 1:
            [self._order] = self._proven
        if self._doubt and not self._order:
            line, value = self._doubt
            raise Invalid(
                f"The date {quoted(value)} on line {line} is ambiguous. Say whether the day or "
                "the month comes first",
                UsageHint(", with --date-order (date_order) dmy or mdy"),
                ".",
                field="date_order",
                code="ambiguous_date",
                details={"line": line},
            )

    def read(self, value: object, field: str) -> datetime:
        """The instant, in UTC."""
        written = _tidy(value)
        try:
            moment = self._parse(written)
            return (moment if moment.tzinfo else self._place(moment, field)).astimezone(UTC)
        except (ValueError, OverflowError):
            raise Invalid(
                f"{field} {quoted(value)} is not a date such as 2024-03-01T09:30:00Z."
            ) from None

    def _place(self, moment: datetime, field: str) -> datetime:
        if not self._zone:
            raise Invalid(f"{field} has no offset. End it with Z or one like +02:00, or set tz.")
        if self._zone.key == "UTC":  # Its clocks never change.
            return moment.replace(tzinfo=UTC)
        local = moment.replace(tzinfo=self._zone)
        if not self.notes and local.utcoffset() != local.replace(fold=1).utcoffset():
            self.notes.append(
                f"The clocks of {self._zone} changed around {moment}, which makes it ambiguous. "
                "Such times were read with the offset from before the change."
            )
        return local

    def _parse(self, written: str) -> datetime:
        if _SERIAL.fullmatch(written):
            return _DAY_ZERO + timedelta(seconds=round(float(written.replace(",", ".")) * 86_400))
        if _EPOCH.fullmatch(written):
            number = float(written)
            return datetime.fromtimestamp(number / 1000 if number >= 1e10 else number, UTC)
        with suppress(ValueError):
            return datetime.fromisoformat(written)
        year, month, day, end = self._day(written)
        if not (clock := _CLOCK.fullmatch(written, end)):
            raise ValueError
        hour, rest, half, utc, offset = clock.groups("")
        hours = int(hour or 0)
        if half and hours <= 12:
            hours = hours % 12 + (12 if half.lower() == "pm" else 0)
        zone = offset or ("Z" if utc else "")
        return datetime.fromisoformat(f"{year:04}-{month:02}-{day:02}T{hours:02}{rest}{zone}")

    def _day(self, written: str) -> tuple[int, int, int, int]:
        """The year, month and day, and where they end."""
        if found := _YEAR_LAST.match(written):
            day, month, year = int(found[1]), int(found[3]), int(found[4])
            if self._order == "mdy" or (not self._order and month > 12):
                day, month = month, day
            return year if len(found[4]) == 4 else 2000 + year, month, day, found.end()
        for pattern in _UNAMBIGUOUS:
            if found := pattern.match(written):
                month = _MONTHS.get(found["m"].lower()) or int(found["m"])
                return int(found["y"]), month, int(found["d"]), found.end()
        raise ValueError
