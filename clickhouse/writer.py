"""Synced inserts that can be repeated."""

from collections.abc import Sequence
from datetime import UTC, datetime

import msgspec

from clickhouse import views
from clickhouse.connection import COLUMN_FORMAT, ClickHouse
from schemas.click import COLUMNS, Click, Columns
from schemas.link import Link

CLICK_COLUMNS = Click.__struct_fields__
_LINK_COLUMNS = (*(column.name for column in views.LINKS), "revision", "purged")

_ENCODER = msgspec.json.Encoder()

# What DateTime64 can hold.
_EARLIEST = datetime(1900, 1, 1, tzinfo=UTC)
_LATEST = datetime(2299, 12, 31, tzinfo=UTC)


async def write_columns(ch: ClickHouse, batches: Sequence[Columns]) -> None:
    """A click that is already stored keeps its first form, and an erased one stays erased."""

    def encode() -> bytes:
        whole: dict[str, list[object]] = {name: [] for name in COLUMNS}
        for batch in filled:
            for name, values in whole.items():
                values += batch[name]
        return _ENCODER.encode(whole)

    if filled := [batch for batch in batches if batch["position"]]:
        await ch.insert("write", "incoming_hits", COLUMNS, encode, COLUMN_FORMAT)


async def write_links(ch: ClickHouse, links: Sequence[Link]) -> None:
    """The highest revision of each link wins, in whatever order they arrive."""
    if links:
        await ch.insert(
            "write", "stored_links", _LINK_COLUMNS, lambda: _ENCODER.encode_lines(map(_row, links))
        )


async def links_revision(ch: ClickHouse) -> int:
    """The highest revision stored, or 0."""
    [[revision]] = await ch.rows("quick", "SELECT max(revision) FROM stored_links")
    return int(revision)


def _row(link: Link) -> list[object]:
    values = (getattr(link, column) for column in _LINK_COLUMNS)
    return [_time(value) if isinstance(value, datetime) else value for value in values]


def _time(moment: datetime) -> str:
    return min(max(moment, _EARLIEST), _LATEST).astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S.%f")
