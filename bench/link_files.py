"""Links as files: importing them, exporting them, and restoring a backup."""

import csv
import json
import os
import random
import secrets
from collections import defaultdict
from contextlib import ExitStack, closing, contextmanager, suppress
from datetime import UTC, datetime, timedelta

import psutil

from bench.harness import compared, folder, released, show
from bench.sample_links import WORDS, wait_for_copy
from links.codes import ALPHABET
from tests.install import CHROME, HOPCOUNT, Install
from tests.servers import Servers, postgres

_EXPORTS = 3
_START = datetime(2025, 1, 1, tzinfo=UTC)
_FOREIGN = ["Café", "Größe", "春节活动", "новости", "🎉"]


def _yourls_row(n, links, chance):
    words = chance.choices(WORDS, k=chance.randint(1, 5))
    # Some hosts are common and most are rare, as in any real list.
    host = f"{WORDS[n % 12]}{int(links ** chance.random())}.example.{'com' if n % 3 else 'org'}"
    url = f"https://{host}/{'/'.join(words[:3])}/{chance.getrandbits(32):x}"
    if n % 4 == 0:
        url += f"?utm_source={words[0]}&utm_campaign={n % 500}"
    if n % 10 == 0:
        words.append(chance.choice(_FOREIGN))
    if n % 100 == 0:
        url += f"#{words[-1]}"
    start = f"{words[0]}-" if n % 5 == 0 else "".join(chance.choices(ALPHABET, k=2)) + "_"
    title = "" if n % 20 == 1 else f'{" ".join(words).capitalize()}, "{host}"'
    made = f"{_START - timedelta(days=3650) * (1 - n / links):%Y-%m-%d %H:%M:%S}"
    clicks = int(chance.paretovariate(0.7) - 1) % 10**6
    return f"{start}{n:x}", url, title, made, f"192.0.2.{n % 256}", clicks


def _write_samples(path, links):
    """YOURLS's `url` table, and as many clicks, spread over a year."""
    chance = random.Random(1)
    rows = [_yourls_row(n, links, chance) for n in range(links)]
    with (path / "yourls.csv").open("w", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [("keyword", "url", "title", "timestamp", "ip", "clicks"), *rows]
        )
    with (path / "clicks.jsonl").open("w") as file:
        for n in range(links):
            click = {
                "code": rows[int(links ** chance.random()) - 1][0],
                "time": (_START + timedelta(days=365) * (n / links)).isoformat(),
                "ip": f"81.2.{n >> 8 & 255}.{n & 255}",
                "user_agent": CHROME,
            }
            print(json.dumps(click), file=file)


def _tree_seconds(pid):
    """The CPU time of a process and of all that it has started, running or ended."""
    total, root = 0, psutil.Process(pid)
    for process in (root, *root.children(recursive=True)):
        with suppress(psutil.NoSuchProcess):
            total += sum(process.cpu_times()[:4])
    return total


class _Trial:
    """One program's installs, and the CPU seconds that each step took it and PostgreSQL."""

    def __init__(self, program, path, servers, links):
        self._program, self._path, self._servers, self._links = program, path, servers, links
        self.seconds = defaultdict(list)

    def _install(self, name):
        url = None
        if self._servers:
            server, database = self._servers.urls()["DATABASE_URL"], f"bench_{secrets.token_hex(4)}"
            postgres(server, f"CREATE DATABASE {database}")
            url = f"{server.rpartition('/')[0]}/{database}"
        return Install(self._path / name, program=self._program, DATABASE_URL=url, WORKERS=1)

    @contextmanager
    def _timed(self, step, own_seconds):
        def now():
            return own_seconds(), self._servers and _tree_seconds(self._servers.pid("postgres"))

        before = now()
        yield
        self.seconds[step].append([b and b - a for a, b in zip(before, now(), strict=True)])

    def _import(self, step, hop, file):
        api = hop.children()["api"]
        with self._timed(step, lambda: _tree_seconds(api)):
            assert _upload(hop, "/import", file)["imported"] == self._links
            wait_for_copy(hop, self._links)

    def _export(self, hop, kind):
        api = hop.children()["api"]
        with self._timed(f"export as {kind}", lambda: _tree_seconds(api)):
            content = hop.api.get("/export", params={"format": kind}).content
        assert content.count(b"\n") == self._links + (kind == "csv")
        (self._path / f"export.{kind}").write_bytes(content)

    def steps(self, samples):
        """Yields after each, so that two programs can take turns."""
        backup = self._path / "backup.tar.gz"
        with self._install("first") as hop:
            yield self._import("import of a YOURLS table", hop.start(), samples / "yourls.csv")
            for kind in ("csv", "jsonl") * _EXPORTS:
                yield self._export(hop, kind)
            assert _upload(hop, "/clicks", samples / "clicks.jsonl")["accepted"] == self._links
            hop.run("backup", backup)
            yield hop.stop()
        with self._install("second") as hop:
            self._import("import of our export", hop.start(), self._path / "export.csv")
            yield hop.stop()
        with self._install("third") as hop:
            with self._timed("restore, with a click a link", lambda: sum(os.times()[2:4])):
                hop.run("restore", backup)
            query = "SELECT (SELECT count() FROM links), (SELECT count() FROM clicks)"
            counts = hop.start().api.ok("POST", "/sql", {"query": query})["rows"]
            assert counts == [[self._links] * 2], counts
            yield hop.stop()


def _upload(hop, path, file):
    with file.open("rb") as body:
        return hop.api.post(path, data=body, timeout=3600).json()


def _show(links, ours, theirs=None):
    for step, seconds in ours.seconds.items():
        taken = (seconds, theirs.seconds[step] if theirs else [])
        rates = ([links / own for own, _ in runs] for runs in taken)
        show(step, compared(*rates, "times the baseline's"))
        if seconds[0][1] is not None:
            rates = ([links / sum(both) for both in runs] for runs in taken)
            show("  counting PostgreSQL's time too", compared(*rates, "times the baseline's"))


def link_files(options):
    """Importing, exporting and restoring a tenth of --links, in links per CPU second"""
    links = options.links // 10
    for shape in options.shapes:
        # The history is embedded in both, so that filling it counts as Hopcount's time.
        print(" SQLite" if shape == "embedded" else " PostgreSQL")
        with ExitStack() as stack:
            samples, servers = stack.enter_context(folder()), None
            _write_samples(samples, links)
            if shape == "cluster":
                servers = stack.enter_context(Servers(stack.enter_context(folder()), "postgres"))
            trials = [
                _Trial(program, stack.enter_context(folder()), servers, links)
                for program in filter(None, (HOPCOUNT, released(options)))
            ]
            runs = [stack.enter_context(closing(trial.steps(samples))) for trial in trials]
            for _ in zip(*runs, strict=True):
                pass
            _show(links, *trials)
