"""Any number of hits as pages of a file. ClickHouse writes them, far faster than Python can."""

import re
from collections.abc import AsyncIterator, Mapping
from functools import cache

from msgspec import Struct

from clickhouse.connection import ClickHouse, Parameters
from clickhouse.records import CELLS, VALUES, chosen_hits, records_sql
from clickhouse.scan import after, key_values, months
from schemas.stats import StatsQuery

PAGE_ROWS = 60_000  # A query costs as much as some 8,000 rows.

# All text came in as UTF-8, so it needs no check on the way out.
_FORMATTING = """
    output_format_parallel_formatting = 0, output_format_json_validate_utf8 = 0,
    output_format_json_escape_forward_slashes = 0, output_format_csv_crlf_end_of_line = 1
"""


class Page(Struct, frozen=True):
    ch: ClickHouse
    hits: str  # A condition.
    parameters: Parameters

    async def json_lines(self) -> bytes:
        return await self._read(VALUES, {}, "JSONEachRow")

    async def csv(self, formula: re.Pattern[str]) -> bytes:
        """Text whose start matches `formula` gets an apostrophe in front."""
        return await self._read(CELLS, {"formula": _for_engine(formula)}, "CSV")

    async def _read(self, fields: Mapping[str, str], more: Parameters, format: str) -> bytes:
        links = f"id IN (SELECT link_id FROM stored_hits WHERE {self.hits})"
        sql = f"{records_sql(fields, self.hits, links)}, {_FORMATTING}"
        return await self.ch.read("bulk", sql, {**self.parameters, **more}, format)


async def pages(ch: ClickHouse, query: StatsQuery, bots: bool) -> AsyncIterator[Page]:
    """Each hit once, month by month (UTC), and within a month by link and then time."""
    chosen = chosen_hits(query, bots)
    # One link's hits are in that order as they are.
    for month in [0] if query.link_id else await months(ch, "bulk", chosen):
        rest = whole = f"toYYYYMM(time) {'=' if month else '>'} {{month:UInt32}} AND {chosen.sql}"
        bounds = {**chosen.parameters, "month": month, "skipped": PAGE_ROWS - 1}
        # Finding the end of a page by its keys alone spares reading rows of the next one.
        while ends := await ch.rows("bulk", _last_key(rest), bounds):
            yield Page(ch, f"{rest} AND NOT {after('last')}", bounds | key_values("last", ends[0]))
            rest, bounds = f"{whole} AND {after('done')}", bounds | key_values("done", ends[0])
        yield Page(ch, rest, bounds)


def _last_key(condition: str) -> str:
    return f"""
        SELECT link_id, toUnixTimestamp64Milli(time), segment, position FROM stored_hits
        WHERE {condition} ORDER BY link_id, time, segment, position
        LIMIT 1 OFFSET {{skipped:UInt32}}
    """


@cache
def _for_engine(pattern: re.Pattern[str]) -> str:
    """Its patterns know only the spaces of ASCII."""
    spaces = "".join(f"\\x{{{code:x}}}" for code in range(0x10000) if chr(code).isspace())
    return "^(?:" + pattern.pattern.replace(r"\s", f"[{spaces}]") + ")"
