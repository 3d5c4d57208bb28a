"""The change log, edges, lost clicks, a smaller search, teams, conversions and webhooks."""

from datetime import UTC, datetime
from typing import Any
from urllib.parse import unquote

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_TIME = sa.DateTime(timezone=True)
_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _table(
    name: str, key: dict[str, Any], required: dict[str, Any], optional: dict[str, Any]
) -> sa.Table:
    return op.create_table(
        name,
        *(sa.Column(n, kind, primary_key=True, autoincrement=False) for n, kind in key.items()),
        *(sa.Column(n, kind, nullable=False) for n, kind in required.items()),
        *(sa.Column(n, kind) for n, kind in optional.items()),
        sqlite_with_rowid=list(key.values()) == [_ID],
    )


def _texts(names: str) -> dict[str, Any]:
    return dict.fromkeys(names.split(), sa.Text)


def _run(*statements: str) -> None:
    for statement in statements:
        op.execute(statement)


def upgrade() -> None:
    if op.get_bind().dialect.name == "postgresql":
        # Writers take it first. One that held it and waited for `links` would deadlock with us.
        op.execute("LOCK TABLE install IN EXCLUSIVE MODE")
    _decode_destinations()
    _index_links()  # Early, as it takes longest, and of all redirects holds up only capped ones.
    _add_workspaces()
    _add_people()
    _add_audit()
    _add_conversions()
    _add_webhooks()
    _add_campaigns()
    _add_change_log()
    _table(
        "edges",
        _texts("id"),
        _texts("key host")
        | {"seen_at": _TIME, "backlog_bytes": sa.BigInteger, "backlog_seconds": sa.Float},
        {"lag_seconds": sa.Float},
    )
    _table(
        "admissions",
        {"token": sa.Text, "link_id": sa.BigInteger},
        {"batch": sa.Text, "clicks": sa.Integer, "created_at": _TIME},
        {},
    )
    _table(
        "lost_clicks",
        {"id": _ID},
        {"link_id": sa.BigInteger, "first_at": _TIME, "last_at": _TIME, "hits": sa.BigInteger},
        {},
    )
    op.execute("CREATE INDEX lost_clicks_by_link ON lost_clicks (link_id)")
    op.add_column("routes", sa.Column("lower_code", sa.Text))
    _fill_lower_codes()
    op.execute(
        "CREATE INDEX routes_by_lower_code ON routes (lower_code) WHERE lower_code IS NOT NULL"
    )


def _searched(row: str = "", collation: str = "") -> str:
    return (
        f"(lower(({row}code || ' ' || coalesce({row}title, '') || ' ' || "
        f"coalesce({row}external_id, '') || ' ' || {row}long_url){collation}) "
        f"|| ' ' || {row}search)"
    )


def _index_links() -> None:
    """Stored rows keep their longer `search`, which finds nothing more, until they are edited."""
    add = f"INSERT INTO links_search (rowid, words) VALUES (new.id, {_searched('new.')});"
    postgres_text = _searched(collation=' COLLATE "C"')
    by_engine = {
        "postgresql": [
            "DROP INDEX links_search",
            f"CREATE INDEX links_search ON links USING gin ({postgres_text} gin_trgm_ops)",
        ],
        "sqlite": [
            "DROP TRIGGER links_search_insert",
            "DROP TRIGGER links_search_update",
            "DROP TABLE links_search",
            f"CREATE VIEW links_text AS SELECT id, {_searched()} AS words FROM links",
            """CREATE VIRTUAL TABLE links_search USING fts5(
                words, content=links_text, content_rowid=id, detail=none, columnsize=0,
                tokenize='trigram case_sensitive 1')""",
            # Each commit adds a segment. Merging 8 at once rewrites less than 4.
            "INSERT INTO links_search (links_search, rank) VALUES ('automerge', 8)",
            "INSERT INTO links_search (links_search) VALUES ('rebuild')",
            f"CREATE TRIGGER links_search_insert AFTER INSERT ON links BEGIN {add} END",
            f"""CREATE TRIGGER links_search_update
                AFTER UPDATE OF code, title, external_id, long_url, search ON links BEGIN
                INSERT INTO links_search (links_search, rowid, words)
                    VALUES ('delete', old.id, {_searched("old.")});
                {add}
            END""",
        ],
    }
    _run(
        *by_engine[op.get_bind().dialect.name],
        # Shards cannot keep it unique, and the write lock already does.
        "DROP INDEX links_by_revision",
        "CREATE INDEX links_by_revision ON links (revision)",
    )


def _set_aside(table: str) -> None:
    """SQLite cannot change a key, so the table is made anew. Its key's index frees its name."""
    op.rename_table(table, f"old_{table}")
    if op.get_bind().dialect.name == "postgresql":
        _run(f"ALTER TABLE old_{table} DROP CONSTRAINT {table}_pkey")


