"""A server of the test's own, which takes webhooks or stands for a destination."""

import json
import threading
import time
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from typing import NamedTuple

from standardwebhooks import Webhook

from tests.install import eventually


class Request(NamedTuple):
    method: str
    path: str
    headers: dict
    body: bytes
    status: int
    time: float


class Receiver(ThreadingHTTPServer):
    """`answer` takes the handler, and gives a status or one with headers and a body."""

    daemon_threads = True

    def __init__(self, answer=lambda handler: 204, host="127.0.0.1"):
        super().__init__((host, 0), _Handler)
        self.answer, self.requests = answer, []
        self.url = f"http://{host}:{self.server_port}"
        threading.Thread(target=self.serve_forever, args=[0.05], daemon=True).start()

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()

    def handle_error(self, request, address):
        pass  # A sender that was killed.

    def events(self, secret=None):
        """Those that were taken, in order, out of their batches. With a secret, verified."""
        messages = [
            Webhook(secret).verify(r.body, r.headers) if secret else json.loads(r.body)
            for r in self.requests
            if r.status < 300
        ]
        return [e for m in messages for e in (m["data"] if m.get("type") == "batch" else [m])]

    def wait_for(self, count, secret=None):
        eventually(lambda: len(self.events()), count, seconds=60)
        return self.events(secret)


class _Handler(BaseHTTPRequestHandler):
    protocol_version = "HTTP/1.1"

    def do_GET(self):
        self.body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
        answer = self.server.answer(self)
        status, headers, body = answer if isinstance(answer, tuple) else (answer, {}, b"")
        seen = (self.command, self.path, dict(self.headers), self.body, status, time.monotonic())
        self.server.requests.append(Request(*seen))
        self.send_response(status)
        for name, value in {**headers, "Content-Length": len(body)}.items():
            self.send_header(name, value)
        self.end_headers()
        if self.command != "HEAD":
            self.wfile.write(body)

    do_POST = do_HEAD = do_GET

    def log_message(self, *_):
        pass
