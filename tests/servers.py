"""The real Kafka, Redis, PostgreSQL and ClickHouse of scripts/services."""

import asyncio
import os
import secrets
import subprocess
from pathlib import Path
from urllib.parse import urlsplit

import asyncpg
import pytest

from tests.install import ROOT

SCRIPT = str(ROOT / "scripts" / "services")


def _with_path(url, name):
    return urlsplit(url)._replace(path=f"/{name}").geturl()


async def _execute(url, statement):
    connection = await asyncpg.connect(url)
    try:
        return await connection.fetch(statement)
    finally:
        await connection.close()


def postgres(url, statement):
    return asyncio.run(_execute(url, statement))


class Servers:
    def __init__(self, folder, only=None):
        self.folder, self._only = Path(folder), [f"--only={only}"] if only else []

    def __enter__(self):
        missing = subprocess.run([SCRIPT, "check"], capture_output=True, text=True)
        if missing.returncode:
            pytest.skip(f"the cluster shape: {(missing.stdout + missing.stderr).strip()}")
        self._run("up", *self._only)
        return self

    def __exit__(self, *_):
        self._run("down")

    def _run(self, verb, *names):
        subprocess.run([SCRIPT, verb, self.folder, *names], check=True, timeout=600)

    def kill(self, name):
        self._run("kill", name)

    def start(self, name):
        self._run("start", name)

    def pid(self, name):
        return int((self.folder / f"{name}.pid").read_text())

    def urls(self, file="env"):
        lines = (self.folder / file).read_text().splitlines()
        urls = dict(line.removeprefix("HOPCOUNT_").split("=", 1) for line in lines)
        if "CLICKHOUSE_URL" in urls and (real := os.environ.get("HOPCOUNT_TEST_CLICKHOUSE_URL")):
            urls["CLICKHOUSE_URL"] = real
        return urls

    def settings(self, file="env"):
        """The four URLs, with databases and topics that no other test uses."""
        urls, name = self.urls(file), f"test_{secrets.token_hex(4)}"
        postgres(urls["DATABASE_URL"], f"CREATE DATABASE {name}")
        kafka = urls["KAFKA_URL"]
        return {
            "DATABASE_URL": _with_path(urls["DATABASE_URL"], name),
            "REDIS_URL": urls["REDIS_URL"],
            "KAFKA_URL": f"{kafka}{'&' if '?' in kafka else '?'}prefix={name}.",
            "CLICKHOUSE_URL": _with_path(urls["CLICKHOUSE_URL"], name),
        }
