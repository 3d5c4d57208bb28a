"""What a redirect worker asks of the link database, or an edge of its origin, and is told."""

from collections.abc import Iterable
from typing import Annotated, Literal

from msgspec import Meta, Struct

from schemas.click import LinkId
from schemas.decoding import whole
from schemas.domain import Domain

MAX_KEYS = 500  # In one look-up.
MAX_CLAIMS = 1000  # In one batch.

Token = Annotated[str, Meta(pattern=whole("[0-9a-f]{1,64}"))]
Verdict = Literal["admitted", "repeated", "used_up"]
Span = tuple[int, int]  # The revisions between these two.


def is_within(revision: int, spans: Iterable[Span]) -> bool:
    return any(after < revision < before for after, before in spans)


class RouteBatch(Struct, frozen=True):
    """Encoded routes by key (`domain/code`), which reflect every edit up to `revision`."""

    revision: int
    routes: dict[str, bytes]


class Standing(Struct, frozen=True):
    """All that a worker needs besides routes."""

    revision: int  # Of the last edit.
    domains: list[Domain]
    key: bytes  # The install's, for splits, cache tags and each hop_id.


class News(Struct, frozen=True):
    """What has happened since the edit that a worker saw last."""

    standing: Standing
    # The new routes by key, with None for a released code. None if the log cannot list them.
    routes: dict[str, bytes | None] | None
    lost: list[Span] = []  # A failover or a restore may have undone these.


class Claim(Struct, frozen=True):
    """A visitor's call on a click of a capped link."""

    link_id: LinkId
    token: Token | None
