"""The segment: a run of hits or clicks under one id, the same on disk and in Kafka.

Its first line is a header in JSON. Hits follow as JSON Lines, where a last line with no newline
is torn. Clicks follow as one MessagePack map of named columns, or in version 1 as JSON Lines.
"""

from collections.abc import Callable, Sequence
from functools import cache
from typing import Any, Literal

import msgspec
from msgspec import Struct, defstruct

from schemas.click import COLUMNS, FIRST_COLUMNS, TYPES, UNKNOWN, Click, Columns, Hit, columns_of
from schemas.problems import NewerFormat, Unreadable

VERSION = 2  # Of hits.
# Each new column raises it, so that an older agent waits and does not drop the column.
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
_decode_rows = msgspec.json.Decoder(Click).decode_lines


@cache
def _body_decoder(wanted: tuple[str, ...]) -> Callable[[bytes], Any]:
    """It passes over the other columns without making their values."""
    kinds = {name: list[TYPES[name]] for name in wanted}  # type: ignore[valid-type]
    fields = [(name, kinds.get(name, msgspec.Raw), ()) for name in _SENT]
    body = defstruct("Body", fields, forbid_unknown_fields=True, gc=False)
    return msgspec.msgpack.Decoder(body).decode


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
    def decode(cls, data: bytes, names: tuple[str, ...] = _SENT) -> "Enriched":
        """With each named column, even one that was added since the record was written."""
        first, _, body = data.partition(b"\n")
        header, wanted = _header(first, "clicks"), ("position", *names)
        try:
            if header.version > 1:
                found = msgspec.structs.asdict(_body_decoder(wanted)(body))
            else:
                found = columns_of(_decode_rows(open_segment(data, "clicks")[1]))
        except (ValueError, RecursionError) as error:
            raise Unreadable(f"a click cannot be read: {error}") from None
        size = len(found["position"])
        columns = {
            name: [UNKNOWN[name]] * size if name in UNKNOWN and not found[name] else found[name]
            for name in wanted
        }
        if any(len(values) != size for values in columns.values()):
            raise Unreadable("a click cannot be read: the columns differ in length")
        return cls(header.id, columns.pop("position"), columns)
