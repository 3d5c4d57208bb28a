"""Admissions to capped links, lost clicks, aliases by their lower case, and fewer merges."""

import sqlalchemy as sa
from alembic import op

revision = "0002"
down_revision = "0001"

_TIME = sa.DateTime(timezone=True)


def upgrade() -> None:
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
    if op.get_bind().dialect.name == "sqlite":
        # Each commit adds a segment to the search index. Merging 8 at once rewrites less than 4.
        op.execute("INSERT INTO links_search (links_search, rank) VALUES ('automerge', 8)")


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
