"""A report or a result of SQL as one flat table, for a spreadsheet or a script."""

import re
from collections.abc import AsyncIterator, Iterator
from datetime import timedelta
from urllib.parse import unquote

import msgspec

from schemas.dimensions import NOT, crossed
from schemas.stats import Bucket, LinkRow, Report, Row, SqlResult, StatsQuery, parse_zone
from services.downloads import Download, Format, table

_COLUMNS = ("section", "value", "clicks", "visitors")


def _asked(query: StatsQuery, address: str | None) -> list[tuple[str, object]]:
    zone = parse_zone(query.tz)
    bounds = (moment and moment.astimezone(zone).isoformat() for moment in (query.start, query.end))
    scope = (address, query.tag, query.domain, *bounds, query.tz, query.of_bots and "bots")
    names = ("short_url", "tag", "domain", "from", "to", "tz", "of")
    return [
        *(pair for pair in zip(names, scope, strict=True) if pair[1]),
        *query.filters,
        *((name + NOT, value) for name, value in query.excluded),
    ]


def file_name(kind: str, query: StatsQuery, address: str | None) -> str:
    """It tells one export from another."""
    last = query.end and query.end - timedelta(milliseconds=1)
    days = (f"{day.astimezone(parse_zone(query.tz)):%F}" for day in (query.start, last) if day)
    words = (
        *(kind, unquote(address or "").rpartition("/")[2], query.tag, query.domain, *days),
        *(f"{name} {value}" for name, value in query.filters),
        *(f"{name} not {value}" for name, value in query.excluded),
    )
    return "-".join(re.findall(r"\w+", " ".join(filter(None, words))))[:120]


def _shown(breakdown: str, row: Row) -> object:
    values = row.value if isinstance(row.value, list) else [row.value]
    named = [
        row.short_url if name == "link" and isinstance(row, LinkRow) else value
        for name, value in zip(crossed(breakdown), values, strict=True)
    ]
    return cell(named) if len(named) > 1 else named[0]


def cell(value: object) -> object:
    return msgspec.json.encode(value).decode() if isinstance(value, list | dict) else value


def result_file(result: SqlResult, kind: Format) -> Download:
    if kind == "csv":
        rows = [list(map(cell, row)) for row in result.rows]
        return table("query", kind, result.columns, rows)._replace(notes=result.notes)

    async def lines() -> AsyncIterator[bytes]:
        records = (dict(zip(result.columns, row, strict=True)) for row in result.rows)
        yield msgspec.json.Encoder().encode_lines(records)

    return Download("query", kind, lines(), result.notes)


def _rows(
    report: Report, zulu: str
) -> Iterator[tuple[str, object, Report | Bucket | Row | int | None]]:
    yield "total", "people", report
    yield "total", "bots", report.bots
    for bucket in report.series:
        yield "time", bucket.start.isoformat().replace("+00:00", zulu), bucket
    for dimension, rows in report.by.items():
        for row in rows:
            yield dimension, _shown(dimension, row), row
        if report.other[dimension]:
            yield dimension, "(other)", report.other[dimension]
    for note in report.notes:
        yield "note", note, None


def report_file(report: Report, kind: Format, query: StatsQuery, address: str | None) -> Download:
    """Conversions get columns only where there are some, and each currency has its own."""
    currencies = sorted(report.revenue)
    gained = ("conversions", "conversion_rate") if report.conversions or currencies else ()
    columns = (*_COLUMNS, *gained, *(f"revenue_{currency}" for currency in currencies))
    lines = []
    for section, value, figures in _rows(report, "+00:00" if kind == "csv" else "Z"):
        cells: list[object] = [figures]
        if isinstance(figures, Report | Bucket | Row):
            cells = [getattr(figures, name) for name in ("clicks", "visitors", *gained)]
            cells += [figures.revenue.get(currency, 0) for currency in currencies]
        lines.append([section, value, *cells, *[None] * (len(columns) - 2 - len(cells))])
    for name, value in _asked(query, address):
        lines.append(["query", f"{name}={value}", *[None] * (len(columns) - 2)])
    return table(file_name("report", query, address), kind, columns, lines)
