"""Redis from the system's packages. A restart loads the last snapshot, if one was saved."""

from pathlib import Path
from urllib.parse import quote

from testbed.server import Server
from testbed.site import HOST, USER


class Redis(Server):
    kind = "redis"

    def prepare(self) -> list[str | Path]:
        self.data.mkdir(exist_ok=True)
        site = self.site
        return [
            *("redis-server", "--bind", HOST, "--port", str(self.port)),
            *("--tls-port", str(site.ports["redis-tls"]), "--tls-auth-clients", "no"),
            *("--tls-cert-file", site.identity, "--tls-key-file", site.identity),
            *("--user", USER, "on", f">{site.password}", "~*", "&*", "+@all"),
        ]

    def answers(self) -> bool:
        return self.reply(b"PING\r\n").startswith(b"+PONG")

    def url(self) -> str:
        return f"redis://{self.site.address('redis')}/0"

    def tls_url(self) -> str:
        return f"rediss://{self.site.login('redis-tls')}/0?ssl_ca_certs={quote(str(self.site.ca))}"
