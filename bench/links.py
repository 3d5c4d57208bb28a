"""Creating links."""

import json
from contextlib import ExitStack
from itertools import count

from bench.harness import (
    REPEATS,
    SECONDS,
    compared,
    cpu_seconds,
    folder,
    released,
    show,
)
from bench.load import CONNECTIONS, drive
from bench.sample_links import sample_link, wait_for_copy
from tests.install import HOPCOUNT, Install
from tests.servers import Servers


def creation_turns(hop):
    """Yields the links made a second, and per CPU second of the API, in each turn."""
    head = f"POST /api/v1/urls HTTP/1.1\r\nHost: x\r\nAuthorization: Bearer {hop.key}\r\n"
    bodies = (json.dumps(sample_link(n)) for n in count())
    posts = (f"{head}Content-Length: {len(b)}\r\n\r\n{b}".encode() for b in bodies)
    api, made = hop.children()["api"], 0
    for _ in range(REPEATS):
        before = cpu_seconds(api)
        run = drive(hop.settings["API_LISTEN"], posts, SECONDS)
        assert set(run.statuses) == {201}, run.statuses
        made += run.answers
        wait_for_copy(hop, made)
        yield run.answers / run.seconds, run.answers / (cpu_seconds(api) - before)


def creation(options):
    """Creating links over HTTP, each on disk before its 201"""
    for shape in options.shapes:
        with ExitStack() as stack:
            enter = stack.enter_context
            stores = enter(Servers(enter(folder()))).settings if shape == "cluster" else dict
            hops = [
                enter(Install(enter(folder()), program, CREATE_RATE="100000000/minute", **stores()))
                for program in filter(None, (HOPCOUNT, released(options)))
            ]
            rounds = list(zip(*(creation_turns(hop.start()) for hop in hops), strict=True))
        labels = (f"{shape}, from {CONNECTIONS} clients, links a second", "  per CPU second")
        for place, label in enumerate(labels):
            ours = [turns[0][place] for turns in rounds]
            theirs = [turn[place] for turns in rounds for turn in turns[1:]]
            show(label, compared(ours, theirs, "times the baseline's"))
