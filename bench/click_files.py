"""Files of clicks, in and out."""

import json
import random
import time
from collections import defaultdict
from contextlib import ExitStack
from datetime import UTC, datetime, timedelta

from bench.harness import compared, cpu_seconds, folder, released, show
from bench.sample_links import sample_link, wait_for_copy
from bench.stream import Traffic
from tests.install import Install

ROWS = 100_000
LINKS = 5_000
REPEATS = 3
DAYS = 30  # That one file spans.

_LANGUAGES = ("en-US,en;q=0.9", "en-GB,en;q=0.9", "de-DE,de;q=0.9,en;q=0.8", "pt-BR", "ja", "")


def visits(traffic, start, rows):
    """In order of time. A few links get most, 5% have an unseen agent, 10% an unseen network."""
    chance = random.Random(start.timestamp())
    for offset in sorted(chance.random() * DAYS for _ in range(rows)):
        hit = traffic.hit(0.05, 0.1)
        scan = "qr" if chance.random() < 0.05 else ""
        yield {
            "code": f"link-{int(LINKS * chance.random() ** 3)}",
            "time": start + timedelta(offset),
            "ip": hit.address,
            "user_agent": hit.agent,
            "referrer": f"{hit.referrer}/{chance.randrange(1000)}" if chance.random() < 0.6 else "",
            "language": chance.choice(_LANGUAGES),
            "query": hit.campaign or scan,
        }


def json_line(visit):
    given = {name: value for name, value in visit.items() if value}
    return json.dumps(given | {"time": visit["time"].isoformat(timespec="milliseconds")}) + "\n"


def log_line(visit):
    target = f"/{visit['code']}?{visit['query']}".removesuffix("?")
    return (
        f'{visit["ip"]} - - [{visit["time"]:%d/%b/%Y:%H:%M:%S %z}] "GET {target} HTTP/1.1" 302 0 '
        f'"{visit["referrer"] or "-"}" "{visit["user_agent"]}"\n'
    )


def _start(hop):
    hop.api.headers["Connection"] = "close"  # It would idle out during the other's turn.
    hop.start()
    for first in range(0, LINKS, 1000):
        links = [sample_link(n) | {"custom_alias": f"link-{n}"} for n in range(first, first + 1000)]
        hop.api.ok("POST", "/urls/bulk", links)
    wait_for_copy(hop, LINKS)


def _load(hop, body):
    assert hop.api.post("/clicks", data=body, timeout=600).json()["accepted"] == ROWS
    return ROWS


def _export(hop, kind, span, rows):
    file = hop.api.get("/clicks", params={"format": kind, "bots": "true", **span}, timeout=600)
    assert file.content.count(b"\n") == rows + (kind == "csv")
    return rows


def _rate(hop, work, *arguments):
    api = hop.children()["api"]
    before = cpu_seconds(api)
    rows = work(hop, *arguments)
    time.sleep(1)  # For the merges that it caused.
    return rows / (cpu_seconds(api) - before)


def click_files(options):
    """Importing and exporting clicks in the embedded shape, where the API holds the engine too"""
    programs = [{}, *([{"program": released(options)}] if released(options) else [])]
    rates, traffic = defaultdict(list), Traffic()
    with ExitStack() as stack:
        hops = [
            stack.enter_context(
                Install(stack.enter_context(folder()), CREATE_RATE="100000/minute", **program)
            )
            for program in programs
        ]
        for hop in hops:
            _start(hop)
        start = datetime.now(UTC).replace(microsecond=0) - timedelta(2 * DAYS * REPEATS + 1)
        for _ in range(REPEATS):
            span = {"from": start.isoformat(), "to": (start + timedelta(2 * DAYS)).isoformat()}
            for name, line in (("JSON Lines", json_line), ("a combined log", log_line)):
                body = "".join(map(line, visits(traffic, start, ROWS))).encode()
                rates[f"import {name}"].append([_rate(hop, _load, body) for hop in hops])
                start += timedelta(DAYS)
            for name, kind in (("CSV", "csv"), ("JSON Lines", "jsonl")):
                turns = [_rate(hop, _export, kind, span, 2 * ROWS) for hop in hops]
                rates[f"export {name}"].append(turns)
        for name, runs in rates.items():
            ours, theirs = [run[0] for run in runs], [rate for run in runs for rate in run[1:]]
            show(f"{name}, rows per CPU second", compared(ours, theirs, "times the baseline's"))
