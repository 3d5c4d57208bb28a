"""The change log, edges, admissions, lost clicks, aliases by lower case, and a smaller search."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_TIME = sa.DateTime(timezone=True)
_ID = sa.BigInteger().with_variant(sa.Integer, "sqlite")


def upgrade() -> None:
    _index_links()  # First, as it takes longest and locks no table that a redirect reads.
    _add_change_log()
    op.create_table(
        "edges",
        sa.Column("id", sa.Text, primary_key=True),
        sa.Column("key", sa.Text, nullable=False),
        sa.Column("host", sa.Text, nullable=False),
        sa.Column("seen_at", _TIME, nullable=False),
        sa.Column("lag_seconds", sa.Float),
        sa.Column("backlog_bytes", sa.BigInteger, nullable=False),
        sa.Column("backlog_seconds", sa.Float, nullable=False),
    )
    op.create_table(
        "admissions",
        sa.Column("token", sa.Text, primary_key=True),
        sa.Column("link_id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("batch", sa.Text, nullable=False),
        sa.Column("clicks", sa.Integer, nullable=False),
        sa.Column("created_at", _TIME, nullable=False),
        sqlite_with_rowid=False,
    )
    op.create_table(
        "lost_clicks",
        sa.Column("id", sa.BigInteger, primary_key=True, autoincrement=False),
        sa.Column("link_id", sa.BigInteger, nullable=False),
        sa.Column("first_at", _TIME, nullable=False),
        sa.Column("last_at", _TIME, nullable=False),
        sa.Column("hits", sa.BigInteger, nullable=False),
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
    for statement in (
        *by_engine[op.get_bind().dialect.name],
        # Shards cannot keep it unique, and the write lock already does.
        "DROP INDEX links_by_revision",
        "CREATE INDEX links_by_revision ON links (revision)",
    ):
        op.execute(statement)


def _add_change_log() -> None:
    op.create_table(
        "changes",
        sa.Column("revision", _ID, primary_key=True, autoincrement=False),
        sa.Column("time", _TIME, nullable=False),
        sa.Column("actor", sa.Text),
        sa.Column("action", sa.Text, nullable=False),
        sa.Column("link_id", sa.BigInteger),
        sa.Column("routes", sa.LargeBinary),
        sa.Column("cached", sa.Boolean),
    )
    op.create_table(
        "followers",
        sa.Column("name", sa.Text, primary_key=True),
        sa.Column("revision", sa.BigInteger, nullable=False),
        sa.Column("taken_until", _TIME),
    )
    op.create_table(
        "eras",
        sa.Column("revision", _ID, primary_key=True, autoincrement=False),
        sa.Column("after", sa.BigInteger, nullable=False),
    )
    for statement in (
        "CREATE INDEX changes_to_routes ON changes (revision) WHERE routes IS NOT NULL",
        "CREATE INDEX changes_by_link ON changes (link_id) WHERE routes IS NOT NULL",
        "CREATE INDEX changes_to_purge ON changes (revision) WHERE cached",
        "ALTER TABLE install ADD COLUMN trimmed BIGINT NOT NULL DEFAULT 0",
        "ALTER TABLE install ADD COLUMN server TEXT",
        "UPDATE install SET trimmed = revision",
        "DELETE FROM routes WHERE edited IS NOT NULL AND link_id IS NULL",
        "DROP INDEX routes_by_edit",
        "ALTER TABLE routes DROP COLUMN edited",
    ):
        op.execute(statement)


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
