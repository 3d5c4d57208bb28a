"""A real `hopcount edge`, which knows only its origin's address and a key."""

import secrets
import sqlite3
from contextlib import closing

from tests.faults.rig import scrape
from tests.install import Install, eventually, free_port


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

    def leads(self, code, expected, **options):
        """Waits until every worker gives this location or status. HEAD is no person's click."""

        def answers():
            seen = [self.visit(code, "HEAD", **options) for _ in range(12)]
            return {answer.headers.get("Location", answer.status_code) for answer in seen}

        eventually(answers, {expected})

    def on_disk(self, code):
        with closing(sqlite3.connect(self.data / "routes.db")) as file:
            return file.execute("SELECT 1 FROM routes WHERE key = ?", [f"/{code}"]).fetchall()

    def listed(self):
        edges = self._origin.api.ok("GET", "/status")["edges"]
        return next((edge for edge in edges if edge["key"] == self.name), None)

    def metric(self, name):
        return sum(sample.value for sample in scrape(self.probes) if sample.name == name)
