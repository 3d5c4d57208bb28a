"""A real Hopcount install for tests: real processes, driven over HTTP."""

import os
import secrets
import signal
import socket
import sqlite3
import subprocess
import sys
import time
from contextlib import closing, suppress
from itertools import cycle, islice
from pathlib import Path

import psutil
import requests
from prometheus_client.parser import text_string_to_metric_families

ROOT = Path(__file__).resolve().parent.parent
HOPCOUNT = str(Path(sys.executable).with_name("hopcount"))
CHROME = (
    "Mozilla/5.0 (Windows NT 10.0; Win64; x64) AppleWebKit/537.36 (KHTML, like Gecko) "
    "Chrome/126.0.0.0 Safari/537.36"
)


# Below the ephemeral range and the test servers', so that nothing takes one before we bind it.
# Each parallel worker has its own share.
_WORKER = int(os.environ.get("PYTEST_XDIST_WORKER", "gw0").removeprefix("gw"))
_SHARE = range(7_000 + _WORKER, 15_000, int(os.environ.get("PYTEST_XDIST_WORKER_COUNT", "1")))
_PORTS = cycle(secrets.SystemRandom().sample(_SHARE, len(_SHARE)))


def free_port():
    for port in islice(_PORTS, len(_SHARE)):
        with suppress(OSError), socket.create_server(("127.0.0.1", port)):
            return port
    raise OSError("no port is free")


def is_listening(port):
    with suppress(OSError), socket.create_connection(("127.0.0.1", port)):
        return True


def eventually(probe, expected=True, seconds=30):
    """Polls until `probe()` equals `expected`, or for True is truthy, and returns that value."""
    deadline = time.monotonic() + seconds
    while True:
        value = probe()
        if bool(value) if expected is True else value == expected:
            return value
        assert time.monotonic() < deadline, f"still {value!r}, not {expected!r}"
        time.sleep(0.05)


class Api(requests.Session):
    """Takes paths below /api/v1."""

    def __init__(self, url, key):
        super().__init__()
        self.trust_env = False
        self.base = f"{url}/api/v1"
        self.headers["Authorization"] = f"Bearer {key}"

    def request(self, method, url, **options):
        return super().request(method, self.base + url, **{"timeout": 90, **options})

    def ok(self, method, path, json=None, **params):
        response = self.request(method, path, json=json, params=params)
        assert response.ok, response.text
        return response.json() if response.content else None


