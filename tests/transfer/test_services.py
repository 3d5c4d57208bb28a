"""Imports straight from other shorteners. Each stand-in follows its source or its reference."""

import json
from urllib.parse import parse_qsl, urlsplit

import pytest

from tests.contract.checks import problem
from tests.install import CHROME, Install, breakdown
from tests.receiver import Receiver
from tests.transfer.files import figures

URL, OLD, KEY = "https://example.com/", "https://old.example.com", "their-key"
MADE, CLICKED = "2024-03-01T09:30:00+00:00", "2024-03-02T10:00:00+00:00"
PAST = {"from": "2024-03-01", "to": "2024-03-03"}


@pytest.fixture(scope="module")
def site(tmp_path_factory):
    with Install(tmp_path_factory.mktemp("pull"), WORKERS=1, OUTBOUND_NETWORKS="127.0.0.1") as hop:
        yield hop.start()
        assert "Traceback" not in hop.log and KEY not in hop.log, hop.log


def peer(answer):
    """`answer` takes a path and its query, and gives JSON or a status."""

    def serve(handler):
        url = urlsplit(handler.path)
        sent = {handler.headers.get(name) for name in ("X-Api-Key", "Authorization")}
        if handler.command == "GET" and not sent & {KEY, f"Bearer {KEY}"}:
            return 401
        found = answer(url.path, dict(parse_qsl(url.query)))
        if isinstance(found, int):
            return found, {"Retry-After": "1"}, b""
        return 200, {}, json.dumps(found).encode()

    return Receiver(serve)


def ask(site, service, server, key=KEY, **params):
    source = {"service": service, "url": server.url, "key": key}
    params = {"map_domain": "old.example.com=default", **params}
    return site.api.post("/import/service", json=source, params=params)


def pull(*arguments, **params):
    response = ask(*arguments, **params)
    assert response.ok, response.text
    return response.json()


