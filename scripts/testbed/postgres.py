"""PostgreSQL from the system's packages, and a streaming replica of it."""

import os
import pwd
import shutil
import signal
import subprocess
import tempfile
from pathlib import Path
from typing import Any
from urllib.parse import quote

from testbed.server import Server
from testbed.site import DATABASE, HOST, USER, run

# PostgreSQL refuses to run as root.
OWNER = pwd.getpwnam("nobody") if os.geteuid() == 0 else None


def programs() -> Path | None:
    """The folder of PostgreSQL's programs. Debian keeps them off the PATH."""
    if found := shutil.which("initdb"):
        return Path(found).resolve().parent
    installed = (initdb.parent for initdb in Path("/usr/lib/postgresql").glob("*/bin/initdb"))
    return max(installed, key=lambda folder: float(folder.parent.name), default=None)


class Postgres(Server):
    kind = "postgres"
    # A fast shutdown, which also frees the shared memory that a kill would leave behind.
    stop_signal = signal.SIGINT

    def prepare(self) -> list[str | Path]:
        self.make_files()
        options = [f"--{key}={value}" for key, value in self.settings().items()]
        return [_program("postgres"), "-D", "cluster", *options]

    def make_files(self) -> None:
        self.data.mkdir(exist_ok=True)
        if OWNER and not self.data.is_symlink():
            self._hand_over(OWNER)
        if not (self.data / "cluster").exists():
            self.create()
        # PostgreSQL would take a killed process that nobody has reaped for a live one.
        (self.data / "cluster/postmaster.pid").unlink(missing_ok=True)
        # The key must belong to the server's own user, and to nobody else.
        identity = self.data / "server.pem"
        shutil.copy(self.site.identity, identity)
        identity.chmod(0o600)
        if OWNER:
            os.chown(identity, OWNER.pw_uid, OWNER.pw_gid)

    def settings(self) -> dict[str, object]:
        return {
            "listen_addresses": HOST,
            "port": self.port,
            "unix_socket_directories": "",
            "max_connections": 200,
            "shared_buffers": "32MB",
            "dynamic_shared_memory_type": "mmap",
            "wal_keep_size": "256MB",
            "wal_retrieve_retry_interval": "250ms",
            "ssl": "on",
            "ssl_cert_file": "../server.pem",
            "ssl_key_file": "../server.pem",
        }

    def create(self) -> None:
        self._run("initdb", "-D", "cluster", "-U", "postgres", "--no-sync", "--locale=C.UTF-8")
        (self.data / "cluster/pg_hba.conf").write_text(
            f"host all all {HOST}/32 scram-sha-256\nhost replication all {HOST}/32 scram-sha-256\n"
        )
        # The grants let a test hold the replica back. Made in the template, they reach every
        # database that is created later.
        statements = (
            f"CREATE ROLE {USER} LOGIN CREATEDB REPLICATION PASSWORD '{self.site.password}'\n"
            f"ALTER ROLE postgres PASSWORD '{self.site.password}'\n"
            f"GRANT pg_monitor TO {USER}\n"
            f"GRANT EXECUTE ON FUNCTION pg_wal_replay_pause(), pg_wal_replay_resume() TO {USER}\n"
            f"CREATE DATABASE {DATABASE} OWNER {USER}\n"
        )
        single = ("postgres", "--single", "-F", "-D", "cluster", "--exit_on_error=on", "template1")
        self._run(*single, input=statements)

    def answers(self) -> bool:
        command = [_program("pg_isready"), "--quiet", "--dbname", self.url()]
        return subprocess.run(command, timeout=30).returncode == 0

    def stop(self) -> None:
        super().stop()
        if self.data.is_symlink():
            outside = self.data.resolve()
            self.data.unlink()
            shutil.move(outside, self.data)

    def url(self) -> str:
        return f"postgresql://{self.site.login(self.name)}/{DATABASE}"

    def tls_url(self) -> str:
        return f"{self.url()}?sslmode=verify-full&sslrootcert={quote(str(self.site.ca))}"

    def process_options(self) -> dict[str, Any]:
        if not OWNER:
            return {}
        return {"user": OWNER.pw_uid, "group": OWNER.pw_gid, "extra_groups": [], "env": {}}

    def _hand_over(self, owner: pwd.struct_passwd) -> None:
        """Move the data to where its owner can reach it, as root's folders are often closed."""
        outside = Path(tempfile.mkdtemp(prefix=f"hopcount-{self.name}-", dir="/tmp"))
        for entry in self.data.iterdir():
            shutil.move(entry, outside)
        run("chown", "-R", f"{owner.pw_uid}:{owner.pw_gid}", outside)
        self.data.rmdir()
        self.data.symlink_to(outside)

    def _run(self, program: str, *arguments: str, **options: Any) -> None:
        run(_program(program), *arguments, cwd=self.data, **self.process_options(), **options)


class Replica(Postgres):
    kind = "replica"

    def create(self) -> None:
        self._run(
            *("pg_basebackup", "-D", "cluster", "--dbname", Postgres(self.site).url()),
            *("--write-recovery-conf", "--checkpoint=fast", "--no-sync"),
        )

    def start(self) -> None:
        super().start()
        (self.site.folder / "replica.url").write_text(f"{self.url()}\n")


def _program(name: str) -> Path:
    return (programs() or Path()) / name