def _add_workspaces() -> None:
    workspaces = _table(
        "workspaces",
        _texts("slug"),
        {"name": sa.Text, "created_at": _TIME, "moved": sa.BigInteger}
        | {"check_destinations": sa.Boolean},
        {"deleted_at": _TIME, "round_began": _TIME, "checked_through": sa.BigInteger},
    )
    first = {"slug": "default", "name": "Default", "created_at": datetime.now(UTC), "moved": 0}
    op.bulk_insert(workspaces, [first | {"check_destinations": False}])
    _set_aside("link_tags")
    _table("link_tags", _texts("workspace tag") | {"link_id": sa.BigInteger}, {}, {})
    _set_aside("keys")
    _table(
        "keys",
        _texts("workspace name"),
        _texts("digest role") | {"created_at": _TIME},
        {"create_rate": sa.Text, "expires_at": _TIME, "revoked_at": _TIME},
    )
    kept = "name, digest, role, create_rate, created_at, revoked_at"
    _run(
        "INSERT INTO link_tags SELECT 'default', tag, link_id FROM old_link_tags",
        "DROP TABLE old_link_tags",
        f"""INSERT INTO keys (workspace, {kept})
            SELECT CASE role WHEN 'admin' THEN '' ELSE 'default' END, {kept} FROM old_keys""",
        "DROP TABLE old_keys",
        "CREATE UNIQUE INDEX keys_by_digest ON keys (digest)",
        "ALTER TABLE links ADD COLUMN workspace TEXT NOT NULL DEFAULT 'default'",
        "CREATE INDEX links_by_workspace ON links (workspace, id)",
        "DROP INDEX links_by_domain",
        "CREATE INDEX links_by_domain ON links (domain, id) WHERE domain <> ''",
        "ALTER TABLE domains ADD COLUMN workspace TEXT NOT NULL DEFAULT ''",
        "UPDATE domains SET workspace = 'default' WHERE name <> ''",
    )


def _add_people() -> None:
    _table(
        "people",
        _texts("email"),
        {"name": sa.Text, "created_at": _TIME},
        _texts("password_hash subject"),
    )
    _table("members", _texts("email workspace"), {"from_claim": sa.Boolean}, _texts("role"))
    _table(
        "tickets",
        _texts("digest"),
        _texts("kind created_by") | {"expires_at": _TIME},
        _texts("email workspace role key_digest"),
    )
    _set_aside("sessions")
    _table(
        "sessions",
        _texts("digest"),
        {"ends_at": _TIME},
        _texts("key_digest email device") | {"created_at": _TIME},
    )
    _table(
        "saved_queries",
        _texts("workspace name"),
        _texts("query saved_by") | {"saved_at": _TIME},
        {},
    )
    _table(
        "shares",
        {"id": _ID},
        _texts("token workspace created_by") | {"created_at": _TIME, "revenue": sa.Boolean},
        _texts("tag password_hash") | {"link_id": sa.BigInteger, "expires_at": _TIME},
    )
    kept = "digest, key_digest, ends_at"
    _run(
        f"INSERT INTO sessions ({kept}) SELECT {kept} FROM old_sessions",
        "DROP TABLE old_sessions",
        "CREATE UNIQUE INDEX people_by_subject ON people (subject)",
        "CREATE INDEX members_by_workspace ON members (workspace)",
        "CREATE UNIQUE INDEX shares_by_token ON shares (token)",
        "CREATE INDEX shares_by_workspace ON shares (workspace, id)",
        "CREATE INDEX shares_by_link ON shares (link_id)",
    )


def _add_audit() -> None:
    _table(
        "audit",
        {"workspace": sa.Text, "revision": sa.BigInteger},
        _texts("action subject") | {"time": _TIME, "changes": sa.JSON},
        {"actor": sa.Text, "link_id": sa.BigInteger},
    )
    destinations = _table(
        "destinations", {"revision": _ID}, {"link_id": sa.BigInteger, "urls": sa.JSON}, {}
    )
    _run(
        "CREATE INDEX audit_by_link ON audit (link_id, revision) WHERE link_id IS NOT NULL",
        "CREATE INDEX destinations_by_link ON destinations (link_id)",
    )
    page = sa.text("""
        SELECT id, revision, fallback_url, rules FROM links
        WHERE id > :after AND (fallback_url IS NOT NULL OR CAST(rules AS TEXT) <> '[]')
        ORDER BY id LIMIT 5000
    """).columns(rules=sa.JSON)
    after = 0
    while found := op.get_bind().execute(page, {"after": after}).all():
        rows = []
        for after, revision, fallback, rules in found:
            arms = [arm for rule in rules for arm in (rule, *rule.get("split", ()))]
            urls = [url for url in (fallback, *(arm.get("url") for arm in arms)) if url]
            rows.append({"revision": revision, "link_id": after, "urls": urls})
        op.bulk_insert(destinations, rows)


def _add_conversions() -> None:
    _table(
        "conversions",
        {"revision": _ID},
        _texts("origin id event")
        | dict.fromkeys(["link_id", "click_time", "token"], sa.BigInteger)
        | {"time": _TIME},
        _texts("customer_id currency") | {"amount": sa.BigInteger},
    )
    _run(
        "CREATE UNIQUE INDEX conversions_by_id ON conversions (id, origin)",
        "CREATE INDEX conversions_by_customer ON conversions (customer_id)",
        "CREATE INDEX conversions_by_link ON conversions (link_id, revision)",
        "ALTER TABLE links ADD COLUMN track_conversions BOOLEAN NOT NULL DEFAULT FALSE",
    )


