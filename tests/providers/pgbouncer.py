"""A real PgBouncer on loopback, with its default settings."""

import os
import shutil
import subprocess
from contextlib import contextmanager
from urllib.parse import urlsplit

import pytest

from tests.install import eventually, free_port, is_listening

PGBOUNCER = shutil.which("pgbouncer", path=f"{os.environ['PATH']}:/usr/sbin")


@contextmanager
def pgbouncer(folder, url, mode):
    """Yields the URL that leads through it to `url`."""
    if not PGBOUNCER:
        pytest.skip("needs PgBouncer")
    server, port = urlsplit(url), free_port()
    (folder / "users").write_text(f'"{server.username}" "{server.password}"\n')
    lines = (
        *("[databases]", f"* = host={server.hostname} port={server.port}"),
        *("[pgbouncer]", "listen_addr = 127.0.0.1", f"listen_port = {port}", "unix_socket_dir ="),
        *("auth_type = scram-sha-256", "auth_file = users", f"pool_mode = {mode}"),
    )
    (folder / "pgbouncer.ini").write_text("".join(f"{line}\n" for line in lines))
    user = ["--user", "nobody"] if os.geteuid() == 0 else []  # It refuses to run as root.
    with subprocess.Popen([PGBOUNCER, *user, "pgbouncer.ini"], cwd=folder) as process:
        try:
            eventually(lambda: is_listening(port))
            yield url.replace(f":{server.port}/", f":{port}/")
        finally:
            process.kill()
