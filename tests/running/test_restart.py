"""`hopcount restart` under load, onto new code and onto code that cannot start."""

import shutil
import signal
import socket
import sqlite3
import threading
from contextlib import closing, contextmanager
from http.client import HTTPConnection

import psutil
import pytest

from database.tables import VERSION
from tests.faults.load import Load
from tests.faults.rig import Rig
from tests.install import ROOT, eventually

MIGRATION = f"""
from alembic import op

revision, down_revision = "9000", "{VERSION}"

def upgrade():
    op.execute("CREATE TABLE from_the_upgrade (id INTEGER)")
"""


class Upgradable(Rig):
    """Runs a copy of some packages, which a test changes as an installer would."""

    def __init__(self, folder):
        super().__init__(folder)
        self.code = folder / "code"
        for package in ("hopcount", "database", "redirect"):
            shutil.copytree(ROOT / package, self.code / package)

    def environ(self, **changes):
        return super().environ(**changes) | {"PYTHONPATH": str(self.code)}

    def change(self, file, old, new):
        text = (self.code / file).read_text()
        assert old in text
        (self.code / file).write_text(text.replace(old, new))

    def restart(self):
        """The command itself runs the project's code, and not the copy."""
        with Rig(self.folder / f"shell-{len(self.log)}", DATA_DIR=self.data) as shell:
            return shell.run("restart", check=False)


class StrictLoad(Load):
    """Half of its clients connect anew for each visit. A refusal counts as a failure."""

    def _request(self, connection, number):
        super()._request(connection, number)
        if number not in self.answered:
            self.in_flight.add(number)
        if self._threads.index(threading.current_thread()) % 2:
            connection.close()


@pytest.fixture(scope="module")
def rig(tmp_path_factory):
    with Upgradable(tmp_path_factory.mktemp("restart")) as rig:
        yield rig.start()


@contextmanager
def nothing_fails(rig):
    with StrictLoad(rig, pause=0.02) as load:
        yield
    rig.api.close()  # Its connection was idle, so the old API closed it.
    rig.check(load)


def all_gone(pids):
    eventually(lambda: [pid for pid in pids if psutil.pid_exists(pid)], [])


@pytest.mark.parametrize(
    ("file", "old", "said"),
    [
        ("hopcount/runtime/supervisor.py", "import asyncio", "cannot start: ZeroDivisionError"),
        ("redirect/front.py", "self.connections = Connections(share=0.5)", "did not start"),
    ],
)
def test_code_that_cannot_start_leaves_the_workers(rig, file, old, said):
    def workers():
        return {name: pid for name, pid in rig.children().items() if name != "api"}

    before = workers()
    rig.change(file, old, "1 / 0  # Broken.")
    try:
        with nothing_fails(rig):
            done = rig.restart()
    finally:
        rig.change(file, "1 / 0  # Broken.", old)
    assert done.returncode == 1 and said in done.stderr
    assert workers() == before


def test_an_upgrade_fails_no_request(rig):
    old, code = rig.children().values(), rig.shorten()["code"]
    host, port = rig.settings["LISTEN"].split(":")
    (rig.code / "database/migrations/versions/9000_next.py").write_text(MIGRATION)
    rig.change("database/tables.py", f'VERSION = "{VERSION}"', 'VERSION = "9000"')
    rig.change("hopcount/runtime/supervisor.py", '"Restarted"', '"Restarted, and newer"')
    rig.change("redirect/heads.py", 'f"Date: ', 'f"Release: next\\r\\nDate: ')
    with nothing_fails(rig), closing(HTTPConnection(host, port, timeout=30)) as kept:
        kept.request("GET", f"/{code}")
        kept.getresponse().read()
        with socket.create_connection((host, port), timeout=30) as slow:
            slow.sendall(f"GET /{code} HTTP/1.1\r\nHost: a\r\n\r\n".encode())
            assert b" 302 " in slow.recv(4096)
            slow.sendall(f"GET /{code} HTTP/1.1\r\n".encode())
            done = rig.restart()
            assert done.returncode == 0, done.stderr + rig.log
            eventually(lambda: all("Release" in rig.visit(code).headers for _ in range(20)))
            slow.sendall(b"Host: a\r\n\r\n")
            answer = slow.makefile("rb").read()
        assert b" 302 " in answer and b"Connection: close" in answer
        kept.request("GET", f"/{code}")
        last = kept.getresponse()
        assert (last.status, last.headers["Connection"]) == (302, "close")
        assert "Release" not in last.headers
        all_gone(old)
    assert "Restarted, and newer" in rig.log
    with closing(sqlite3.connect(rig.data / "links.db")) as links:
        assert links.execute("SELECT count(*) FROM from_the_upgrade").fetchall() == [(0,)]


def test_a_closed_terminal_stops_a_server_that_is_restarting(rig):
    since, children = len(rig.log), rig.children().values()
    rig.server.send_signal(signal.SIGUSR2)
    rig.logs("Restarting", since)
    eventually(lambda: set(rig.children().values()) - set(children), seconds=120)
    everyone = [child.pid for child in psutil.Process(rig.server.pid).children()]
    assert rig.stop(signal.SIGHUP) == 0
    all_gone(everyone)
    assert not list((rig.data / "servers").iterdir())
