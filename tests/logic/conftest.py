import pytest

from database.connection import Database
from database.migrate import migrate


@pytest.fixture
def database_url(shape):
    return shape().get("DATABASE_URL")


@pytest.fixture
async def database(database_url, tmp_path):
    """An empty link database, on SQLite and on PostgreSQL."""
    opened = Database.postgres(database_url) if database_url else Database.sqlite(tmp_path / "db")
    await migrate(opened)
    yield opened
    await opened.close()
