"""The folder that a set of servers shares: their ports, password and certificate."""

import json
import random
import secrets
import socket
import subprocess
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

HOST = "127.0.0.1"
USER = "hopcount"
DATABASE = "hopcount"
LISTENERS = (
    *("postgres", "replica", "redis", "redis-tls"),
    *("clickhouse", "clickhouse-native", "clickhouse-tls", "balancer"),
    *("kafka", "kafka-tls", "kafka-certificate", "kafka-controller"),
)
# Three of each, so that a majority and a synchronous standby are left when one is lost.
NUMBERS = (1, 2, 3)
MEMBER_LISTENERS = (
    *("etcd-{}", "etcd-{}-peers", "postgres-{}", "postgres-{}-patroni", "redis-{}", "sentinel-{}"),
    *("kafka-{}", "kafka-{}-tls", "kafka-{}-controller"),
)
SHARDS = (1, 2)
SHARDED_LISTENERS = (
    *("zookeeper", "relay", "nobody"),
    *(f"citus-{n}" for n in NUMBERS),
    *(name.format(n) for name in ("clickhouse-{}", "clickhouse-{}-native") for n in SHARDS),
    *(name.format(n) for name in ("redis-{}", "redis-{}-bus") for n in NUMBERS),
)
# Below the ephemeral range, or an outgoing connection could take a killed server's port.
PORTS = range(15_000, 32_000)


class Failure(Exception):
    """Ends the command with its message."""


@dataclass(frozen=True)
class Site:
    folder: Path
    ports: dict[str, int]
    password: str
    replicated: bool = False
    sharded: bool = False

    @staticmethod
    def exists(folder: Path) -> bool:
        return (folder / "site.json").exists()

    @classmethod
    def load(cls, folder: Path) -> Self:
        if not cls.exists(folder):
            raise Failure(f"No servers in {folder}: run `scripts/services up` first")
        return cls(folder, **json.loads((folder / "site.json").read_text()))

    @classmethod
    def prepare(cls, folder: Path, replicated: bool = False, sharded: bool = False) -> Self:
        if not cls.exists(folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            _issue_certificate(folder)
            names = [*LISTENERS, *(SHARDED_LISTENERS if sharded else ())]
            if replicated:
                names += (name.format(n) for name in MEMBER_LISTENERS for n in NUMBERS)
            ports = dict(zip(names, _free_ports(len(names)), strict=True))
            shape = {"replicated": replicated, "sharded": sharded}
            facts = {"ports": ports, "password": secrets.token_hex(12), **shape}
            (folder / "site.json").write_text(json.dumps(facts))
        site = cls.load(folder)
        if replicated > site.replicated or sharded > site.sharded:
            raise Failure(f"{folder} holds servers of another shape: choose another folder")
        return site

    @property
    def ca(self) -> Path:
        return self.folder / "ca.pem"

    @property
    def identity(self) -> Path:
        """The servers' private key, followed by their certificate."""
        return self.folder / "server.pem"

    def address(self, listener: str) -> str:
        return f"{HOST}:{self.ports[listener]}"

    def addresses(self, listener: str) -> str:
        """Those of all members, for a listener such as `etcd-{}`."""
        return ",".join(self.address(listener.format(number)) for number in NUMBERS)

    def login(self, listener: str) -> str:
        return f"{USER}:{self.password}@{self.address(listener)}"


def run(*command: str | Path, timeout: float = 120, **options: Any) -> str:
    """Run a command quietly and return its output, which is shown only if it fails."""
    done = subprocess.run(command, capture_output=True, text=True, timeout=timeout, **options)
    if done.returncode:
        raise Failure(f"{command[0]} failed:\n{done.stdout}{done.stderr}")
    return str(done.stdout)


def _free_ports(count: int) -> list[int]:
    free: set[int] = set()
    while len(free) < count:
        port = random.choice(PORTS)
        with socket.socket() as probe, suppress(OSError):
            probe.bind((HOST, port))
            free.add(port)
    return list(free)


def _issue_certificate(folder: Path) -> None:
    request = ("openssl", "req", "-x509", "-nodes", "-days", "365", "-newkey", "rsa:2048")
    run(
        *request,
        *("-subj", "/CN=Hopcount test CA", "-keyout", "ca.key", "-out", "ca.pem"),
        *("-addext", "keyUsage=critical,keyCertSign"),
        cwd=folder,
    )
    key_and_certificate = run(
        *request,
        *("-subj", "/CN=localhost", "-keyout", "-", "-CA", "ca.pem", "-CAkey", "ca.key"),
        *("-addext", "basicConstraints=critical,CA:FALSE"),
        *("-addext", f"subjectAltName=DNS:localhost,IP:{HOST}"),
        cwd=folder,
    )
    (folder / "server.pem").write_text(key_and_certificate)
    (folder / "ca.key").unlink()
