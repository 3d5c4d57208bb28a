"""ClickHouse's engine, from chDB, behind the HTTP front in `clickhouse_front.py`."""

import sys
from pathlib import Path
from urllib.parse import quote

from testbed.server import Server
from testbed.site import DATABASE

FRONT = Path(__file__).parent.parent / "clickhouse_front.py"


class ClickHouse(Server):
    kind = "clickhouse"

    def prepare(self) -> list[str | Path]:
        self.data.mkdir(exist_ok=True)
        return [sys.executable, FRONT, self.site.folder]

    def answers(self) -> bool:
        return self.reply(b"GET /ping HTTP/1.0\r\n\r\n").startswith(b"HTTP/1.0 200")

    def url(self) -> str:
        return f"http://{self.site.login('clickhouse')}/{DATABASE}"

    def tls_url(self) -> str:
        login = self.site.login("clickhouse-tls")
        return f"https://{login}/{DATABASE}?ca_cert={quote(str(self.site.ca))}"
