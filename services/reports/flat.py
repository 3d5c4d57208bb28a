"""A report as one flat table, for a spreadsheet or a script."""

from collections.abc import Iterator

from schemas.stats import Bucket, LinkRow, Report, Row
from services.downloads import Download, Format, table

_COLUMNS = ("section", "value", "clicks", "visitors")


def _rows(report: Report) -> Iterator[tuple[str, object, Report | Bucket | Row | int | None]]:
    yield "total", "people", report
    yield "total", "bots", report.bots
    for bucket in report.series:
        yield "time", bucket.start, bucket
    for dimension, rows in report.by.items():
        for row in rows:
            yield dimension, row.short_url if isinstance(row, LinkRow) else row.value, row
        if report.other[dimension]:
            yield dimension, "(other)", report.other[dimension]
    for note in report.notes:
        yield "note", note, None


def report_file(report: Report, kind: Format) -> Download:
    """Conversions get columns only where there are some, and each currency has its own."""
    currencies = sorted(report.revenue)
    gained = ("conversions", "conversion_rate") if report.conversions or currencies else ()
    columns = (*_COLUMNS, *gained, *(f"revenue_{currency}" for currency in currencies))
    lines = []
    for section, value, figures in _rows(report):
        cells: list[object] = [figures]
        if isinstance(figures, Report | Bucket | Row):
            cells = [getattr(figures, name) for name in ("clicks", "visitors", *gained)]
            cells += [figures.revenue.get(currency, 0) for currency in currencies]
        lines.append([section, value, *cells, *[None] * (len(columns) - 2 - len(cells))])
    return table("report", kind, columns, lines)
