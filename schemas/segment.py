"""The segment: a run of hits or clicks under one id, the same on disk and in Kafka.

It is JSON Lines: a header, then one record a line. A last line with no newline is torn.
"""

from collections.abc import Sequence
from typing import Literal

import msgspec
from msgspec import Struct

from schemas.click import Click, Hit
from schemas.problems import NewerFormat, Unreadable

VERSION = 1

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
_clicks = msgspec.json.Decoder(Click)
encode_lines = _encoder.encode_lines
decode_hit = msgspec.json.Decoder(Hit).decode


def line(record: Header | Hit) -> bytes:
    return _encoder.encode(record) + b"\n"


def open_segment(data: bytes, kind: Kind) -> tuple[Header, bytes]:
    """The header and the whole lines after it."""
    first, _, body = data.partition(b"\n")
    try:
        version = msgspec.json.decode(first, type=_Versioned).version
        if version > VERSION:
            raise NewerFormat("A segment", version, VERSION)
        header = msgspec.json.decode(first, type=Header)
    except (ValueError, RecursionError) as error:
        raise Unreadable(f"not a segment: {error}") from None
    if header.hopcount != kind or not (0 <= header.id < 2**64 and 0 <= header.first < 2**31):
        raise Unreadable(f"not a segment of {kind}")
    return header, body[: body.rfind(b"\n") + 1]


class Enriched(Struct, frozen=True):
    """A segment after enrichment."""

    id: int
    clicks: Sequence[Click]

    def encode(self) -> bytes:
        header = Header("clicks", VERSION, self.id)
        return line(header) + _encoder.encode_lines(self.clicks)

    @classmethod
    def decode(cls, data: bytes) -> "Enriched":
        header, body = open_segment(data, "clicks")
        try:
            return cls(header.id, _clicks.decode_lines(body))
        except (ValueError, RecursionError) as error:
            raise Unreadable(f"a click cannot be read: {error}") from None
