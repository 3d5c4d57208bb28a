"""ClickHouse's own HTTP and native handlers, from the library that its makers publish on npm.

That is `clickhouse local`, told to listen. It has users and grants, but no TLS, no `ON CLUSTER`
and no port between replicas. HAProxy stands before it for TLS, and as the balancer of two shards.
It hands statements with `ON CLUSTER` to `clickhouse_relay.py`, and all else to a shard.
"""

import os
import platform
import shutil
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote

from testbed.ensemble import Ensemble
from testbed.kafka import CACHE
from testbed.server import Server
from testbed.site import DATABASE, HOST, SHARDS, run
from testbed.zookeeper import ZooKeeper

VERSION = "26.7.3-stable.1"
LIBRARY = CACHE / f"libchdb-{VERSION}.so"
CLUSTER = "hopcount"

_HERE = Path(__file__).parent
_DEPLOY = _HERE.parents[1] / "deploy"
_PING = b"GET /ping HTTP/1.0\r\n\r\n"
# The process ends with its last query.
_SERVE = """
SYSTEM START LISTEN TCP; SYSTEM START LISTEN HTTP;
SELECT sleep(3) FROM numbers() SETTINGS max_block_size = 1 FORMAT Null
"""


def haproxy() -> str | None:
    """Debian leaves its folder out of an ordinary user's PATH."""
    return shutil.which("haproxy") or shutil.which("/usr/sbin/haproxy")


def fetch() -> None:
    processor = "arm64" if platform.machine() in ("aarch64", "arm64") else "x64"
    system = f"linux-{processor}-gnu" if sys.platform == "linux" else f"darwin-{processor}"
    CACHE.mkdir(parents=True, exist_ok=True)
    with tempfile.TemporaryDirectory(dir=CACHE) as scratch:
        package = f"@chdb/lib-{system}@{VERSION}"
        archive = run("npm", "pack", "--silent", package, cwd=scratch, timeout=900).strip()
        run("tar", "xzf", archive, "package/libchdb.so", cwd=scratch, timeout=600)
        Path(scratch, "package/libchdb.so").rename(LIBRARY)


def _xml(**elements: object) -> str:
    return "".join(f"<{name}>{content}</{name}>" for name, content in elements.items())


class ClickHouse(Server):
    kind = "clickhouse"

    def prepare(self) -> list[str | Path]:
        (self.data / "users.d").mkdir(parents=True, exist_ok=True)
        # Without this folder, the first start would leave out the work that follows a DROP.
        (self.data / "data/metadata").mkdir(parents=True, exist_ok=True)
        users = {
            "users.xml": _HERE / "clickhouse_users.xml",
            "users.d/hopcount.xml": _DEPLOY / "clickhouse-users.xml",
        }
        for name, source in users.items():
            (self.data / name).write_text(source.read_text())
        (self.data / "config.xml").write_text(_xml(clickhouse=self._config()))
        return [
            *(sys.executable, _HERE / "clickhouse_main.py", LIBRARY),
            *("--config-file=config.xml", f"--path={self.data}/data", "--log-level=warning"),
            f"--query={_SERVE}",
        ]

    def process_options(self) -> dict[str, Any]:
        passwords = dict.fromkeys(("PASSWORD", "ANALYST_PASSWORD"), self.site.password)
        return {"env": os.environ | passwords}

    def answers(self) -> bool:
        return b" 200 " in self.reply(_PING)

    def _config(self) -> str:
        ports = self.site.ports
        config = _xml(
            listen_host=HOST,
            http_port=self.port,
            tcp_port=ports[f"{self.name}-native"],
            users_config="users.xml",
        )
        if not self.number:
            return config
        one, two = (ports[f"clickhouse-{n}-native"] for n in SHARDS)
        clusters = {
            CLUSTER: self._cluster([one], [two]),
            "default": self._cluster([one, two]),  # As on ClickHouse Cloud.
            "lame": self._cluster([one, ports["nobody"]], [two]),  # A replica is away.
            "grown": self._cluster([one], [two], [ports["nobody"]]),
        }
        return config + _xml(
            remote_servers=_xml(**clusters),
            macros=_xml(shard=self.number, replica=self.name),
            zookeeper=_xml(node=_xml(host=HOST, port=ports["zookeeper"])),
        )

    def _cluster(self, *shards: list[int]) -> str:
        # With a secret, a query runs as its own user on every shard.
        cluster = _xml(secret=self.site.password)
        for ports in shards:
            replicas = "".join(_xml(replica=_xml(host=HOST, port=port)) for port in ports)
            cluster += _xml(shard=_xml(internal_replication="true") + replicas)
        return cluster


class Relay(Server):
    kind = "relay"

    def prepare(self) -> list[str | Path]:
        self.data.mkdir(exist_ok=True)
        shards = (self.site.address(f"clickhouse-{n}") for n in SHARDS)
        return [
            sys.executable,
            _HERE / "clickhouse_relay.py",
            self.site.address(self.name),
            *shards,
        ]

    def answers(self) -> bool:
        return self.reply(_PING).startswith(b"HTTP/")


class Balancer(Server):
    """Sends each request to the next server, even on a connection that is kept alive."""

    kind = "balancer"

    def __init__(self, servers: Sequence[Server]) -> None:
        super().__init__(servers[0].site)
        self._servers = servers

    def prepare(self) -> list[str | Path]:
        self.data.mkdir(exist_ok=True)
        address = self.site.address
        lines = [
            # A query's parameters are in its URL.
            *("global", "maxconn 200", "nbthread 1", "tune.bufsize 1100000"),
            *("defaults", "mode http"),
            *(f"timeout {side} 1h" for side in ("connect", "client", "server")),
            *("listen clickhouse", "balance roundrobin", "option redispatch 1"),
            f"bind {address(self.name)}",
            f"bind {address('clickhouse-tls')} ssl crt {self.site.identity}",
            *(f"server {server.name} {address(server.name)}" for server in self._servers),
        ]
        if self.site.sharded:
            lines += (
                "option http-buffer-request",
                "use_backend relay if { req.body -m reg '^(CREATE|ALTER|DROP) [^(]* ON CLUSTER ' }",
                *("backend relay", f"server relay {address('relay')}"),
            )
        (self.data / "haproxy.cfg").write_text("".join(f"{line}\n" for line in lines))
        return [str(haproxy()), "-db", "-f", "haproxy.cfg"]

    def answers(self) -> bool:
        return self.reply(_PING).startswith(b"HTTP/")


class ClickHouses(Ensemble):
    kind = ClickHouse.kind

    def stages(self) -> list[list[Server]]:
        if not self.site.sharded:
            alone = ClickHouse(self.site)
            return [[alone], [Balancer([alone])]]
        shards: list[Server] = [ClickHouse(self.site, number) for number in SHARDS]
        return [[ZooKeeper(self.site), Relay(self.site)], shards, [Balancer(shards)]]

    def url(self) -> str:
        if self.site.sharded:
            return f"http://{self.site.login('balancer')}/{DATABASE}?cluster={CLUSTER}"
        return f"http://{self.site.login('clickhouse')}/{DATABASE}"

    def tls_url(self) -> str:
        login = self.site.login("clickhouse-tls")
        return f"https://{login}/{DATABASE}?ca_cert={quote(str(self.site.ca))}"
