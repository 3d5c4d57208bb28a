"""What each child process runs. A role's `run` returns only by being cancelled."""

import socket
from dataclasses import dataclass
from pathlib import Path

from hopcount.runtime.processes import Processes, announce
from hopcount.settings import Settings


@dataclass(frozen=True)
class Child:
    name: str
    settings: Settings
    listener: int
    run_folder: Path
    names: list[str]
    secret: bytes  # From the supervisor, so that a restart needs no database.

    @property
    def socket(self) -> socket.socket:
        return socket.socket(fileno=self.listener)

    @property
    def processes(self) -> Processes:
        return Processes(self.run_folder, self.names)

    async def be_ready(self) -> None:
        """Answers probes until the role is cancelled."""
        await (await announce(self.run_folder, self.name)).serve_forever()
