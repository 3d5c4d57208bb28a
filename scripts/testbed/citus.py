"""PostgreSQL alone or, in the sharded shape where Citus is installed, with Citus's workers."""

from typing import Any

from testbed.ensemble import Ensemble
from testbed.postgres import Postgres, programs
from testbed.server import Server
from testbed.site import DATABASE, HOST, NUMBERS, SHARDS, USER


def is_installed() -> bool:
    if not (folder := programs()):
        return False
    roots = (folder.parent, folder.parent / "lib")
    return any(any(root.glob("*/citus.so")) for root in roots)


class Coordinator(Postgres):
    def settings(self) -> dict[str, object]:
        return super().settings() | {
            "shared_preload_libraries": "citus",
            "wal_level": "logical",  # To move a shard while it is written to.
            "max_worker_processes": 32,  # Each database takes one.
            "citus.shard_count": 8,
            "citus.enable_statistics_collection": "off",
        }

    def process_options(self) -> dict[str, Any]:
        # With which the servers call each other.
        return super().process_options() | {"env": {"PGPASSWORD": self.site.password}}

    def sql(self, database: str, *statements: str) -> None:
        url = f"postgresql://postgres@{self.site.address(self.name)}/{database}"
        self._run("psql", "-X", "-v", "ON_ERROR_STOP=1", url, *(f"-c{s}" for s in statements))

    def add_citus(self, database: str) -> None:
        """Each database has a cluster of its own."""
        if database != DATABASE:
            self.sql("postgres", f"CREATE DATABASE {database} OWNER {USER}")
        self.sql(database, "CREATE EXTENSION IF NOT EXISTS citus")


class Worker(Coordinator):
    kind = "citus"


class Postgreses(Ensemble):
    kind = Postgres.kind

    @property
    def has_citus(self) -> bool:
        return self.site.sharded and is_installed()

    def stages(self) -> list[list[Server]]:
        if not self.has_citus:
            return [[Postgres(self.site)]]
        return [[Coordinator(self.site), *(Worker(self.site, number) for number in SHARDS)]]

    @property
    def members(self) -> list[Server]:
        """With a worker that is spare, and starts only when it is asked to."""
        return super().members + ([Worker(self.site, NUMBERS[-1])] if self.has_citus else [])

    def start(self) -> None:
        super().start()
        if self.has_citus:
            self.create(DATABASE)

    def create(self, database: str) -> None:
        coordinator, workers = Coordinator(self.site), [Worker(self.site, n) for n in SHARDS]
        for server in (coordinator, *workers):
            server.add_citus(database)
        coordinator.sql(
            database,
            f"SELECT citus_set_coordinator_host('{HOST}', {coordinator.port})",
            *(f"SELECT citus_add_node('{HOST}', {worker.port})" for worker in workers),
        )

    def url(self) -> str:
        return Postgres(self.site).url()

    def tls_url(self) -> str:
        return Postgres(self.site).tls_url()
