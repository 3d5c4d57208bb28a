"""A backup goes through the migrations that came after it, shown with a release that is made up."""

import json
import os
import shutil
import signal
import tomllib

import pytest

from clickhouse import migrate as history_schema
from database import tables
from schemas.problems import Unreadable
from services.backup import archive, format_1
from services.backup.archive import MANIFEST
from services.backup.upgrading import upgrade
from tests.backup.views import members, records, repack, with_manifest
from tests.install import ROOT, Install, eventually

FORMAT_1 = ROOT / "tests/upgrade/releases/0.1.0/embedded/backup.tar.gz"
LINKS_VERSION, HISTORY_VERSION = f"{int(tables.VERSION) + 1:04}", history_schema.VERSION + 1
ROW_KEY = ("id", "link_id", "time", "segment", "position")  # Of a link, or of a hit.

# What is added to the end of each file. Both migrations add a column, and change stored values in
# a way that would show if it were done twice.
CHANGES = {
    f"database/migrations/versions/{LINKS_VERSION}_test.py": f"""
from alembic import op

revision, down_revision = "{LINKS_VERSION}", "{tables.VERSION}"

def upgrade():
    op.execute("ALTER TABLE links ADD COLUMN first_maker TEXT")
    op.execute("UPDATE links SET first_maker = created_by, created_by = created_by || '!'")
""",
    "database/tables.py": f"""
VERSION = "{LINKS_VERSION}"
links.append_column(Column("first_maker", Text))
""",
    f"clickhouse/migrations/{HISTORY_VERSION:04}_test.sql": """
ALTER TABLE stored_hits ADD COLUMN IF NOT EXISTS first_os String;
ALTER TABLE incoming_hits ADD COLUMN IF NOT EXISTS first_os String;
ALTER TABLE stored_hits UPDATE first_os = os, os = concat(os, '!') WHERE 1;
""",
    "schemas/click.py": """
class Click(Click, frozen=True):
    first_os: str = ""
""",
}


@pytest.fixture(scope="module")
def next_release(tmp_path_factory):
    folder = tmp_path_factory.mktemp("next-release")
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    for package in project["tool"]["hatch"]["build"]["targets"]["wheel"]["packages"]:
        shutil.copytree(ROOT / package, folder / package)
    for name, addition in CHANGES.items():
        with (folder / name).open("a") as file:
            file.write(addition)
    return folder


def described(file):
    files = members(name=file)
    is_first = json.loads(files[MANIFEST])["version"] == 1
    return with_manifest(files, **format_1.MANIFEST_FIELDS) if is_first else files


def assert_migrated_once(before, after, table, changed, added):
    old, new = (
        sorted(records(files, table), key=lambda row: [row.get(name) for name in ROW_KEY])
        for files in (before, after)
    )
    assert len(old) == len(new) > 20
    for was, now in zip(old, new, strict=True):
        # Migration 0002 adds a destination's decoded form to the text that is searched.
        assert now.pop("search", "").startswith(was.pop("search", ""))
        assert now.items() >= (was | {changed: f"{was[changed]}!", added: was[changed]}).items()


def _is_restoring(install):
    # Unlike a glob, this passes over the folders that the engine removes meanwhile.
    return any("restoring.sql" in files for _, _, files in os.walk(install.data))


@pytest.mark.parametrize("format", [1, 2])
def test_a_backup_passes_through_later_migrations(
    format, saved, shape, next_release, tmp_path, monkeypatch
):
    file = {1: FORMAT_1, 2: saved.stopped}[format]
    monkeypatch.setenv("PYTHONPATH", str(next_release))
    with Install(tmp_path, **shape(), API_KEY=None) as target:
        if format == 1:
            cut_off = target.spawn("restore", file)
            # The temporary history exists, in the install's own engine or in one beside it.
            eventually(lambda: _is_restoring(target), seconds=90)
            cut_off.kill()
            assert cut_off.wait() == -signal.SIGKILL
        target.run("restore", file)
        assert not _is_restoring(target)
        target.run("backup", "again.tar.gz")
    before, after = described(file), members(name=tmp_path / "again.tar.gz")
    assert json.loads(before[MANIFEST])["version"] == format
    assert_migrated_once(before, after, "links", "created_by", "first_maker")
    assert_migrated_once(before, after, "hits", "os", "first_os")
    marks = [json.loads(files["history.json"])["erasures"] for files in (before, after)]
    assert marks[0] == marks[1] != []


async def test_the_migrations_fill_what_an_older_backup_lacks(tmp_path):
    upgraded = await upgrade(archive.read(FORMAT_1, tmp_path), tmp_path, None)
    lines = (tmp_path / "routes.jsonl").read_bytes().splitlines()
    routes = [dict(zip(upgraded.link_columns["routes"], json.loads(x), strict=True)) for x in lines]
    lower = {route["code"]: route["lower_code"] for route in routes}
    assert [lower[code] for code in ("Sale-2026", "Привет", "plain")] == [
        "sale-2026",
        "привет",
        None,
    ]


@pytest.mark.parametrize("table", ["keys", "lost_clicks"])
async def test_columns_that_an_older_version_never_had_are_refused(table, tmp_path):
    columns = format_1.MANIFEST_FIELDS["link_columns"] | {table: ["id"]}
    files = described(FORMAT_1) | {f"{table}.jsonl": b""}
    files = with_manifest(files, version=2, link_columns=columns, files=len(files) - 1)
    manifest = archive.read(repack(tmp_path / "odd", files), tmp_path)
    with pytest.raises(Unreadable, match=f"table {table} does not match"):
        await upgrade(manifest, tmp_path, None)
