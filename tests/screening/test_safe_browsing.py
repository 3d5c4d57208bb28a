import logging
from hashlib import sha256

import pytest

from links.screening import safe_browsing
from links.screening.canonical import canonical
from links.screening.safe_browsing_messages import expressions
from links.screening.screen import Screen
from tests.screening.google import CANARY, FRAME_ONLY, KEY, MALWARE, PHISHING, detail

BAD = "https://www.bad.example/login/form.html?next=1"


@pytest.mark.parametrize(
    ("url", "expected"),
    [
        ("http://Site.example", "site.example/"),
        ("http://site.example/%2525%32%35", "site.example/%25"),
        ("http://site.example/50%-off", "site.example/50%25-off"),
        ("http://site.example/a/./b/../c//d#top", "site.example/a/c/d"),
        ("http://site.example/a/b/..", "site.example/a/"),
        ("http://site.example/a%0a%7e%23 é", "site.example/a%0A~%23%20%C3%A9"),
        ("http://site.example/a\tb\r\n", "site.example/ab"),
        ("http://site.example/a?", "site.example/a?"),
        ("http://site.example/a?b//../c%41'", "site.example/a?b//../cA'"),
        ("http://..site...example.:81/", "site.example/"),
        ("http://[2001:0db8:0000::1]/", "[2001:db8::1]/"),
        ("http://[::ffff:192.0.2.1]/", "192.0.2.1/"),
    ],
)
def test_canonical_forms(url, expected):
    assert max(expressions(canonical(url)), key=len) == expected


@pytest.mark.parametrize(
    ("url", "hosts", "paths"),
    [
        (
            "http://x.y.com/p/q.html?r",
            ["x.y.com", "y.com"],
            ["/p/q.html?r", "/p/q.html", "/p/", "/"],
        ),
        ("http://shop.co.uk/p", ["shop.co.uk"], ["/p", "/"]),
        ("http://192.0.2.1/p/", ["192.0.2.1"], ["/p/", "/"]),
        (
            "http://u.v.w.x.y.z.com/1/2/3/4/5?q",
            ["u.v.w.x.y.z.com", "w.x.y.z.com", "x.y.z.com", "y.z.com", "z.com"],
            ["/1/2/3/4/5?q", "/1/2/3/4/5", "/", "/1/", "/1/2/", "/1/2/3/"],
        ),
    ],
)
def test_expressions(url, hosts, paths):
    assert sorted(expressions(canonical(url))) == sorted(h + p for h in hosts for p in paths)


async def test_a_listed_site_is_named_with_googles_credit(google, client):
    google.list("bad.example/login/")
    listed = await Screen(google=client).listed([BAD, "https://bad.example/", "tel:+123"])
    assert list(listed) == [BAD]
    assert listed[BAD].startswith("Suspected phishing")
    assert "Advisory provided by Google" in listed[BAD]
    [request] = google.requests
    assert "example" not in request and KEY not in request


async def test_a_shared_prefix_is_not_a_match(google, client):
    google.hashes[sha256(b"bad.example/").digest()[:4] + bytes(28)] = [detail(MALWARE)]
    assert await client.check({BAD: canonical(BAD)}, urgent=True) == ({}, True)


@pytest.mark.parametrize(
    ("details", "enforced"),
    [
        ([detail(PHISHING, CANARY)], False),
        ([detail(PHISHING, FRAME_ONLY)], False),
        ([detail(PHISHING, 77)], False),
        ([detail(PHISHING) + b"\x10\x01"], False),  # CANARY again, not packed.
        ([detail(77), detail(0)], False),
        ([detail(PHISHING, CANARY), detail(MALWARE)], True),
    ],
)
async def test_attributes_and_unknown_values(google, client, details, enforced):
    google.list("bad.example/", *details)
    listed, complete = await client.check({BAD: canonical(BAD)}, urgent=True)
    assert complete and ("malware" in listed[BAD] if enforced else not listed)


@pytest.mark.parametrize(("seconds", "requests"), [(300, 1), (0, 2)])
async def test_answers_are_kept_for_as_long_as_google_says(google, client, seconds, requests):
    google.list("bad.example/")
    google.cache_seconds = seconds
    for _ in range(2):
        assert list(await Screen(google=client).listed([BAD, "https://good.example/"])) == [BAD]
    assert len(google.requests) == requests


async def test_a_bulk_call_is_split_to_fit(google, client):
    urls = [f"https://site-{n}.example/a" for n in range(1000)]
    for n in range(0, 1000, 100):
        google.list(f"site-{n}.example/")
    listed, complete = await client.check({url: canonical(url) for url in urls}, urgent=False)
    assert complete and set(listed) == set(urls[::100])
    assert len(google.requests) == 7


@pytest.mark.parametrize("fault", [302, 400, 429, 503, b"<html>Sign in</html>", "hang"])
async def test_an_outage_costs_one_wait_and_leaks_no_key(
    google, client, caplog, monkeypatch, fault
):
    caplog.set_level(logging.DEBUG)
    screen = Screen(google=client)
    google.list("bad.example/")
    google.list("worse.example/")
    assert await screen.listed([BAD])

    google.fault = fault
    with monkeypatch.context() as patch:
        patch.setattr(safe_browsing, "URGENT_SECONDS", 0.5)
        for _ in range(3):
            assert list(await screen.listed([BAD, "https://worse.example/"])) == [BAD]
    assert len(google.requests) == 2
    assert caplog.text.count("Going on without Safe Browsing") == 1 and KEY not in caplog.text

    google.fault = None
    assert (await client.check({"x": canonical("https://x.example/")}, urgent=False)).complete
    assert await screen.listed(["https://worse.example/"])