class Install:
    """`settings` are named without HOPCOUNT_. None leaves one unset."""

    def __init__(self, folder, program=HOPCOUNT, **settings):
        self.program = program
        self.folder = Path(folder)
        self.folder.mkdir(parents=True, exist_ok=True)
        self.data = self.folder / "data"
        self.settings = {
            "DATA_DIR": self.data,
            "LISTEN": f"127.0.0.1:{free_port()}",
            "API_LISTEN": f"127.0.0.1:{free_port()}",
            "API_KEY": "hc_" + secrets.token_urlsafe(16),
            "WORKERS": 2,
            **settings,
        }
        self.url = f"http://{self.settings['LISTEN']}"
        self.api_url = f"http://{self.settings['API_LISTEN']}"
        self.key = self.settings["API_KEY"]
        self.api = Api(self.api_url, self.key)
        self.server = self.group = None
        self._spawned = []

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.api.close()
        for process in self._spawned:
            process.kill()
            process.wait()

    def environ(self, **changes):
        inherited = {k: v for k, v in os.environ.items() if not k.startswith("HOPCOUNT_")}
        settings = {**self.settings, **changes}
        ours = {f"HOPCOUNT_{k}": str(v) for k, v in settings.items() if v is not None}
        return inherited | ours

    @property
    def log(self):
        return (self.folder / "log").read_text()

    def spawn(self, *arguments, **changes):
        """Starts `hopcount ARGUMENTS` in the background, with its output in `log`."""
        with (self.folder / "log").open("ab") as log:
            process = subprocess.Popen(
                [self.program, *arguments],
                env=self.environ(**changes),
                cwd=self.folder,
                stdin=subprocess.DEVNULL,
                stdout=log,
                stderr=log,
                group=self.group,
            )
        self._spawned.append(process)
        return process

    def wait_ready(self, process, url=None):
        def ready():
            assert process.poll() is None, self.log
            with suppress(requests.RequestException):
                return requests.get(f"{url or self.api_url}/readyz", timeout=5).ok

        eventually(ready, seconds=120)

    def start(self, **changes):
        self.server = self.spawn("serve", **changes)
        self.wait_ready(self.server)
        return self

    def stop(self, how=signal.SIGTERM):
        self.server.send_signal(how)
        self.api.close()
        return self.server.wait(10)

    def children(self, parent=None):
        """Process ids by name, such as redirect-1, api, ship and stream-store."""
        return {
            words[words.index("-m") + 2]: process.pid
            for process in psutil.process_iter(["ppid", "cmdline"])
            if process.info["ppid"] == (parent or self.server).pid
            and "-m" in (words := process.info["cmdline"] or ())
        }

    def run(self, *arguments, check=True, input=None, **changes):
        """Runs `hopcount ARGUMENTS` to its end."""
        done = subprocess.run(
            [self.program, *map(str, arguments)],
            env=self.environ(**changes),
            cwd=self.folder,
            input=input,
            capture_output=True,
            text=True,
            timeout=200,
        )
        assert not check or done.returncode == 0, done.stderr
        return done

    def shorten(self, long_url="https://example.com/", **fields):
        return self.api.ok("POST", "/urls", {"long_url": long_url, **fields})

    def api_as(self, role, **fields):
        new = {"name": f"{role}-{secrets.token_hex(4)}", "role": role, **fields}
        return Api(self.api_url, self.api.ok("POST", "/keys", new)["key"])

    def visit(
        self, path, method="GET", *, agent=CHROME, ip=None, headers=(), data=None, through=None
    ):
        """A new connection each time, so that visits spread over the workers."""
        sent = {"User-Agent": agent, "X-Forwarded-For": ip, **dict(headers)}
        with requests.Session() as session:
            session.trust_env = False
            # No redirect is ever followed, or even parsed.
            session.get_redirect_target = lambda response: None
            request = session.prepare_request(requests.Request(method, self.url, sent, data=data))
            request.url = f"{through or self.url}/{path}"
            return session.send(request, allow_redirects=False, timeout=30)

    def leads(self, code, expected, **options):
        """Waits until every worker gives this location or status. HEAD is no person's click."""

        def answers():
            seen = [self.visit(code, "HEAD", **options) for _ in range(12)]
            return {answer.headers.get("Location", answer.status_code) for answer in seen}

        eventually(answers, {expected})

    def on_disk(self, code):
        with closing(sqlite3.connect(self.data / "routes.db")) as file:
            return file.execute("SELECT 1 FROM routes WHERE key = ?", [f"/{code}"]).fetchall()

    def stats(self, code, **params):
        return self.api.ok("GET", f"/urls/{code}/stats", **params)

    def live(self, code, **params):
        return self.api.ok("GET", f"/urls/{code}/live", **params)

    def counted(self, code, clicks, bots=0, **params):
        """Waits until the history holds exactly this, and returns the report."""
        scope = {"domain": params.get("domain"), "by": ""}
        eventually(lambda: totals(self.stats(code, **scope)), (clicks, bots), seconds=60)
        return self.stats(code, **params)

    def metric(self, name, **labels):
        """The sum over all processes of the samples that have these labels."""
        text = requests.get(f"{self.api_url}/metrics", headers=self.api.headers, timeout=30).text
        return sum(
            sample.value
            for family in text_string_to_metric_families(text)
            for sample in family.samples
            if sample.name == name and labels.items() <= sample.labels.items()
        )


def totals(report):
    return report["clicks"], report["bots"]


def breakdown(report, dimension):
    return {row["value"]: row["clicks"] for row in report["by"][dimension]}
