"""A real `hopcount edge`, which knows only its origin's address and a key."""

import secrets

from tests.faults.rig import scrape
from tests.install import Install, free_port


class Edge(Install):
    def __init__(self, folder, origin, url, trusts=None, **settings):
        self.name, self._origin, self._trusts = f"edge-{secrets.token_hex(4)}", origin, trusts
        key = origin.api.ok("POST", "/keys", {"name": self.name, "role": "edge"})["key"]
        probes = f"127.0.0.1:{free_port()}"
        ours = {"API_URL": url, "API_KEY": key, "API_LISTEN": None, "PROBE_LISTEN": probes}
        super().__init__(folder, **ours | settings)
        self.probes = f"http://{probes}"

    def environ(self, **changes):
        trust = {"SSL_CERT_FILE": str(self._trusts)} if self._trusts else {}
        return super().environ(**changes) | trust

    def start(self, **changes):
        self.server = self.spawn("edge", **changes)
        self.wait_ready(self.server, self.probes)
        return self

    def listed(self):
        edges = self._origin.api.ok("GET", "/status")["edges"]
        return next((edge for edge in edges if edge["key"] == self.name), None)

    def metric(self, name):
        return sum(sample.value for sample in scrape(self.probes) if sample.name == name)
