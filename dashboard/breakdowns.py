"""A report's dimensions as ranked bars, with the words that a reader knows them by."""

import calendar
from collections import Counter

from msgspec import Struct

from dashboard import wording
from schemas.dimensions import BOT_DIMENSIONS, FILTERS, Panel, crossed
from schemas.stats import Gains, LinkRow, Report, Row

MOST_COUNTRIES = 300  # More than there are, so that the map misses none.
MOST_BARS = 50
WEEK = "weekday:hour"

_MOST_ROWS, _MOST_COLUMNS = 25, 8

_WORDS = {
    ("referrer", ""): "Direct or unknown",
    ("variant", ""): "Main destination",
    ("tag", ""): "No tag",
    ("qr", "true"): "QR scan",
    ("qr", "false"): "Link click",
    ("channel", "ai"): "AI assistants",
    ("channel", "mail"): "Email",
    ("channel", "search"): "Organic search",
    ("channel", "paid_search"): "Paid search",
    ("channel", "sms"): "SMS",
    ("channel", "qr"): "QR code",
    ("device", "tv"): "TV",
    ("bot_kind", "ai"): "AI crawler",
    ("bot_kind", "preview"): "Link preview",
}


class Bar(Struct, frozen=True):
    value: str  # As the filter takes it.
    label: str
    detail: str
    clicks: int
    visitors: int | None
    width: float
    gains: Gains
    deleted: bool = False


class Ranking(Struct, frozen=True):
    bars: list[Bar]
    other: int
    total: int


def label(dimension: str, value: str) -> str:
    if words := _WORDS.get((dimension, value)):
        return words
    if dimension == "weekday":
        return calendar.day_abbr[int(value) - 1]
    if not value:
        return "Not set" if dimension.startswith("utm_") else "Unknown"
    return value.capitalize() if dimension in ("channel", "device", "bot_kind") else value


def _text(value: object) -> str:
    return "" if value is None else str(value).lower() if isinstance(value, bool) else str(value)


def _bar(dimension: str, row: Row, peak: int) -> Bar:
    value = _text(row.value)
    words = label(dimension, value), ""
    if isinstance(row, LinkRow):
        words = wording.short(row.short_url), row.title or ""
    width, deleted = round(100 * row.clicks / peak, 1), isinstance(row, LinkRow) and row.deleted
    return Bar(value, *words, row.clicks, row.visitors, width, row, deleted)


def rank(report: Report, dimension: str, of_bots: bool = False) -> Ranking:
    rows = report.by[dimension][: None if dimension == "country" else MOST_BARS]
    total = report.bots if of_bots or dimension in BOT_DIMENSIONS else report.clicks
    bars = [_bar(dimension, row, rows[0].clicks or 1) for row in rows]
    rest = report.other[dimension] + sum(row.clicks for row in report.by[dimension][len(rows) :])
    return Ranking(bars, rest, total)


def panel(title: Panel) -> list[str]:
    """The dimensions that a panel has a tab for, in order."""
    shown = (dimension for dimension in FILTERS.values() if dimension.panel == title)
    return [each.name for each in sorted(shown, key=lambda each: not each.shown_first)]


def week(report: Report) -> dict[str, list[int]]:
    """By weekday, the figure of each hour."""
    found = {tuple(r.value): r.clicks for r in report.by[WEEK] if isinstance(r.value, list)}
    return {
        label("weekday", str(day)): [found.get((day, hour), 0) for hour in range(24)]
        for day in range(1, 8)
    }


class Table(Struct, frozen=True):
    names: list[str]
    rows: list[str]
    columns: list[str]
    cells: dict[tuple[str, str], int]
    left_out: int


def cross(report: Report, pair: str) -> Table:
    """The most common values of the one, by those of the other."""
    names, cells = crossed(pair), Counter[tuple[str, str]]()
    sums = Counter[str](), Counter[str]()
    for row in report.by[pair]:
        assert isinstance(row.value, list)
        first, second = (
            wording.short(row.short_url)
            if name == "link" and isinstance(row, LinkRow)
            else label(name, _text(value))
            for name, value in zip(names, row.value, strict=True)
        )
        cells[first, second] += row.clicks
        sums[0][first] += row.clicks
        sums[1][second] += row.clicks
    rows = [value for value, _ in sums[0].most_common(_MOST_ROWS)]
    columns = [value for value, _ in sums[1].most_common(_MOST_COLUMNS)]
    shown = sum(cells[row, column] for row in rows for column in columns)
    return Table(names, rows, columns, cells, cells.total() + report.other[pair] - shown)
