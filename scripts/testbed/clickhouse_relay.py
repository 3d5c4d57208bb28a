"""Stands in for the two parts of a cluster that `clickhouse local` lacks: LISTEN SHARD...

It has no queue for `ON CLUSTER`, so this sends such a statement to each shard in turn. And it
leaves replicated tables read-only, so this makes them plain ones.
"""

import re
import sys
from contextlib import closing
from http.client import HTTPConnection
from http.server import BaseHTTPRequestHandler, HTTPServer


class Relay(BaseHTTPRequestHandler):
    def do_POST(self) -> None:
        sql = self.rfile.read(int(self.headers["Content-Length"]))
        sql = re.sub(rb" ON CLUSTER '[^']*'", b"", sql, count=1)
        sql = re.sub(rb"Replicated(\w*MergeTree\()'[^']*', '[^']*'(, )?", rb"\1", sql)
        for shard in sys.argv[2:]:
            with closing(HTTPConnection(shard)) as peer:
                peer.request(
                    "POST", self.path, sql, {"Authorization": self.headers["Authorization"]}
                )
                answer = peer.getresponse()
                body = answer.read()
            if answer.status != 200:
                break
        self.send_response(answer.status)
        if code := answer.getheader("X-ClickHouse-Exception-Code"):
            self.send_header("X-ClickHouse-Exception-Code", code)
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)


if __name__ == "__main__":
    host, port = sys.argv[1].split(":")
    HTTPServer((host, int(port)), Relay).serve_forever()
