"""Stops an import of links without codes if a column that it would not read seems to matter."""

import re
from collections.abc import Sequence

from schemas.problems import Invalid, UsageHint
from services.transfer.cells import quoted
from services.transfer.disk_map import DiskMap
from services.transfer.records import Record

_SAMPLE = 200
_CODE = re.compile(r"(?:https?://[^/\s]+)?/?(?=[^/]*[^\W\d_])[\w~-]{1,64}(?:/[\w~-]{1,64})*/?")
_NO_CODES = re.compile(r"name|note|comment|descr|mail|owner|user|author|status|type|categ", re.I)


def _advice(field: str, column: str) -> UsageHint:
    return UsageHint(f", as in --column {f'{field}={column}'!r} (columns)")


class UnreadColumns:
    """Takes the rows that have no code. A field that the user has mapped is not asked about."""

    def __init__(self, mapped: Sequence[str], seen: DiskMap[int, int]) -> None:
        self._mapped, self._seen = mapped, seen
        self._sample: list[Record] = []

    def take(self, records: Sequence[Record]) -> None:
        self._sample += records[: _SAMPLE - len(self._sample)]
        if "external_id" in self._mapped:
            return
        keys = [hash(repr(record.values)) for record in records]
        seen = self._seen.read(keys)
        for key, record in zip(keys, records, strict=True):
            if seen.setdefault(key, rest := hash(repr(record.rest))) != rest:
                self._refuse_twins(record)
        self._seen.write(seen)

    def _refuse_twins(self, record: Record) -> None:
        self.settle()
        column = max(record.rest, key=lambda name: len(set(self._cells(name))), default="")
        raise Invalid(
            f"Line {record.line} differs from an earlier one only in a column that is not read, "
            f"so both would get one link. For a link each, read {quoted(column)} as external_id",
            _advice("external_id", column),
            ". For one link, write external_id= with no column.",
            field="columns",
            code="unread_column",
            details={"field": "external_id", "column": column},
        )

    def _cells(self, column: str) -> list[str]:
        return [str(record.rest.get(column) or "").strip() for record in self._sample]

    def settle(self) -> None:
        if not self._sample or {"code", "short_url"} & {*self._mapped}:
            return
        for column in self._sample[0].rest:
            cells = [cell for cell in self._cells(column) if cell]
            is_distinct = len(set(cells)) == len(cells) > len(self._sample) / 2
            if is_distinct and all(map(_CODE.fullmatch, cells)) and not _NO_CODES.search(column):
                field = "short_url" if "://" in cells[0] else "code"
                raise Invalid(
                    f"The column {quoted(column)} is not read, but looks like the links' codes, "
                    f"and new ones would break every printed link. Read it as {field}",
                    _advice(field, column),
                    ". For new codes, write code= with no column.",
                    field="columns",
                    code="unread_column",
                    details={"field": field, "column": column},
                )