def _add_campaigns() -> None:
    for table, column in (
        ("links", "card"),
        ("domains", "apple_app_site_association"),
        ("domains", "asset_links"),
    ):
        _run(f"ALTER TABLE {table} ADD COLUMN {column} JSON NOT NULL DEFAULT 'null'")
    values = _texts("utm_source utm_medium utm_campaign utm_term utm_content saved_by")
    _table("utm_presets", _texts("workspace name"), values | {"saved_at": _TIME}, {})
    _table("images", _texts("id"), _texts("workspace media_type") | {"data": sa.LargeBinary}, {})
    _table("imports", {"id": _ID}, {"workspace": sa.Text, "seen_at": _TIME, "job": sa.JSON}, {})
    file = {"workspace": sa.Text, "digest": sa.Text}
    _table("readings", file, {"how": sa.Text, "time": _TIME}, {})


def _decode_destinations() -> None:
    """So that a search finds the letters that a destination has escaped."""
    bind, last = op.get_bind(), 0
    page = sa.text("""
        SELECT id, long_url FROM links WHERE id > :last AND long_url LIKE '%!%%' ESCAPE '!'
        ORDER BY id LIMIT 10000
    """)
    while rows := bind.execute(page, {"last": last}).all():
        last = rows[-1].id
        decoded = {row.id: unquote(row.long_url).casefold().replace("\0", "") for row in rows}
        if added := [
            {"id": link, "text": f" {text}" + "".join(f" {c} " for c in {*text} if not c.isascii())}
            for link, text in decoded.items()
            if not text.isascii()
        ]:
            bind.execute(sa.text("UPDATE links SET search = search || :text WHERE id = :id"), added)


def _add_webhooks() -> None:
    _table(
        "webhooks",
        {"id": _ID},
        _texts("workspace url format secret")
        | {"events": sa.JSON, "batch_size": sa.Integer, "created_at": _TIME},
        _texts("tag paused old_secret") | {"link_id": sa.BigInteger, "rotated_at": _TIME},
    )
    _table(
        "webhook_cursors",
        {"webhook_id": sa.BigInteger, "stream": sa.Text},
        _texts("cursor"),
        _texts("pending holder") | {"failing_since": _TIME, "held_until": _TIME},
    )
    _table(
        "deliveries",
        {"webhook_id": sa.BigInteger, "id": sa.BigInteger},
        _texts("message_id type")
        | {"time": _TIME, "events": sa.Integer, "milliseconds": sa.Integer},
        _texts("error stream after through") | {"status": sa.Integer},
    )
    _table(
        "failed_checks",
        {"link_id": _ID},
        {"url": sa.Text, "failures": sa.Integer, "checked_at": _TIME},
        {},
    )
    _run(
        "ALTER TABLE links ADD COLUMN broken TEXT",
        "CREATE INDEX links_broken ON links (id) WHERE broken IS NOT NULL",
    )


def _add_change_log() -> None:
    _table(
        "changes",
        {"revision": _ID},
        {"time": _TIME, "action": sa.Text},
        {"actor": sa.Text, "link_id": sa.BigInteger}
        | {"routes": sa.LargeBinary, "cached": sa.Boolean},
    )
    _table("followers", _texts("name"), {"revision": sa.BigInteger}, {"taken_until": _TIME})
    _table("eras", {"revision": _ID}, {"after": sa.BigInteger}, {})
    _run(
        "CREATE INDEX changes_to_routes ON changes (revision) WHERE routes IS NOT NULL",
        "CREATE INDEX changes_by_link ON changes (link_id) WHERE routes IS NOT NULL",
        "CREATE INDEX changes_to_purge ON changes (revision) WHERE cached",
        "ALTER TABLE install ADD COLUMN trimmed BIGINT NOT NULL DEFAULT 0",
        "ALTER TABLE install ADD COLUMN server TEXT",
        "UPDATE install SET trimmed = revision",
        "DELETE FROM routes WHERE edited IS NOT NULL AND link_id IS NULL",
        "DROP INDEX routes_by_edit",
        "ALTER TABLE routes DROP COLUMN edited",
    )


def _fill_lower_codes() -> None:
    """In Python, as each database has its own idea of lower case beyond ASCII."""
    connection = op.get_bind()
    page = sa.text("""
        SELECT routes.domain, routes.code FROM routes JOIN links ON links.id = routes.link_id
        WHERE links.custom AND (routes.domain, routes.code) > (:domain, :code)
        ORDER BY routes.domain, routes.code LIMIT 5000
    """)
    fill = sa.text("UPDATE routes SET lower_code = :lower WHERE domain = :domain AND code = :code")
    after = {"domain": "", "code": ""}
    while rows := connection.execute(page, after).all():
        names = [{"domain": domain, "code": code, "lower": code.lower()} for domain, code in rows]
        if changed := [name for name in names if name["lower"] != name["code"]]:
            connection.execute(fill, changed)
        after = names[-1]
