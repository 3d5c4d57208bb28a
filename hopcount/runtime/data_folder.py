"""The data folder: what lies where, and who may use it."""

import fcntl
import os
import time
from pathlib import Path

from resilience.files import write_whole
from schemas.problems import Problem

_LOCK_SECONDS = 2  # The children of a killed server need a moment to notice.


class InUse(Problem):
    pass


class DataFolder:
    def __init__(self, root: Path) -> None:
        self.root = root
        self.links = root / "links.db"
        self.history = root / "history"
        self.spool = root / "spool"
        self.losses = root / "lost-clicks"
        self.dead_letters = root / "dead-letters"
        self.scratch = root / "scratch"
        self.key_file = root / "admin.key"
        self.secret_file = root / "secret"
        self.routes = root / "routes.db"
        self.edge_file = root / "edge.id"
        self.servers = root / "servers"
        self.url_file = root / "api.url"

    def prepare(self) -> None:
        os.umask(0o077)  # The spool holds addresses, and the database private links.
        try:
            for folder in (self.spool, self.losses, self.dead_letters, self.scratch):
                folder.mkdir(parents=True, exist_ok=True)
        except OSError as error:
            raise Problem(
                f"HOPCOUNT_DATA_DIR {self.root} cannot be used: {error.strerror}."
            ) from None

    def lock(self) -> int:
        """Held for as long as any process has the returned descriptor open."""
        self.prepare()
        descriptor = os.open(self.root / "lock", os.O_RDWR | os.O_CREAT)
        deadline = time.monotonic() + _LOCK_SECONDS
        while True:
            try:
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                return descriptor
            except BlockingIOError:
                if time.monotonic() > deadline:
                    os.close(descriptor)
                    raise InUse(
                        f"The data folder {self.root} is in use by another Hopcount."
                    ) from None
                time.sleep(0.05)


def recall(file: Path) -> str | None:
    try:
        return file.read_text().strip()
    except FileNotFoundError:
        return None


def remember(file: Path, text: str) -> None:
    if recall(file) != text:
        write_whole(file, f"{text}\n".encode())
