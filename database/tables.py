"""The link database's tables as they are today. `migrations/` creates them."""

from datetime import UTC, datetime
from typing import Any, Literal, get_args, get_origin

from msgspec.structs import FieldInfo, fields
from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    DateTime,
    Dialect,
    Float,
    Integer,
    LargeBinary,
    MetaData,
    Table,
    Text,
    TypeDecorator,
)

from schemas.decoding import bare_type
from schemas.link import Card, Link

VERSION = "0002"


class Instant(TypeDecorator[datetime]):
    """SQLite drops a datetime's zone, so everything is stored as UTC."""

    impl = DateTime(timezone=True)
    cache_ok = True

    def process_bind_param(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.astimezone(UTC)

    def process_result_value(self, value: datetime | None, dialect: Dialect) -> datetime | None:
        return value and value.replace(tzinfo=value.tzinfo or UTC)


metadata = MetaData()

# One row. Every write locks it first, so revisions are committed in order.
install = Table(
    "install",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("revision", BigInteger),
    Column("edited", BigInteger),  # The change log lists every edit after this revision,
    Column("trimmed", BigInteger),  # and every change of any kind after this one.
    Column("server", Text),  # Which one took the last write.
    Column("next_number", BigInteger),  # Where the next leased range starts.
    Column("code_key", LargeBinary),
    Column("secret", LargeBinary),
    Column("untrusted_proxy_at", Instant),
)

_COLUMN_TYPES: dict[object, Any] = {
    bool: Boolean,
    int: BigInteger,
    str: Text,
    datetime: Instant,
    tuple: JSON,
    Card: JSON,
}


def _column(field: FieldInfo) -> Column[Any]:
    kind = bare_type(field.type)
    kind = type(get_args(kind)[0]) if get_origin(kind) is Literal else get_origin(kind) or kind
    return Column(field.name, _COLUMN_TYPES[kind], primary_key=field.name == "id")


links = Table(
    "links",
    metadata,
    *map(_column, fields(Link)),
    Column("reuse_key", BigInteger),
    Column("search", Text),
)

# All that a redirect reads, in one row that needs no join.
routes = Table(
    "routes",
    metadata,
    Column("domain", Text, primary_key=True),
    Column("code", Text, primary_key=True),
    Column("link_id", BigInteger),
    Column("route", LargeBinary),
    Column("lower_code", Text),  # Only of an alias that has capitals.
)

changes = Table(
    "changes",
    metadata,
    Column("revision", BigInteger, primary_key=True),
    Column("time", Instant),
    Column("actor", Text),
    Column("action", Text),
    Column("link_id", BigInteger),
    Column("routes", LargeBinary),  # Only where caches must take note.
    Column("cached", Boolean),  # Whether a CDN may hold an answer that this outdates.
)

# The cursors of those who must read every change. One process at a time has a follower's turn.
followers = Table(
    "followers",
    metadata,
    Column("name", Text, primary_key=True),
    Column("revision", BigInteger),
    Column("taken_until", Instant),
)

eras = Table(
    "eras",
    metadata,
    Column("revision", BigInteger, primary_key=True),
    Column("after", BigInteger),  # The last revision that is left of the era before.
)

# What each edge last said of itself.
edges = Table(
    "edges",
    metadata,
    Column("id", Text, primary_key=True),
    Column("key", Text),
    Column("host", Text),
    Column("seen_at", Instant),
    Column("lag_seconds", Float),
    Column("backlog_bytes", BigInteger),
    Column("backlog_seconds", Float),
)

# Clicks that capped links have just spent, so that each can be given back or recognised.
admissions = Table(
    "admissions",
    metadata,
    Column("token", Text, primary_key=True),
    Column("link_id", BigInteger, primary_key=True),
    Column("batch", Text),
    Column("clicks", Integer),
    Column("created_at", Instant),
)

# Hits that were answered, but that the spool could not keep.
lost_clicks = Table(
    "lost_clicks",
    metadata,
    Column("id", BigInteger, primary_key=True),
    Column("link_id", BigInteger),  # 0 if they were on too many links to tell apart.
    Column("first_at", Instant),
    Column("last_at", Instant),
    Column("hits", BigInteger),
)

link_tags = Table(
    "link_tags",
    metadata,
    Column("tag", Text, primary_key=True),
    Column("link_id", BigInteger, primary_key=True),
    Column("workspace", Text, primary_key=True),
)

# Where a link has led or may lead, besides its present `long_url`.
destinations = Table(
    "destinations",
    metadata,
    Column("revision", BigInteger, primary_key=True),
    Column("link_id", BigInteger),
    Column("urls", JSON),
)

# So that a retried request returns the first one's link.
idempotency_keys = Table(
    "receipts",
    metadata,
    Column("token", Text, primary_key=True),
    Column("fingerprint", Text),
    Column("link_id", BigInteger),
    Column("created_at", Instant),
)

domains = Table(
    "domains",
    metadata,
    Column("name", Text, primary_key=True),
    Column("root_url", Text),
    Column("not_found_url", Text),
    Column("apple_app_site_association", JSON),
    Column("asset_links", JSON),
    Column("workspace", Text),
)

workspaces = Table(
    "workspaces",
    metadata,
    Column("slug", Text, primary_key=True),
    Column("name", Text),
    Column("created_at", Instant),
    Column("deleted_at", Instant),  # The row stays, as purged links and their clicks name it.
    Column("moved", BigInteger),  # The revision at which a link last came or left.
    Column("check_destinations", Boolean),
    Column("round_began", Instant),  # Of those checks,
    Column("checked_through", BigInteger),  # which go by id. NULL once the round is over.
)

keys = Table(
    "keys",
    metadata,
    Column("workspace", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("digest", Text),
    Column("role", Text),
    Column("create_rate", Text),
    Column("created_at", Instant),
    Column("expires_at", Instant),
    Column("revoked_at", Instant),
)

people = Table(
    "people",
    metadata,
    Column("email", Text, primary_key=True),
    Column("name", Text),
    Column("password_hash", Text),
    Column("subject", Text),
    Column("created_at", Instant),
)

members = Table(
    "members",
    metadata,
    Column("email", Text, primary_key=True),
    Column("workspace", Text, primary_key=True),
    Column("role", Text),  # NULL once removed, so that a claim does not let them back in.
    Column("from_claim", Boolean),
)

# One-time links.
tickets = Table(
    "tickets",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("kind", Text),
    Column("email", Text),
    Column("workspace", Text),
    Column("role", Text),
    Column("key_digest", Text),
    Column("created_by", Text),
    Column("expires_at", Instant),
)

# Each is a key's or a person's.
sessions = Table(
    "sessions",
    metadata,
    Column("digest", Text, primary_key=True),
    Column("key_digest", Text),
    Column("email", Text),
    Column("device", Text),
    Column("created_at", Instant),
    Column("ends_at", Instant),
)

audit = Table(
    "audit",
    metadata,
    Column("workspace", Text, primary_key=True),
    Column("revision", BigInteger, primary_key=True),
    Column("time", Instant),
    Column("actor", Text),
    Column("action", Text),
    Column("subject", Text),
    Column("link_id", BigInteger),
    Column("changes", JSON),
)

saved_queries = Table(
    "saved_queries",
    metadata,
    Column("workspace", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    Column("query", Text),
    Column("saved_by", Text),
    Column("saved_at", Instant),
)

utm_presets = Table(
    "utm_presets",
    metadata,
    Column("workspace", Text, primary_key=True),
    Column("name", Text, primary_key=True),
    *(Column(f"utm_{n}", Text) for n in ("source", "medium", "campaign", "term", "content")),
    Column("saved_by", Text),
    Column("saved_at", Instant),
)

images = Table(
    "images",
    metadata,
    Column("id", Text, primary_key=True),
    Column("workspace", Text),
    Column("media_type", Text),
    Column("data", LargeBinary),
)

imports = Table(
    "imports",
    metadata,
    Column("id", BigInteger, primary_key=True),
    Column("workspace", Text),
    Column("seen_at", Instant),  # When it last showed that it runs.
    Column("job", JSON),
)

readings = Table(
    "readings",
    metadata,
    Column("workspace", Text, primary_key=True),
    Column("digest", Text, primary_key=True),  # Of an imported file of clicks.
    Column("how", Text),  # The zone in which its times were read.
    Column("time", Instant),
)

shares = Table(
    "shares",
    metadata,
    Column("id", BigInteger, primary_key=True),
    Column("token", Text),
    Column("workspace", Text),
    Column("link_id", BigInteger),
    Column("tag", Text),
    Column("password_hash", Text),
    Column("revenue", Boolean),
    Column("expires_at", Instant),
    Column("created_at", Instant),
    Column("created_by", Text),
)

conversions = Table(
    "conversions",
    metadata,
    Column("revision", BigInteger, primary_key=True),
    Column("origin", Text),
    Column("id", Text),
    Column("event", Text),
    Column("customer_id", Text),
    Column("amount", BigInteger),
    Column("currency", Text),
    Column("time", Instant),
    Column("link_id", BigInteger),
    Column("click_time", BigInteger),
    Column("token", BigInteger),
)

webhooks = Table(
    "webhooks",
    metadata,
    Column("id", BigInteger, primary_key=True),
    Column("url", Text),
    Column("events", JSON),
    Column("tag", Text),
    Column("link_id", BigInteger),
    Column("format", Text),
    Column("batch_size", Integer),
    Column("created_at", Instant),
    Column("paused", Text),
    Column("workspace", Text),
    Column("secret", Text),
    Column("old_secret", Text),
    Column("rotated_at", Instant),
)

# How far a webhook has come in each stream of events. One process at a time holds each.
webhook_cursors = Table(
    "webhook_cursors",
    metadata,
    Column("webhook_id", BigInteger, primary_key=True),
    Column("stream", Text, primary_key=True),
    Column("cursor", Text),
    Column("pending", Text),  # Where the batch ends that may have been sent, so that it stays one.
    Column("failing_since", Instant),
    Column("holder", Text),
    Column("held_until", Instant),
)

deliveries = Table(
    "deliveries",
    metadata,
    Column("webhook_id", BigInteger, primary_key=True),
    Column("id", BigInteger, primary_key=True),
    Column("time", Instant),
    Column("message_id", Text),
    Column("type", Text),
    Column("events", Integer),
    Column("status", Integer),
    Column("error", Text),
    Column("milliseconds", Integer),
    # Where its events lie. They are read again for a replay, so no copy outlasts an erasure.
    Column("stream", Text),
    Column("after", Text),
    Column("through", Text),
)

# The links whose destination failed its last check.
failed_checks = Table(
    "failed_checks",
    metadata,
    Column("link_id", BigInteger, primary_key=True),
    Column("url", Text),
    Column("failures", Integer),
    Column("checked_at", Instant),
)

salts = Table(
    "salts",
    metadata,
    Column("day", Integer, primary_key=True),
    Column("salt", LargeBinary),
    Column("destroy_at", Instant),
)

abuse_reports = Table(
    "abuse_reports",
    metadata,
    Column("id", BigInteger, primary_key=True),
    Column("link_id", BigInteger),
    Column("reason", Text),
    Column("details", Text),
    Column("created_at", Instant),
    Column("status", Text),
)
