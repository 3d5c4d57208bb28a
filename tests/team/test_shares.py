import re
import time

import pytest

from dashboard.app import PAGES
from tests.contract.checks import in_seconds, problem
from tests.dashboard.browsing import PASSWORD, Client

PARTS = [page.path.rpartition("}")[2] for page in PAGES if page.path.startswith("/shared/")]


@pytest.fixture
def guest(site):
    with Client(site) as client:
        client.open = lambda share, part="", **query: client.get(
            share["url"].removeprefix(site.api_url) + part, params=query
        )
        yield client


def clicks(response):
    return int(re.search(r'id="total-clicks">(\d+)', response.text)[1])


def test_a_share_shows_its_report_and_nothing_else_whatever_is_asked(site, space, guest):
    hidden = {"title": "hidden title", "external_id": "hidden-id"}
    shared = space.shorten("https://hidden.example/", tags=["open", "hidden-tag"], **hidden)
    private = space.shorten("https://hidden.example/", tags=["open"], code_length=20, **hidden)
    other = space.shorten("https://hidden.example/", tags=["closed"])
    for link, times in ((shared, 2), (private, 1), (other, 4)):
        for _ in range(times):
            site.visit(link["code"] + "?utm_source=hidden" * (link is other))
    space.counted(7)
    queries = [{}, {"tag": "closed"}, {"tag": ""}, {"link": other["id"]}, {"code": other["code"]}]
    queries += [{"workspace": "default"}, {"by": "link"}, {"format": "csv"}, {"id": other["id"]}]
    for which, expected in (({"code": shared["code"]}, 2), ({"tag": "open"}, 3)):
        share = space.api.ok("POST", "/shares", which)
        for query in queries:
            is_filter = "link" in query and "tag" in which  # One link's page has no such filter.
            assert clicks(guest.open(share, **query)) == (0 if is_filter else expected)
            for part in PARTS:
                text = re.sub(
                    r'aria-hidden|type="hidden"| hidden>', "", guest.open(share, part, **query).text
                )
                for secret in ("hidden", private["code"], other["code"], space.api.name):
                    assert secret not in text, (part, query, secret)
        for part in ("/clicks.csv", "/qr.svg", "/edit", "/history"):
            assert guest.open(share, part).status_code == 404
    assert not guest.is_signed_in


def test_a_share_ends(space, guest):
    code = space.shorten()["code"]
    brief = space.api.ok("POST", "/shares", {"code": code, "expires_at": in_seconds(3)})
    began = time.monotonic()
    revoked, lasting = (space.api.ok("POST", "/shares", {"code": code}) for _ in range(2))
    assert guest.open(revoked).ok
    space.api.ok("DELETE", f"/shares/{revoked['id']}")
    time.sleep(max(0, began + 3 - time.monotonic()))
    for part in PARTS:
        assert guest.open(brief, part).status_code == guest.open(revoked, part).status_code == 404
    assert space.api.ok("GET", "/shares")["items"] == [lasting]
    space.api.ok("DELETE", f"/urls/{code}")
    assert guest.open(lasting).status_code == 404


def test_a_password_guards_every_part(space, guest):
    code = space.shorten()["code"]
    one, other = (
        space.api.ok("POST", "/shares", {"code": code, "password": PASSWORD}) for _ in "12"
    )
    assert code not in guest.open(one).text
    assert {guest.open(one, part).status_code for part in PARTS if part} == {401}
    assert guest.fill(one["url"], password="wrong").status_code == 401
    assert guest.fill(one["url"], password=PASSWORD).status_code == 303
    assert clicks(guest.open(one)) == 0
    guest.cookies.set("hopcount_pass", guest.cookies["hopcount_pass"], path="/")
    assert guest.open(other, "/overview").status_code == 401


def test_who_may_share(space):
    code, writer = space.shorten(tags=["t"])["code"], space.key("write")
    theirs = space.api.ok("POST", "/shares", {"tag": "t"})
    for which in ({"code": code}, {"tag": "t"}):
        problem(writer.post("/shares", json=which), 403)
    problem(writer.delete(f"/shares/{theirs['id']}"), 404)
    assert writer.ok("GET", "/shares")["items"] == []
    for which in ({}, {"code": code, "tag": "t"}, {"tag": "t", "expires_at": in_seconds(-1)}):
        problem(space.api.post("/shares", json=which), 422)
