"""Links, their routes, and what manages them."""

import secrets
from typing import Any

import sqlalchemy as sa
from alembic import op

revision = "0001"
down_revision = None

_TIME = sa.DateTime(timezone=True)
# Only an INTEGER key is SQLite's row id.
_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def _table(
    name: str, key: dict[str, Any], required: dict[str, Any], optional: dict[str, Any]
) -> sa.Table:
    return op.create_table(
        name,
        *(sa.Column(n, kind, primary_key=True, autoincrement=False) for n, kind in key.items()),
        *(sa.Column(n, kind, nullable=False) for n, kind in required.items()),
        *(sa.Column(n, kind) for n, kind in optional.items()),
        sqlite_with_rowid=list(key) == ["id"],
    )


def upgrade() -> None:
    install = _table(
        "install",
        {"id": _ID},
        {
            **dict.fromkeys(["revision", "edited", "next_number"], sa.BigInteger),
            **dict.fromkeys(["code_key", "secret"], sa.LargeBinary),
        },
        {"untrusted_proxy_at": _TIME},
    )
    keys = {"code_key": secrets.token_bytes(32), "secret": secrets.token_bytes(32)}
    op.bulk_insert(install, [{"id": 1, "revision": 0, "edited": 0, "next_number": 0, **keys}])
    _table(
        "links",
        {"id": _ID},
        {
            **dict.fromkeys(["revision", "clicks_spent", "imported_clicks"], sa.BigInteger),
            **dict.fromkeys(["domain", "code", "long_url", "created_by", "search"], sa.Text),
            **dict.fromkeys(["other_codes", "tags", "rules"], sa.JSON),
            **dict.fromkeys(
                ["custom", "reveal_when_expired", "forward_query", "purged"], sa.Boolean
            ),
            "redirect_status": sa.Integer,
            "created_at": _TIME,
        },
        {
            **dict.fromkeys(
                ["title", "external_id", "fallback_url", "password_hash", "blocked"], sa.Text
            ),
            **dict.fromkeys(["starts_at", "expiration_date", "deleted_at", "erased_at"], _TIME),
            **dict.fromkeys(["max_clicks", "reuse_key"], sa.BigInteger),
            "cache_seconds": sa.Integer,
        },
    )
    _table(
        "routes",
        {"domain": sa.Text, "code": sa.Text},
        {},
        {"link_id": sa.BigInteger, "route": sa.LargeBinary, "edited": sa.BigInteger},
    )
    _table("link_tags", {"tag": sa.Text, "link_id": sa.BigInteger}, {}, {})
    _table(
        "receipts",
        {"token": sa.Text},
        {"fingerprint": sa.Text, "link_id": sa.BigInteger, "created_at": _TIME},
        {},
    )
    _table("domains", {"name": sa.Text}, {}, {"root_url": sa.Text, "not_found_url": sa.Text})
    _table(
        "keys",
        {"name": sa.Text},
        {"digest": sa.Text, "role": sa.Text, "created_at": _TIME},
        {"create_rate": sa.Text, "revoked_at": _TIME},
    )
    _table("sessions", {"digest": sa.Text}, {"key_digest": sa.Text, "ends_at": _TIME}, {})
    _table("salts", {"day": sa.Integer}, {"salt": sa.LargeBinary, "destroy_at": _TIME}, {})
    _table(
        "abuse_reports",
        {"id": _ID},
        {
            **dict.fromkeys(["reason", "details", "status"], sa.Text),
            "link_id": sa.BigInteger,
            "created_at": _TIME,
        },
        {},
    )
    for statement in _INDEXES + _SEARCH[op.get_bind().dialect.name]:
        op.execute(statement)


_INDEXES = [
    "CREATE UNIQUE INDEX links_by_revision ON links (revision)",
    "CREATE INDEX links_by_maker ON links (created_by, id)",
    "CREATE INDEX links_by_domain ON links (domain, id)",
    "CREATE INDEX links_by_external_id ON links (external_id) WHERE external_id IS NOT NULL",
    "CREATE INDEX links_to_reuse ON links (reuse_key) WHERE reuse_key IS NOT NULL",
    "CREATE INDEX links_deleted ON links (id) WHERE deleted_at IS NOT NULL",
    "CREATE INDEX links_blocked ON links (id) WHERE blocked IS NOT NULL",
    "CREATE INDEX links_by_expiry ON links (expiration_date) WHERE expiration_date IS NOT NULL",
    """CREATE INDEX links_cached ON links (id)
        WHERE (cache_seconds IS NOT NULL OR redirect_status IN (301, 308))""",
    "CREATE INDEX routes_by_edit ON routes (edited) WHERE edited IS NOT NULL",
    "CREATE UNIQUE INDEX keys_by_digest ON keys (digest)",
    "CREATE INDEX abuse_reports_by_link ON abuse_reports (link_id)",
]

_SEARCH = {
    "postgresql": [
        "CREATE EXTENSION IF NOT EXISTS pg_trgm",
        "CREATE INDEX links_search ON links USING gin (search gin_trgm_ops)",
    ],
    "sqlite": [
        """CREATE VIRTUAL TABLE links_search USING fts5(
            search, content=links, content_rowid=id, columnsize=0,
            tokenize='trigram case_sensitive 1')""",
        """CREATE TRIGGER links_search_insert AFTER INSERT ON links BEGIN
            INSERT INTO links_search (rowid, search) VALUES (new.id, new.search);
        END""",
        """CREATE TRIGGER links_search_update AFTER UPDATE OF search ON links BEGIN
            INSERT INTO links_search (links_search, rowid, search)
                VALUES ('delete', old.id, old.search);
            INSERT INTO links_search (rowid, search) VALUES (new.id, new.search);
        END""",
    ],
}
