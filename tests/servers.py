"""The real Kafka, Redis, PostgreSQL and ClickHouse of scripts/services."""

import asyncio
import json
import os
import secrets
import shutil
import subprocess
import sys
import tempfile
from contextlib import contextmanager
from pathlib import Path
from urllib.parse import urlsplit

import asyncpg
import pytest

from database.hosts import Hosts
from tests.install import ROOT

NO_CITUS = "needs the extension Citus in this machine's PostgreSQL"
SCRIPT = str(ROOT / "scripts" / "services")


def _with_path(url, name):
    return urlsplit(url)._replace(path=f"/{name}").geturl()


async def _execute(url, statement):
    several = "," in urlsplit(url).netloc  # Of which one may be frozen.
    connection = await (Hosts(url, replicas=False).connect() if several else asyncpg.connect(url))
    try:
        return await connection.fetch(statement)
    finally:
        await connection.close()


def postgres(url, statement):
    return asyncio.run(_execute(url, statement))


class Servers:
    def __init__(self, folder, only=None, replicated=False, sharded=False):
        self.folder, self._only = Path(folder), [f"--only={only}"] if only else []
        self._shape = ["--replicated"] * replicated + ["--sharded"] * sharded

    def __enter__(self):
        missing = subprocess.run([SCRIPT, "check", *self._shape], capture_output=True, text=True)
        if missing.returncode:
            pytest.skip(f"the cluster shape: {(missing.stdout + missing.stderr).strip()}")
        self._run("up", *self._only, *self._shape)
        return self

    def __exit__(self, *_):
        self._run("down")

    def _run(self, verb, *names):
        command = [SCRIPT, verb, self.folder, *names]
        return subprocess.check_output(command, text=True, timeout=600).strip()

    def kill(self, name):
        """Returns the member's name, which for a replicated store is its leader's."""
        return self._run("kill", name)

    def freeze(self, name):
        return self._run("freeze", name)

    def thaw(self, name):
        self._run("thaw", name)

    def leader(self, name):
        return self._run("leader", name)

    def members(self):
        return json.loads(self._run("members"))

    def start(self, name):
        self._run("start", name)

    @property
    def has_citus(self):
        return (self.folder / "citus-1.log").exists()

    def pid(self, name):
        return int((self.folder / f"{name}.pid").read_text())

    def port(self, listener):
        return json.loads((self.folder / "site.json").read_text())["ports"][listener]

    def _written(self, file):
        lines = (self.folder / file).read_text().splitlines()
        return dict(line.removeprefix("HOPCOUNT_").split("=", 1) for line in lines)

    def clickhouse_url(self, file="env"):
        return self._written(file)["CLICKHOUSE_URL"]

    def urls(self, file="env"):
        urls, real = self._written(file), os.environ.get("HOPCOUNT_TEST_CLICKHOUSE_URL")
        if "CLICKHOUSE_URL" in urls and real and "--sharded" not in self._shape:
            urls["CLICKHOUSE_URL"] = real
        return urls

    def settings(self, file="env"):
        """The URLs, with databases and topics that no other test uses."""
        urls, name = self.urls(file), f"test_{secrets.token_hex(4)}"
        if self.has_citus:
            self._run("database", name)
        else:
            postgres(urls["DATABASE_URL"], f"CREATE DATABASE {name}")
        kafka = urls["KAFKA_URL"]
        databases = urls.keys() - {"REDIS_URL", "KAFKA_URL"}
        return {setting: _with_path(urls[setting], name) for setting in databases} | {
            "REDIS_URL": urls["REDIS_URL"],
            "KAFKA_URL": f"{kafka}{'&' if '?' in kafka else '?'}prefix={name}.",
        }


@contextmanager
def temporary_servers(**shape):
    # Not under pytest's folder, which PostgreSQL's own user cannot enter.
    folder = Path(tempfile.mkdtemp(prefix="hopcount-servers-"))
    try:
        with Servers(folder, **shape) as running:
            yield running
    finally:
        shutil.rmtree(folder)


def _fetched(name):
    """The folder into which `scripts/services install` has put other people's programs."""
    code = f"from testbed import {name} as it; print(it.FOLDER if it.is_fetched() else '', end='')"
    folder = subprocess.check_output([sys.executable, "-c", code], cwd=ROOT / "scripts", text=True)
    if not folder:
        pytest.skip("The packages of `scripts/services install`")
    return Path(folder)


def python_clients():
    return _fetched("clients")


def node_packages():
    if not shutil.which("node"):
        pytest.skip("Node")
    return str(_fetched("node"))
