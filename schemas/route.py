"""What the redirector needs of a link: the record that a code leads to.

Routes are stored and cached by position, so new fields go last and have defaults.
"""

from msgspec import Struct, msgpack

from schemas.link import Card, Link, LinkStatus, Rule, status_at


class RouteOptions(Struct, frozen=True, array_like=True, omit_defaults=True):
    """Everything that sets a link apart from a plain 302. Times are seconds since the epoch."""

    gone: bool = False
    expires_at: float | None = None
    starts_at: float | None = None
    status: int = 302
    cache_seconds: int | None = None
    forward_query: bool = False
    fallback_url: str | None = None
    reveal_when_expired: bool = False
    capped: bool = False
    password_hash: str | None = None
    rules: tuple[Rule, ...] = ()
    tracked: bool = False

    def link_status(self, now: float) -> LinkStatus:
        if self.gone:
            return "deleted"  # Or blocked, which a visitor is not told.
        return status_at(now, self.starts_at, self.expires_at, used_up=False)


PLAIN = RouteOptions()


class Route(Struct, frozen=True, array_like=True, omit_defaults=True, gc=False):
    link_id: int
    url: str
    alias: bool = False
    options: RouteOptions | None = None
    edited: int = 0  # The revision of its last edit.
    card: Card | None = None  # Not an option, so that it keeps no person off the quickest way.

    def takes(self, method: str) -> bool:
        """Whether a request of this method is redirected, and so counted."""
        if method in ("GET", "HEAD"):
            return True
        options = self.options or PLAIN
        # 307 and 308 exist to pass a method on.
        return method == "POST" if options.password_hash else options.status in (307, 308)


def route_of(link: Link, edited: int = 0) -> Route:
    if link.deleted_at or link.blocked:
        return Route(link.id, "", link.custom, RouteOptions(gone=True), edited)
    options = RouteOptions(
        expires_at=link.expiration_date.timestamp() if link.expiration_date else None,
        starts_at=link.starts_at.timestamp() if link.starts_at else None,
        status=link.redirect_status,
        cache_seconds=link.cache_seconds,
        forward_query=link.forward_query,
        fallback_url=link.fallback_url,
        reveal_when_expired=link.reveal_when_expired,
        capped=link.max_clicks is not None,
        password_hash=link.password_hash,
        rules=link.rules,
        tracked=link.track_conversions,
    )
    unusual = None if options == PLAIN else options
    return Route(link.id, link.long_url, link.custom, unusual, edited, link.card)


encode_route = msgpack.Encoder().encode
decode_route = msgpack.Decoder(Route).decode


def revision_of(encoded: bytes) -> int:
    """Of the write that made this route."""
    route = decode_route(encoded)
    return route.edited or route.link_id
