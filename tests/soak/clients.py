"""Numbered visits, creates and edits, and the clients' own record of what they were told."""

import itertools
import random
import time
from collections import Counter
from contextlib import closing
from http.client import HTTPConnection, HTTPException

import requests

from tests.faults.load import NETWORK, is_bot
from tests.install import CHROME

CAMPAIGN = "soak"
CAP = 3
_PATIENCE = 300  # Past any fault, or a request that we gave up on could overtake the next.


def destination(code, version):
    return f"https://example.com/{code}/{version}"


def version_in(url):
    return int(url.rpartition("/")[2])


class Clients:
    def __init__(self, origin, seed):
        self._origin, self._seed = origin, seed
        self._numbers = itertools.count(1)
        # Every worker has served these, so they must never fail. They are the ones that we edit.
        self.cached = [f"cached-{n}" for n in range(8)]
        for code in self.cached:
            origin.shorten(destination(code, 0), custom_alias=code)
        self.confirmed = {code: {0} for code in self.cached}  # Versions.
        self.created, self.capped, self._codes = {}, set(), []
        self.answered, self.in_flight = {}, {}  # The code that each number visited.
        self.outcomes, self.wrongs = Counter(), []

    def _wrong(self, text):
        self.wrongs.append(text)
        print(f"{time.strftime('%T')} WRONG: {text}", flush=True)

    def _write(self, kind, api, method, path, body):
        try:
            response = api.request(method, path, json=body, timeout=_PATIENCE)
        except requests.ConnectionError:
            self.outcomes[kind, "no answer"] += 1
            return None
        self.outcomes[kind, response.status_code] += 1
        if not response.ok and response.status_code != 503:
            self._wrong(f"{kind}: {response.status_code} {response.text}")
        return response.json() if response.ok else None

    def create(self, api, stop):
        for number in itertools.count():
            if stop.wait(0.3):
                return
            cap = CAP if number % 10 == 0 else None
            body = {"long_url": destination("new", number), "max_clicks": cap}
            if link := self._write("create", api, "POST", "/urls", body):
                if (code := link["code"]) in self.created:
                    self._wrong(f"{code} was issued twice")
                self.created[code] = body["long_url"]
                self.capped |= {code} if cap else set()
                self._codes.append(code)

    def edit(self, api, stop):
        dice = random.Random(f"{self._seed} edits")
        for version in itertools.count(1):
            if stop.wait(0.3):
                return
            code = dice.choice(self.cached)
            body = {"long_url": destination(code, version)}
            if self._write("edit", api, "PATCH", f"/urls/{code}", body):
                self.confirmed[code].add(version)

    def visit(self, install, name, stop):
        """One connection stays with one worker, which must never go back behind an edit."""
        dice, seen = random.Random(f"{self._seed} {name}"), {}
        with closing(HTTPConnection(install.settings["LISTEN"], timeout=_PATIENCE)) as connection:
            while not stop.wait(0.04):
                if not connection.sock:
                    if install.settings["WORKERS"] > 1:
                        seen.clear()
                    try:
                        connection.connect()
                    except OSError:
                        self.outcomes["visit", "refused"] += 1
                        continue
                recent = self._codes[-dice.choice([5, 5000]) :] if dice.random() < 0.2 else ()
                code = dice.choice(recent or self.cached)
                if (url := self._visit(connection, name, code)) and code in self.confirmed:
                    # A version that was never confirmed may rightly be lost in a failover.
                    before, seen[code] = seen.get(code, 0), version_in(url)
                    if any(v in self.confirmed[code] for v in range(seen[code] + 1, before + 1)):
                        self._wrong(f"{name} saw {code} go back from {before} to {seen[code]}")

    def _visit(self, connection, name, code):
        number = next(self._numbers)
        while code in self.capped and is_bot(number):  # A bot would get a page.
            number = next(self._numbers)
        headers = {
            "User-Agent": "curl/8.5.0" if is_bot(number) else CHROME,
            "X-Forwarded-For": f"{NETWORK}{number % 200}",
        }
        try:
            path = f"/{code}?utm_campaign={CAMPAIGN}&utm_content={number}"
            connection.request("GET", path, headers=headers)
            response = connection.getresponse()
            response.read()
        except (OSError, HTTPException):
            self.in_flight[number] = code
            self.outcomes["visit", "no answer"] += 1
            connection.close()
            return None
        status, url = response.status, response.headers["Location"]
        self.outcomes["visit", status] += 1
        if status == 302:
            self.answered[number] = code
            if url != (self.created.get(code) or destination(code, version_in(url))):
                self._wrong(f"{name} was led from {code} to {url}")
        elif code in self.confirmed or status not in ((503, 410) if code in self.capped else [503]):
            self._wrong(f"{name} got {status} for {code}")
        return url
