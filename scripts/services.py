"""Run real Kafka, Redis, PostgreSQL and ClickHouse on loopback, with no Docker.

`up` writes DIR/env with the four back-end URLs, and DIR/env.tls with the same four behind TLS.
Each server has DIR/NAME.pid and DIR/NAME.log. `start DIR replica` adds a streaming replica of
PostgreSQL and writes DIR/replica.url.
"""

import argparse
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from testbed import packages
from testbed.clickhouse import ClickHouse
from testbed.kafka import Kafka
from testbed.postgres import Postgres, Replica
from testbed.redis import Redis
from testbed.server import Server
from testbed.site import Failure, Site

BACK_ENDS: dict[str, type[Server]] = {
    "HOPCOUNT_DATABASE_URL": Postgres,
    "HOPCOUNT_REDIS_URL": Redis,
    "HOPCOUNT_KAFKA_URL": Kafka,
    "HOPCOUNT_CLICKHOUSE_URL": ClickHouse,
}
SERVERS: dict[str, type[Server]] = {Replica.name: Replica}
SERVERS |= {kind.name: kind for kind in BACK_ENDS.values()}


def up(folder: Path, only: str | None) -> None:
    packages.install()
    packages.check()
    site = Site.prepare(folder)
    servers = {
        setting: kind(site) for setting, kind in BACK_ENDS.items() if only in (None, kind.name)
    }
    try:
        with ThreadPoolExecutor(len(servers)) as pool:
            list(pool.map(Server.start, servers.values()))
    except BaseException:
        down(folder)
        raise
    (folder / "env").write_text("".join(f"{k}={s.url()}\n" for k, s in servers.items()))
    (folder / "env.tls").write_text("".join(f"{k}={s.tls_url()}\n" for k, s in servers.items()))


def down(folder: Path) -> None:
    if Site.exists(folder):
        for kind in SERVERS.values():
            kind(Site.load(folder)).stop()


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(prog="scripts/services", description=__doc__)
    verbs = root.add_subparsers(dest="verb", required=True)
    verbs.add_parser("check", help="name what is missing, and install nothing")
    install = verbs.add_parser("install", help="install what is missing")
    install.add_argument("also", nargs="*", metavar="PACKAGE", help="more Debian packages")
    for verb, does in {
        "up": "install what is missing and start the servers",
        "down": "stop the servers and keep their data",
        "kill": "kill -9 one server",
        "start": "start one server on its old port and data",
    }.items():
        command = verbs.add_parser(verb, help=does)
        command.add_argument("folder", metavar="DIR", type=lambda text: Path(text).resolve())
        if verb == "up":
            command.add_argument("--only", choices=[kind.name for kind in BACK_ENDS.values()])
        if verb in ("kill", "start"):
            command.add_argument("name", choices=SERVERS)
    return root


def main() -> None:
    args = parser().parse_args()
    match args.verb:
        case "check":
            packages.check()
        case "install":
            packages.install(args.also)
        case "up":
            up(args.folder, args.only)
        case "down":
            down(args.folder)
        case "kill":
            SERVERS[args.name](Site.load(args.folder)).kill()
        case "start":
            SERVERS[args.name](Site.load(args.folder)).start()


if __name__ == "__main__":
    try:
        main()
    except (Failure, subprocess.TimeoutExpired) as failure:
        sys.exit(str(failure))
