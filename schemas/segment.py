"""The segment: a run of hits or clicks under one id, the same on disk and in Kafka.

Its first line is a header in JSON. Hits follow as JSON Lines, where a last line with no newline
is torn. Clicks follow as one MessagePack map of named columns, or in version 1 as JSON Lines.
"""

from collections.abc import Sequence
from typing import Any, Literal

import msgspec
from msgspec import Struct, defstruct

from schemas.click import COLUMNS, FIRST_COLUMNS, TYPES, UNKNOWN, Click, Columns, Hit, columns_of
from schemas.problems import NewerFormat, Unreadable

VERSION = 1  # Of hits.
# Each new dimension raises it, so that an older agent waits and does not drop the column.
CLICKS_VERSION = 2 + len(COLUMNS) - len(FIRST_COLUMNS)

Kind = Literal["hits", "clicks"]


class Header(Struct, frozen=True):
    hopcount: Kind
    version: int
    id: int
    first: int = 0  # The position of the first record. A dead letter starts midway.


class DeadLetter(Struct, frozen=True):
    """What could not be processed. `payload` can be sent again as it is."""

    kind: Kind
    reason: str
    time: float
    payload: bytes


class _Versioned(Struct):
    hopcount: str
    version: int


_encoder = msgspec.json.Encoder()
encode_lines = _encoder.encode_lines
decode_hit = msgspec.json.Decoder(Hit).decode


def line(record: Header | Hit) -> bytes:
    return _encoder.encode(record) + b"\n"


def _header(first: bytes, kind: Kind) -> Header:
    known = VERSION if kind == "hits" else CLICKS_VERSION
    try:
        version = msgspec.json.decode(first, type=_Versioned).version
        if version > known:
            raise NewerFormat("A segment", version, known)
        header = msgspec.json.decode(first, type=Header)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"not a segment: {error}") from None
    if header.hopcount != kind or not (0 <= header.id < 2**64 and 0 <= header.first < 2**31):
        raise Unreadable(f"not a segment of {kind}")
    return header


def open_segment(data: bytes, kind: Kind) -> tuple[Header, bytes]:
    """The header and the whole lines after it."""
    first, _, body = data.partition(b"\n")
    return _header(first, kind), body[: body.rfind(b"\n") + 1]


_SENT = tuple(name for name in COLUMNS if name != "segment")  # That one is in the header.
_Body: Any = defstruct(
    "_Body",
    [(name, Sequence[TYPES[name]], ()) for name in _SENT],  # type: ignore[valid-type]
    forbid_unknown_fields=True,
    gc=False,
)
_decode_body = msgspec.msgpack.Decoder(_Body).decode
_decode_rows = msgspec.json.Decoder(Click).decode_lines


class Enriched(Struct, frozen=True):
    """A segment after enrichment: the positions of its clicks, and their other columns."""

    id: int
    positions: Sequence[int]
    columns: Columns = {}

    def with_ids(self) -> Columns:
        return {"segment": [self.id] * len(self.positions), **self._named()}

    def _named(self) -> Columns:
        return {"position": self.positions, **self.columns}

    def encode(self) -> bytes:
        header = Header("clicks", CLICKS_VERSION, self.id)
        return line(header) + msgspec.msgpack.encode(self._named())

    @classmethod
    def decode(cls, data: bytes) -> "Enriched":
        """With every column, also those that were added since it was written."""
        first, _, body = data.partition(b"\n")
        header = _header(first, "clicks")
        try:
            if header.version > 1:
                found = msgspec.structs.asdict(_decode_body(body))
            else:
                found = columns_of(_decode_rows(open_segment(data, "clicks")[1]))
        except (ValueError, RecursionError) as error:
            raise Unreadable(f"a click cannot be read: {error}") from None
        size = len(found["position"])
        found |= {name: [value] * size for name, value in UNKNOWN.items() if not found[name]}
        columns = {name: found[name] for name in _SENT}
        if any(len(values) != size for values in columns.values()):
            raise Unreadable("a click cannot be read: the columns differ in length")
        return cls(header.id, columns.pop("position"), columns)
