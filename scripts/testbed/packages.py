"""What the servers need from this machine, and how to get it on Debian or Ubuntu."""

import os
import re
import shutil
import subprocess
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path

from testbed import clickhouse, clients, kafka, node, patroni, postgres, zookeeper
from testbed.site import Failure, run

POLICY = Path("/usr/sbin/policy-rc.d")


def missing(replicated: bool, sharded: bool) -> list[str]:
    """The Debian names of the packages that are needed and absent."""
    present = {
        "default-jre-headless": _java_version() >= 17,
        "maven": kafka.JARS.exists() or shutil.which("mvn"),
        "redis-server": shutil.which("redis-server"),
        "postgresql": postgres.programs(),
        "npm": (clickhouse.LIBRARY.exists() and node.is_fetched()) or shutil.which("npm"),
        "haproxy": clickhouse.haproxy(),
        "openssl": shutil.which("openssl"),
        "procps": shutil.which("pgrep"),
    }
    if replicated:
        present |= {"etcd-server": shutil.which("etcd"), "python3": patroni.PYTHON.exists()}
    if sharded:
        present |= {"libzookeeper-java": zookeeper.JAR.exists()}
    return [package for package, found in present.items() if not found]


def check(replicated: bool, sharded: bool) -> None:
    _require(missing(replicated, sharded))


def install(replicated: bool, sharded: bool, also: Sequence[str] = ()) -> None:
    wanted = [*missing(replicated, sharded), *also]
    if wanted and os.geteuid() == 0 and shutil.which("apt-get"):
        _apt_install(wanted)
    elif also:
        raise Failure(f"Installing {', '.join(also)} takes root and apt-get")
    _require(missing(replicated, sharded))
    if not kafka.JARS.exists():
        kafka.fetch_jars()
    if not clickhouse.LIBRARY.exists():
        clickhouse.fetch()
    if not node.is_fetched():
        node.fetch()
    if not clients.is_fetched():
        clients.fetch()
    if replicated and not patroni.library().exists():
        patroni.fetch()


def _require(absent: list[str]) -> None:
    if absent:
        names = ", ".join(absent).replace("default-jre-headless", "Java 17 or newer")
        raise Failure(f"The test servers need: {names}")


def _java_version() -> int:
    if not shutil.which("java"):
        return 0
    banner = subprocess.run(["java", "-version"], capture_output=True, text=True, timeout=60)
    found = re.search(r'version "(\d+)', banner.stderr)
    return int(found[1]) if found else 0


def _apt_install(wanted: Sequence[str]) -> None:
    apt = ("apt-get", "-qq", "-o", "Acquire::Retries=3", "-o", "DPkg::Lock::Timeout=300")
    environment = os.environ | {"DEBIAN_FRONTEND": "noninteractive"}
    run(*apt, "update", timeout=600)
    with _no_system_servers():
        run(*apt, "install", "--no-install-recommends", *wanted, env=environment, timeout=1200)


@contextmanager
def _no_system_servers() -> Iterator[None]:
    """Debian starts each server that it installs, unless a policy script answers 101."""
    saved = POLICY.with_name("policy-rc.d.before-hopcount")
    if POLICY.exists():
        POLICY.rename(saved)
    try:
        POLICY.write_text("#!/bin/sh\nexit 101\n")
        POLICY.chmod(0o755)
        yield
    finally:
        POLICY.unlink(missing_ok=True)
        if saved.exists():
            saved.rename(POLICY)
