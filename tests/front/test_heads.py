"""A layout's pattern reads a head exactly as httptools does, and patterns are few."""

import random
from itertools import permutations

import pytest

from redirect import heads
from redirect.visit import VisitReader
from tests.front import requests
from visitors.addresses import Proxies

WANTED = VisitReader(Proxies([])).headers


def read(parser, head):
    if not (simple := parser.parse(head)):
        return None
    manner, target, values = simple
    return manner.method, manner.keep_alive, manner.starts[302][:8], target, values


def taught(*common):
    parser = heads.HeadParser(WANTED)
    for head in common:
        for _ in range(heads.COMMON):
            parser.parse(head)
    return parser


def by_pattern(parser, head):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(parser, "_parse_any", lambda *_: None)
        return read(parser, head)


def test_damaged_heads_of_a_common_layout(monkeypatch):
    monkeypatch.setattr(heads, "COMMON", 2)
    chance, matched, refused = random.Random(1), 0, 0
    for _ in range(300):
        head = chance.choice([requests.simple, requests.closing, requests.old_version])(chance)
        if len(head) > 1000:
            continue
        parser = taught(head)
        for sent in (head, *(requests.damaged(chance, head) for _ in range(60))):
            expected, found = read(heads.HeadParser(WANTED), sent), by_pattern(parser, sent)
            assert found in (None, expected), sent
            matched, refused = matched + bool(found), refused + (not expected)
    assert matched > 500 and refused > 500


def test_a_first_line_that_ends_within_the_target_is_not_simple():
    # Both parsers take its rest for a header.
    assert not heads.HeadParser(WANTED).parse(b"GET /a\nb:c HTTP/1.1\r\nHost: a\r\n\r\n")


def test_only_the_latest_common_layouts_keep_a_pattern():
    orders = permutations([b"Host: a", b"User-Agent: b", b"Accept: c"])
    sent = [b"\r\n".join([b"GET /a HTTP/1.1", *lines, b"", b""]) for lines in orders]
    parser = taught(*sent[:5])
    parser.parse(sent[5])
    assert [bool(by_pattern(parser, head)) for head in sent] == [False, *[True] * 4, False]
    assert len({read(parser, head) for head in sent}) == 1
