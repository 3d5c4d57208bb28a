"""Run real Kafka, Redis, PostgreSQL and ClickHouse on loopback, with no Docker.

`up` writes DIR/env with the four back-end URLs, and DIR/env.tls with the same four behind TLS.
Each server has DIR/NAME.pid and DIR/NAME.log. `start DIR replica` adds a streaming replica of
PostgreSQL and writes DIR/replica.url.

`up --replicated` starts three each of postgres (under Patroni), etcd, redis, sentinel and kafka,
named as in postgres-2, and writes only DIR/env. There, `kill` and `freeze` take postgres, redis or
kafka for the member that leads, and `start` and `thaw` take them for all members.

`up --sharded` starts clickhouse-1 and clickhouse-2 as two shards, with zookeeper, behind a
round-robin balancer, and redis-1 to redis-3 as a Redis Cluster. Where Citus is installed, postgres
coordinates citus-1 and citus-2, and `start DIR citus-3` starts a spare worker.
It writes only DIR/env.
"""

import argparse
import json
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from testbed import packages
from testbed.citus import Postgreses
from testbed.clickhouse import ClickHouses
from testbed.ensemble import Ensemble
from testbed.group import Group, start_all
from testbed.kafka import Brokers, Kafka
from testbed.patroni import Patronis
from testbed.postgres import Replica
from testbed.redis_cluster import RedisNodes
from testbed.sentinel import Redises
from testbed.server import Server
from testbed.site import Failure, Site

BACK_ENDS = {
    "HOPCOUNT_DATABASE_URL": Postgreses,
    "HOPCOUNT_REDIS_URL": RedisNodes,
    "HOPCOUNT_KAFKA_URL": Kafka,
    "HOPCOUNT_CLICKHOUSE_URL": ClickHouses,
}


def groups(site: Site) -> dict[str, Group]:
    found = (Patronis(site), Redises(site), Brokers(site)) if site.replicated else ()
    return {group.name: group for group in found}


def servers(site: Site) -> dict[str, Server]:
    kinds = (ClickHouses,) if site.replicated else (Replica, *BACK_ENDS.values())
    found: list[Server] = []
    for store in (kind(site) for kind in kinds):
        found += store.members if isinstance(store, Ensemble) else [store]
    for group in groups(site).values():
        found += (*group.members, *group.electors)
    return {server.name: server for server in found}


def up(folder: Path, only: str | None, replicated: bool, sharded: bool) -> None:
    packages.install(replicated, sharded)
    site = Site.prepare(folder, replicated, sharded)
    stores = {
        setting: groups(site).get(kind.kind) or kind(site)
        for setting, kind in BACK_ENDS.items()
        if only in (None, kind.kind)
    }
    try:
        start_all(list(stores.values()))
    except BaseException:
        down(folder)
        raise
    settings: dict[str, str] = {}
    for setting, store in stores.items():
        settings |= store.settings() if isinstance(store, Group) else {setting: store.url()}
    (folder / "env").write_text("".join(f"{k}={url}\n" for k, url in settings.items()))
    if not (site.replicated or site.sharded):
        (folder / "env.tls").write_text("".join(f"{k}={s.tls_url()}\n" for k, s in stores.items()))


def down(folder: Path) -> None:
    if Site.exists(folder):
        everyone = servers(Site.load(folder)).values()
        with ThreadPoolExecutor(len(everyone)) as pool:
            list(pool.map(lambda server: server.stop(), everyone))


def members(site: Site) -> None:
    described = {
        name: {
            "pids": server.pids(),
            "ports": [port for of, port in site.ports.items() if f"{of}-".startswith(f"{name}-")],
        }
        for name, server in servers(site).items()
    }
    print(json.dumps(described))


def act(site: Site, verb: str, name: str) -> None:
    known = servers(site) | groups(site)
    if not (target := known.get(name)):
        raise Failure(f"There is no {name} in {site.folder}, only {', '.join(sorted(known))}")
    if verb == "start":
        target.start()
    elif verb == "thaw":
        for server in target.members if isinstance(target, Group) else [target]:
            server.thaw()
    else:
        server = target.await_leader() if isinstance(target, Group) else target
        if verb == "kill":
            server.kill()
        elif verb == "freeze":
            server.freeze()
        if site.replicated or verb == "leader":
            print(server.name)


def parser() -> argparse.ArgumentParser:
    root = argparse.ArgumentParser(prog="scripts/services", description=__doc__)
    verbs = root.add_subparsers(dest="verb", required=True)
    for verb, does in {
        "check": "name what is missing, and install nothing",
        "install": "install what is missing",
        "up": "install what is missing and start the servers",
        "down": "stop the servers and keep their data",
        "members": "print each server's process ids and ports, as JSON",
        "database": "make another database on Citus's coordinator and workers",
        "leader": "print the name of the member that leads, once there is one",
        "kill": "kill -9 one server",
        "start": "start one server on its old port and data",
        "freeze": "stop all processes of one server with SIGSTOP",
        "thaw": "let them go on",
    }.items():
        command = verbs.add_parser(verb, help=does)
        if verb in ("check", "install", "up"):
            # One can install for both shapes, but start only one.
            shape = command.add_mutually_exclusive_group() if verb == "up" else command
            shape.add_argument("--replicated", action="store_true", help="with failover")
            shape.add_argument("--sharded", action="store_true", help="with shards")
        if verb == "install":
            command.add_argument("also", nargs="*", metavar="PACKAGE", help="more Debian packages")
        elif verb != "check":
            command.add_argument("folder", metavar="DIR", type=lambda text: Path(text).resolve())
        if verb == "up":
            command.add_argument("--only", choices=[kind.kind for kind in BACK_ENDS.values()])
        if verb in ("database", "leader", "kill", "start", "freeze", "thaw"):
            command.add_argument("name", metavar="NAME")
    return root


def main() -> None:
    args = parser().parse_args()
    match args.verb:
        case "check":
            packages.check(args.replicated, args.sharded)
        case "install":
            packages.install(args.replicated, args.sharded, args.also)
        case "up":
            up(args.folder, args.only, args.replicated, args.sharded)
        case "down":
            down(args.folder)
        case "members":
            members(Site.load(args.folder))
        case "database":
            Postgreses(Site.load(args.folder)).create(args.name)
        case verb:
            act(Site.load(args.folder), verb, args.name)


if __name__ == "__main__":
    try:
        main()
    except (Failure, subprocess.TimeoutExpired) as failure:
        sys.exit(str(failure))