def shlink(codes, faults):
    def paged(name, items, query):
        page, size = int(query["page"]), int(query["itemsPerPage"])
        pages = {"pagesCount": -(-len(items) // size)}
        return {name: {"data": items[(page - 1) * size : page * size], "pagination": pages}}

    def link(code):
        first = code == codes[0]
        meta = {"validSince": None, "validUntil": None, "maxVisits": 3 if first else None}
        return {
            "shortCode": code,
            "shortUrl": f"{OLD}/{code}",
            "longUrl": URL + code,
            "meta": meta,
            "dateCreated": MADE,
            "tags": [],
            "domain": None,
            "forwardQuery": True,
            "visitsSummary": {"total": 2 * (code in codes[:2])},
            "hasRedirectRules": code in (codes[0], codes[2]),
        }

    def answer(path, query):
        if query.get("page") == "2" and faults:
            return faults.pop(0)
        if path.endswith("/redirect-rules"):
            kind = "language" if f"/{codes[0]}/" in path else "ip-address"
            conditions = [{"type": kind, "matchKey": None, "matchValue": "de"}]
            return {
                "redirectRules": [{"longUrl": f"{URL}de", "priority": 1, "conditions": conditions}]
            }
        if path.endswith("/visits"):
            visit = {"date": CLICKED, "userAgent": CHROME, "visitLocation": {"countryCode": "SE"}}
            visit["visitedUrl"] = f"{OLD}/x?utm_source=print"
            return paged("visits", [visit, visit], query)
        return paged("shortUrls", list(map(link, codes)), query)

    return peer(answer)


def test_shlink_with_a_rate_limit_an_outage_and_a_taken_code(site, own):
    codes = [own(f"s{n}") for n in range(230)]
    site.shorten(custom_alias=codes[1])
    with shlink(codes, [429, 503, 503]) as old:
        assert "resume" in problem(ask(site, "shlink", old), 503)
        times = [request.time for request in old.requests[-3:]]
        assert times[1] - times[0] >= 1
        asked = len(old.requests)
        result = pull(site, "shlink", old)
        assert len(old.requests) == asked + 1
        assert figures(result) == (229, 0, [2])
        assert "rules are not in the file: 1" in result["notes"][0]
        assert not list((site.data / "scratch").glob("pull-*"))
        assert figures(pull(site, "shlink", old)) == (0, 229, [2])
        assert "refuses the key" in problem(ask(site, "shlink", old, key="other"), 403)
    assert breakdown(site.stats(codes[0], **PAST), "country") == {"SE": 2}
    assert breakdown(site.stats(codes[0], by="utm_source", **PAST), "utm_source") == {"print": 2}
    assert site.stats(codes[1], **PAST)["clicks"] == 0
    assert site.api.ok("GET", f"/urls/{codes[0]}")["imported_clicks"] == 0
    german = site.visit(codes[0], headers={"Accept-Language": "de"})
    assert (german.headers["Location"], site.visit(codes[0]).status_code) == (f"{URL}de", 410)


def test_yourls_from_the_command_line(site, own, monkeypatch):
    def answer(path, query):
        numbers = range(501)[int(query["start"]) :][: int(query["limit"])]
        link = {"url": URL, "title": "", "timestamp": "2024-03-01 09:30:00", "clicks": "7"}
        links = {f"link_{n}": link | {"shorturl": f"{OLD}/{own(n)}"} for n in numbers}
        return {"links": links, "stats": {"total_links": "501"}}

    monkeypatch.setenv("OLD_API_KEY", KEY)
    with peer(answer) as old:
        moved = "--map-domain=old.example.com=default"
        done = site.run("import", "--from=yourls", f"--url={old.url}/yourls-api.php", moved)
        assert {(x.path.partition("?")[0], x.body) for x in old.requests} == {
            ("/yourls-api.php", f"signature={KEY}".encode())
        }
    assert "501 links imported" in done.stdout
    assert site.api.ok("GET", f"/urls/{own(500)}")["imported_clicks"] == 7


def test_kutt(site, own):
    def answer(path, query):
        links = [
            {"link": f"{OLD}/{own(n)}", "target": URL, "password": n == 0, "banned": n == 1}
            | {"expire_in": MADE if n == 2 else None, "visit_count": 1}
            for n in range(60)
        ]
        return {"total": 60, "data": links[int(query["skip"]) :][:50]}

    with peer(answer) as old:
        assert figures(pull(site, "kutt", old, dry_run=True)) == (58, 0, [1, 2])
        assert figures(pull(site, "kutt", old)) == (58, 0, [1, 2])
        assert len(old.requests) == 2
        assert "does not answer as Bitly" in problem(ask(site, "bitly", peer(lambda *_: {})), 422)
    assert [site.visit(own(n)).status_code for n in (0, 1, 2, 59)] == [404, 404, 410, 302]


@pytest.mark.parametrize("has_events", [True, False])
def test_dub(site, own, has_events):
    def answer(path, query):
        if path == "/events":
            click = {"id": "c1", "ip": "81.2.69.160", "ua": CHROME, "refererUrl": "(direct)"}
            return [{"timestamp": CLICKED, "click": click}] if has_events else 403
        usual = {"url": URL, "createdAt": MADE, "tags": [{"name": "spring"}], "clicks": 0}
        links = {
            None: {"id": "a", "geo": {"GB": f"{URL}gb"}, "clicks": 3},
            "a": {"id": "b", "password": "sesame"},
        }
        found = links.get(query.get("startingAfter"))
        return [usual | found | {"shortLink": f"{OLD}/{own(found['id'])}"}] if found else []

    with peer(answer) as old:
        result = pull(site, "dub", old)
    assert figures(result) == (2, 0, []) and ("only totals" in str(result["notes"])) != has_events
    report = site.stats(own("a"), **PAST)
    assert (report["clicks"], report["imported_clicks"]) == ((1, 2) if has_events else (0, 3))
    assert site.visit(own("a"), ip="81.2.69.160").headers["Location"] == f"{URL}gb"
    assert "Location" not in site.visit(own("b")).headers
    assert site.visit(own("b"), "POST", data={"password": "sesame"}).headers["Location"] == URL


def test_bitly(site, own):
    def answer(path, query):
        if path == "/v4/groups":
            return {"groups": [{"guid": "g1"}]}
        page = query.get("search_after", "first")
        link = {"link": f"https://bit.ly/{own(page)}", "long_url": URL + page, "tags": []}
        link |= {"created_at": "2024-03-01T09:30:00+0000", "custom_bitlinks": []}
        link["custom_bitlinks"] += [f"{OLD}/{own('printed')}"] * (page == "last")
        return {"links": [link], "pagination": {"search_after": "last" * (page == "first")}}

    with peer(answer) as old:
        assert figures(pull(site, "bitly", old)) == (2, 0, [])
    site.leads(own("printed"), f"{URL}last")


def test_a_private_address_is_not_called_by_default(hop):
    with peer(lambda *_: {}) as old:
        assert "HOPCOUNT_OUTBOUND_NETWORKS" in problem(ask(hop, "kutt", old), 422)
        assert not old.requests
