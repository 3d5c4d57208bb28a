"""A report's dimensions as ranked bars, with the words that a reader knows them by."""

from msgspec import Struct

from dashboard import wording
from schemas.dimensions import BOT_DIMENSIONS, DIMENSIONS, Panel
from schemas.stats import Gains, LinkRow, Report, Row

MOST_COUNTRIES = 300  # More than there are, so that the map misses none.
MOST_BARS = 50

_WORDS = {
    ("referrer", ""): "Direct or unknown",
    ("variant", ""): "Main destination",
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


class Ranking(Struct, frozen=True):
    bars: list[Bar]
    other: int
    total: int


def label(dimension: str, value: str) -> str:
    if words := _WORDS.get((dimension, value)):
        return words
    if not value:
        return "Not set" if dimension.startswith("utm_") else "Unknown"
    return value.capitalize() if dimension in ("channel", "device", "bot_kind") else value


def _bar(dimension: str, row: Row, peak: int) -> Bar:
    value = str(row.value).lower() if isinstance(row.value, bool) else str(row.value or "")
    words = label(dimension, value), ""
    if isinstance(row, LinkRow):
        words = wording.short(row.short_url), row.title or ""
    return Bar(value, *words, row.clicks, row.visitors, round(100 * row.clicks / peak, 1), row)


def rank(report: Report, dimension: str) -> Ranking:
    rows = report.by[dimension][: None if dimension == "country" else MOST_BARS]
    total = report.bots if dimension in BOT_DIMENSIONS else report.clicks
    bars = [_bar(dimension, row, rows[0].clicks or 1) for row in rows]
    return Ranking(bars, total - sum(bar.clicks for bar in bars), total)


def panel(title: Panel) -> list[str]:
    """The dimensions that a panel has a tab for, in order."""
    shown = (dimension for dimension in DIMENSIONS.values() if dimension.panel == title)
    return [each.name for each in sorted(shown, key=lambda each: not each.shown_first)]
