import asyncio
import io
import signal
from base64 import b64decode
from datetime import UTC, datetime

import asyncpg

from services.backup import snapshot
from tests.backup.views import BASE_URL, PASSWORD, hits, members, observe, records, redirects, rows
from tests.install import Api, Install, eventually


def assert_it_works_on(target, saved):
    assert redirects(target) == saved.redirects
    assert saved.redirects[PASSWORD][1] == "https://example.com/locked"
    assert [saved.redirects[code][0] for code in ("capped", "purged", "freed")] == [302, 410, 404]
    assert target.visit("capped").status_code == 410  # That was the third and last click.

    for name, status in {"admin": 201, "write": 201, "read": 403, "revoked": 401}.items():
        with Api(target.api_url, saved.keys[name]) as api:
            assert api.post("/urls", json={"long_url": "https://a.example/"}).status_code == status
    taken = target.api.post("/urls", json={"long_url": "example.com", "custom_alias": "purged"})
    assert taken.status_code == 409
    made = [target.shorten() for _ in range(5)]
    assert not {link["code"] for link in made} & {link["code"] for link in saved.view["links"]}
    target.api.ok("PATCH", "/urls/plain", {"long_url": "https://example.com/moved"})
    eventually(lambda: target.visit("plain", "HEAD").headers["Location"].endswith("/moved"))
    assert "Traceback" not in target.log, target.log


def test_a_backup_under_load_restores_into_an_embedded_install(saved, tmp_path):
    with Install(tmp_path, BASE_URL=BASE_URL, API_KEY=saved.keys["admin"], WORKERS=1) as target:
        cut_off = target.spawn("restore", saved.running)
        eventually(lambda: (target.data / "scratch" / "backup").exists(), seconds=60)
        cut_off.kill()
        assert cut_off.wait() == -signal.SIGKILL
        target.run("restore", saved.running)
        again = target.run("restore", saved.running, check=False)
        assert again.returncode == 1 and "already holds links" in again.stderr

        seen, view = observe(target.start()), saved.view
        assert (seen["quiet"], seen["keys"]) == (view["quiet"], view["keys"])
        assert len(seen["quiet"]["tagged"]) > 600 and seen["quiet"]["by tag"]["visitors"] > 100
        # What the load added is there up to some instant after the command was given.
        assert seen["links"] == view["links"][-len(seen["links"]) :]
        assert {link["code"] for link in seen["links"]} >= set(saved.codes_before)
        ids = {click["id"] for click in seen["feed"]}
        assert seen["feed"] == [c for c in view["feed"] if c["id"] in ids or c["code"] != "busy"]
        assert saved.clicks_before <= target.stats("busy")["clicks"] <= saved.load.clicks
        assert_it_works_on(target, saved)


async def _kill_between_history_and_links(target, archive):
    connection = await asyncpg.connect(target.settings["DATABASE_URL"])
    try:
        async with connection.transaction():
            await connection.execute("LOCK TABLE abuse_reports")
            restoring = target.spawn("restore", archive)
            waiting = (
                "SELECT 1 FROM pg_locks WHERE relation = 'abuse_reports'::regclass AND NOT granted"
            )
            while not await connection.fetch(waiting):
                assert restoring.poll() is None, target.log
                await asyncio.sleep(0.1)
            restoring.kill()
    finally:
        await connection.close()


def test_a_stopped_install_moves_to_the_cluster(saved, servers, tmp_path):
    with Install(tmp_path, BASE_URL=BASE_URL, WORKERS=1, **servers.settings()) as target:
        target.run("migrate")
        asyncio.run(_kill_between_history_and_links(target, saved.stopped))
        other = target.run("restore", saved.running, check=False)
        assert other.returncode == 1 and "already holds links or clicks" in other.stderr
        assert "kept as admin-restored-1" in target.run("restore", saved.stopped).stdout

        seen, view = observe(target.start()), saved.view
        assert (seen["quiet"], seen["links"]) == (view["quiet"], view["links"])
        assert seen["keys"][:-1] == [
            view["keys"][0] | {"name": "admin-restored-1"},
            *view["keys"][1:],
        ]
        # The HEAD that was left in the spool is the only difference.
        *feed, spooled = seen["feed"]
        assert feed == view["feed"] and spooled["code"] == "busy" and spooled["bot"]
        assert sum(each["bots"] for each in seen["all"]["series"]) == view["all"]["bots"] + 1
        assert seen["all"]["bots"] == view["all"]["bots"] + 1
        assert _of_people(seen["all"]) == _of_people(view["all"])

        # The click has Kafka and two agents ahead of it when the download is asked for.
        target.visit("busy")
        ours = members(fileobj=io.BytesIO(target.api.get("/backup").content))
        theirs = members(name=saved.stopped)
        assert set(hits(ours)) > set(hits(theirs)) and len(hits(ours)) == len(hits(theirs)) + 1
        target.run("backup", tmp_path / "cluster.tar.gz")
        ours = members(name=tmp_path / "cluster.tar.gz")
        for table in snapshot.COLUMNS.keys() - {"install", "keys", "salts", "audit"}:
            assert rows(ours, table) == rows(theirs, table)
        [added] = [row for row in rows(ours, "audit") if row not in rows(theirs, "audit")]
        assert "key.created" in added  # The new install's own first key.
        assert len(rows(ours, "audit")) == len(rows(theirs, "audit")) + 1
        [our_install], [their_install] = records(ours, "install"), records(theirs, "install")
        set_anew = {"revision", "edited", "trimmed", "server", "next_number"}
        for column in our_install.keys() - set_anew:
            assert our_install[column] == their_install[column]
        assert ours["history.json"] == theirs["history.json"]

        if datetime.now(UTC).date() == saved.day:
            assert target.stats("busy")["visitors"] == 1
        assert_it_works_on(target, saved)


def test_a_click_just_before_the_download_is_in_it(saved):
    downloaded = members(fileobj=io.BytesIO(saved.download.content))
    assert len(hits(downloaded)) == len(saved.view["feed"])


def test_only_an_admin_may_download_and_only_the_owner_may_read(saved):
    assert saved.forbidden.status_code == 403
    assert [file.stat().st_mode & 0o777 for file in (saved.running, saved.stopped)] == [
        0o600,
        0o600,
    ]
    assert not list(saved.source.folder.glob(".*.partial"))
    assert [file.name for file in (saved.source.data / "scratch").iterdir()] == ["backup.lock"]


def test_a_running_install_is_not_restored_over(saved):
    assert (
        saved.restore_while_running.returncode == 1
        and "in use" in saved.restore_while_running.stderr
    )


def test_only_a_stopped_install_hands_on_a_salt_and_only_one(saved):
    assert rows(members(name=saved.running), "salts") == []
    [(day, salt, _)] = rows(members(name=saved.stopped), "salts")
    assert b64decode(salt) == saved.salts[day] and len(saved.salts) > 1
    assert "--no-salt" in saved.stopped_output


def _of_people(report):
    by = {name: rows for name, rows in report["by"].items() if "bot" not in name}
    series = [each | {"bots": None} for each in report["series"]]
    return report | {"by": by, "series": series, "bots": None}
