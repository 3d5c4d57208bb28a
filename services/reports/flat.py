"""A report as one flat table, for a spreadsheet or a script."""

from collections.abc import Iterator

from schemas.stats import LinkRow, Report
from services.downloads import Download, Format, table

_COLUMNS = ("section", "value", "clicks", "visitors")


def _rows(report: Report) -> Iterator[tuple[object, ...]]:
    yield "total", "people", report.clicks, report.visitors
    yield "total", "bots", report.bots, None
    for bucket in report.series:
        yield "time", bucket.start, bucket.clicks, bucket.visitors
    for dimension, rows in report.by.items():
        for row in rows:
            yield (
                dimension,
                row.short_url if isinstance(row, LinkRow) else row.value,
                row.clicks,
                row.visitors,
            )
        if report.other[dimension]:
            yield dimension, "(other)", report.other[dimension], None
    for note in report.notes:
        yield "note", note, None, None


def report_file(report: Report, kind: Format) -> Download:
    return table("report", kind, _COLUMNS, list(_rows(report)))
