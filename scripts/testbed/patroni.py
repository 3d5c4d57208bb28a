"""PostgreSQL under Patroni: a primary, its synchronous standby, and a third to take that place."""

import json
import os
import signal
import sys
import tempfile
from contextlib import suppress
from hashlib import sha256
from http.client import HTTPConnection, HTTPException
from pathlib import Path
from typing import Any

from testbed.etcd import Etcd
from testbed.group import Group, start_all
from testbed.kafka import CACHE
from testbed.postgres import OWNER, Postgres, programs
from testbed.server import family, send
from testbed.site import DATABASE, NUMBERS, USER, Site, run

REQUIREMENTS = Path(__file__).parents[2] / "deploy/replicated/patroni.txt"
# Patroni runs as PostgreSQL's user, who may be unable to reach root's own Python and cache.
PYTHON = Path("/usr/bin/python3" if OWNER else sys.executable)
RULES = {
    "ttl": 20,  # The least that Patroni takes, and most of a failover's time.
    "loop_wait": 1,
    "retry_timeout": 9,
    "synchronous_mode": True,
    "synchronous_mode_strict": True,  # With no standby, writes wait instead of going unprotected.
    "failsafe_mode": True,  # Losing etcd alone demotes nobody.
}
PARAMETERS = {"wal_sender_timeout": "5s", "wal_receiver_timeout": "5s"}  # For a frozen peer.


def library() -> Path:
    version = sha256(REQUIREMENTS.read_bytes() + run(PYTHON, "-V").encode()).hexdigest()[:12]
    return (Path("/var/cache/hopcount") if OWNER else CACHE) / f"patroni-{version}"


def fetch() -> None:
    target = library()
    target.parent.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=target.parent) as scratch:
        # The system's Python may have no pip, but a new environment has.
        run(sys.executable, "-m", "venv", f"{scratch}/pip")
        pip = (f"{scratch}/pip/bin/python", "-m", "pip", "--python", PYTHON)
        run(*pip, "install", "--target", f"{scratch}/lib", "-r", REQUIREMENTS, timeout=900)
        run("chmod", "-R", "a+rX", target.parent)
        with suppress(OSError):  # Another run may have finished first.
            Path(scratch, "lib").rename(target)


class Patroni(Postgres):
    stop_signal = signal.SIGKILL

    def prepare(self) -> list[str | Path]:
        self.kill()  # PostgreSQL outlives a Patroni that died alone.
        self.make_files()
        config = self.data / "patroni.yml"
        config.write_text(json.dumps(self._config()))
        config.chmod(0o644)
        return [PYTHON, "-m", "patroni", config.name]

    def create(self) -> None:
        if self.number == 1:  # Patroni copies the others from it.
            super().create()

    def _config(self) -> dict[str, Any]:
        site, home = self.site, self.data.resolve()
        api, address = site.address(f"{self.name}-patroni"), site.address(self.name)
        parameters = self.settings() | PARAMETERS
        shared = {key: parameters.pop(key) for key in ("max_connections", "wal_keep_size")}
        del parameters["listen_addresses"], parameters["port"]
        return {
            "scope": "hopcount",
            "name": self.name,
            "restapi": {"listen": api, "connect_address": api},
            "etcd3": {"hosts": site.addresses("etcd-{}")},
            "bootstrap": {"dcs": RULES | {"postgresql": {"parameters": shared}}},
            "watchdog": {"mode": "off"},
            "postgresql": {
                "listen": address,
                "connect_address": address,
                "data_dir": f"{home}/cluster",
                "pgpass": f"{home}/pgpass",
                "bin_dir": str(programs()),
                "authentication": {
                    "superuser": {"username": "postgres", "password": site.password},
                    "replication": {"username": USER, "password": site.password},
                },
                "parameters": parameters,
                "basebackup": ["no-sync", {"checkpoint": "fast"}],
                # An old leader may hold commits that nobody else has, and that it never confirmed.
                "use_pg_rewind": True,
                "remove_data_directory_on_rewind_failure": True,
            },
        }

    def process_options(self) -> dict[str, Any]:
        environment = {"PYTHONPATH": str(library()), "PATH": os.defpath}
        return super().process_options() | {"env": environment}

    def ask(self, path: str) -> dict[str, Any]:
        """Patroni's answer, which is empty unless it is a yes."""
        api = HTTPConnection(self.site.address(f"{self.name}-patroni"), timeout=2)
        with suppress(OSError, HTTPException):
            api.request("GET", path)
            with api.getresponse() as response:
                return json.load(response) if response.status == 200 else {}
        return {}

    def answers(self) -> bool:
        return bool(self.ask("/health"))

    def _postmaster(self) -> list[int]:
        """Patroni detaches it, so it is no descendant."""
        cluster = (self.data / "cluster").resolve()
        with suppress(OSError, ValueError):
            pid = int((cluster / "postmaster.pid").read_text().partition("\n")[0])
            if Path(f"/proc/{pid}/cwd").readlink() == cluster:
                return [pid]
        return []

    def pids(self) -> list[int]:
        return super().pids() + [pid for top in self._postmaster() for pid in family(top)]

    def stop(self) -> None:
        # Patroni's own shutdown waits for the others. This one still frees the shared memory.
        send(super().pids(), signal.SIGKILL)
        send(self._postmaster(), signal.SIGQUIT)
        self.thaw()
        self._wait(lambda: not self._postmaster(), "did not end")
        super().stop()


class Patronis(Group[Patroni]):
    member = Patroni

    def __init__(self, site: Site) -> None:
        super().__init__(site)
        self.electors = [Etcd(site, number) for number in NUMBERS]

    def start_members(self) -> None:
        start_all(self.electors)
        if not self.members[0].data.exists():
            # Or an empty member could win the race to found the cluster.
            self.members[0].start()
            self.await_leader()
        super().start_members()

    def leader(self) -> Patroni | None:
        return next((member for member in self.members if member.ask("/primary")), None)

    def whole(self) -> bool:
        leader = self.leader()
        standbys = leader.ask("/primary").get("replication", []) if leader else []
        streaming = [standby for standby in standbys if standby["state"] == "streaming"]
        return len(streaming) == len(self.members) - 1 and any(m.ask("/sync") for m in self.members)

    def settings(self) -> dict[str, str]:
        login = f"{USER}:{self.site.password}@{self.site.addresses('postgres-{}')}"
        url = f"postgresql://{login}/{DATABASE}?target_session_attrs="
        return {
            "HOPCOUNT_DATABASE_URL": f"{url}primary",
            "HOPCOUNT_DATABASE_REPLICA_URL": f"{url}standby",
        }
