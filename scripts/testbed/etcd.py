"""etcd from the system's packages, in which Patroni keeps its leader's lease."""

import os
import platform
from pathlib import Path
from typing import Any

from testbed.server import Server
from testbed.site import NUMBERS


class Etcd(Server):
    kind = "etcd"

    def prepare(self) -> list[str | Path]:
        self.data.mkdir(exist_ok=True)
        peers = {f"etcd-{n}": f"http://{self.site.address(f'etcd-{n}-peers')}" for n in NUMBERS}
        clients = f"http://{self.site.address(self.name)}"
        settings = {
            "name": self.name,
            "data-dir": "data",
            "listen-client-urls": clients,
            "advertise-client-urls": clients,
            "listen-peer-urls": peers[self.name],
            "initial-advertise-peer-urls": peers[self.name],
            "initial-cluster": ",".join(f"{name}={url}" for name, url in peers.items()),
            # A busy machine must cause no election, as each one renews Patroni's leases.
            "heartbeat-interval": 300,
            "election-timeout": 3000,
        }
        return ["etcd", *(f"--{key}={value}" for key, value in settings.items())]

    def answers(self) -> bool:
        return self.reply(b"GET /health HTTP/1.0\r\n\r\n").startswith(b"HTTP/1.0 200")

    def process_options(self) -> dict[str, Any]:
        # Before 3.5 it runs on ARM only if told to.
        arm = platform.machine() == "aarch64"
        return {"env": os.environ | {"ETCD_UNSUPPORTED_ARCH": "arm64"}} if arm else {}
