"""An install as a newcomer starts it: no key, and a command line with no set-up."""

import json
import re
import socket
import stat
import subprocess
from pathlib import Path

import pytest

from tests.install import Api, Install, eventually, free_port

NO_SET_UP = {"LISTEN": None, "API_LISTEN": None}


@pytest.fixture(scope="module")
def new(tmp_path_factory):
    with Install(tmp_path_factory.mktemp("new"), API_KEY=None, TRUSTED_PROXIES="none") as install:
        (install.folder / "links.py").write_text("raise SystemExit('the user\\'s own file')")
        install.start()
        eventually(lambda: "Shorten a first link" in install.log)
        install.key = re.search(r"Admin key +(\S+)", install.log)[1]
        install.api = Api(install.api_url, install.key)
        yield install


def one_line(done):
    assert done.returncode == 1
    [line] = done.stderr.splitlines()
    return line


def test_the_printed_line_shortens_a_link_and_curl_reads_as_a_bot(new):
    assert new.url in new.log
    assert new.api_url in new.log
    pasted = re.search(r"terminal:\n(.*)", new.log)[1]
    short_url = subprocess.check_output(pasted, shell=True, text=True, env={}).strip()
    code = short_url.removeprefix(f"{new.url}/")
    assert new.visit(code, agent="curl/8.5.0").status_code == 302
    new.counted(code, 0, 1)
    for name in (code, short_url):
        assert "0 people, 1 bot (curl)" in new.run("stats", name, **NO_SET_UP).stdout


def test_the_data_is_private(new):
    assert (new.data / "admin.key").read_text().strip() == new.key
    for name in ("admin.key", "secret", "links.db", "spool", "history"):
        assert stat.S_IMODE((new.data / name).stat().st_mode) & 0o077 == 0


def test_the_local_key_is_not_sent_elsewhere(new):
    done = new.run("stats", check=False, API_URL=f"http://127.0.0.2:{free_port()}")
    assert "HOPCOUNT_API_KEY" in one_line(done)


def test_commands_print_json_and_refuse_in_one_line(new):
    link = json.loads(new.run("shorten", "a.example", "--alias", "cli", "--json").stdout)
    assert link == new.api.ok("GET", "/urls/cli")
    assert "taken" in one_line(new.run("shorten", "a.example", "--alias", "cli", check=False))
    assert json.loads(new.run("sql", "-", "--json", input="SELECT 1 + 1").stdout)["rows"] == [[2]]
    reader = new.run("keys", "create", "reader", "--role", "read").stdout.strip()
    assert "write role" in one_line(new.run("shorten", "a.example", check=False, API_KEY=reader))
    new.run("keys", "revoke", "reader")
    assert "revoked" in one_line(new.run("stats", check=False, API_KEY=reader))
    assert "last one" in one_line(new.run("keys", "revoke", "admin", check=False))


def test_any_script_is_printed_in_an_ascii_locale(new, monkeypatch):
    monkeypatch.setenv("PYTHONIOENCODING", "ascii")
    printed = new.run("shorten", "a.example", "--alias", "春节", "--json").stdout
    assert json.loads(printed)["code"] == "春节"
    assert "春节" in new.run("sql", "SELECT '春节'").stdout


def test_a_visitors_text_is_no_control_code_in_the_terminal(new):
    code = new.shorten()["code"]
    new.visit(f"{code}?utm_source=a%1B%5B2Jb")
    new.counted(code, 1)
    printed = new.run("stats", code, "--by", "utm_source").stdout
    assert "[2Jb" in printed
    assert "\x1b" not in printed


def test_a_proxy_that_is_not_trusted_is_ignored_with_a_warning(new):
    code = new.shorten()["code"]
    new.visit(code, ip="8.8.8.8")
    assert new.counted(code, 1)["by"]["country"][0]["value"] is None
    eventually(lambda: "untrusted_proxy" in str(new.api.ok("GET", "/status")))
    assert "HOPCOUNT_TRUSTED_PROXIES" in new.log
    assert "HOPCOUNT_TRUSTED_PROXIES" in new.run("stats", code).stderr


def test_a_malformed_request_leaves_no_address_in_the_log(new):
    host, port = new.settings["LISTEN"].split(":")
    with socket.create_connection((host, port), source_address=("127.0.0.77", 0)) as connection:
        connection.sendall(b"GET / HTTP/1.1\r\nX-Forwarded-For : 203.0.113.5\r\n\r\n")
        assert b" 400 " in connection.recv(100)
    assert not re.search(r"127\.0\.0\.77|203\.0\.113\.5", new.log)


def test_workers_load_no_heavy_library(new):
    if not Path("/proc/self/maps").exists():
        pytest.skip("needs Linux's /proc")
    children = new.children()
    loaded = {name: Path(f"/proc/{pid}/maps").read_text() for name, pid in children.items()}
    assert "/chdb/" in loaded["api"]
    assert not re.search("/(chdb|pandas|faust|aiokafka)/", loaded["redirect-1"])


def test_a_folder_in_use_and_a_taken_port_give_one_line(new, fresh):
    assert "in use" in one_line(fresh.run("serve", check=False, DATA_DIR=new.data))
    for name in ("LISTEN", "API_LISTEN"):
        line = one_line(fresh.run("serve", check=False, **{name: new.settings[name]}))
        assert f"{new.settings[name]}: Address already in use. Change HOPCOUNT_{name}" in line


def test_a_bad_geo_file_gives_one_line(fresh):
    assert "HOPCOUNT_GEOIP_DB" in one_line(fresh.run("serve", check=False, GEOIP_DB="/no.mmdb"))


def test_what_cannot_be_reached_is_named_in_the_welcome(fresh):
    address = f"127.0.0.1:{free_port()}"
    fresh.start(
        DATABASE_URL=f"postgresql://u:hunter2@{address}/x",
        REDIS_URL=f"redis://u:hunter2@{address}",
        CLICKHOUSE_URL=f"http://u:hunter2@{address}/x",
        WORKERS=1,
    )
    for words in (f"PostgreSQL at {address}", "Redis", f"ClickHouse at {address}"):
        assert re.search(f"Waiting +{words}", fresh.log)
    assert "hunter2" not in fresh.log
    assert fresh.stop() == 0


def test_a_client_says_that_the_server_is_not_running(fresh):
    assert "hopcount serve" in one_line(fresh.run("shorten", "a.example", check=False))
    assert "No server is running" in one_line(fresh.run("restart", check=False))
