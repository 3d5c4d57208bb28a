"""Each feature through each interface, on an install that has sample links and hits."""

import secrets
import time
from functools import partial
from itertools import count

import requests

from bench.harness import median_ms, show
from bench.sample_history import LARGE, ORDINARY
from tests.dashboard.browsing import Client
from tests.team.spaces import hop_id_of

TAG = "campaign-7"
ONE_DAY = "SELECT country, count() FROM clicks WHERE time > now() - 86400 GROUP BY 1"
_QUICK_MS = 1000


def _time(what, call):
    """A slow one is not repeated."""
    first = median_ms(call, 1)
    show(what, f"{median_ms(call, 3) if first < _QUICK_MS else first:,.0f} ms")


def _get(session, path):
    response = session.get(path)
    assert response.ok, (path, response.text)


def _api(hop, code, large):
    ok, new = hop.api.ok, (f"{secrets.token_hex(3)}-{n}" for n in count())
    for path in (
        *("/urls", "/urls?q=item-79", f"/urls?tag={TAG}", "/urls?state=deleted", "/tags"),
        *("/urls?state=broken", "/urls?created_by=nobody", "/audit", "/audit?kind=key"),
        *(f"/urls/{code}{part}" for part in ("", "/history", "/qr", "/live")),
        *("/clicks", f"/clicks?code={large}", f"/clicks?code={code}&format=csv"),
        *(f"/export?tag={TAG}", "/conversions", "/imports", "/status", "/keys", "/domains"),
        *("/members", "/workspaces", "/shares", "/webhooks", "/reports", "/openapi.json"),
    ):
        _time(f"GET {path}", partial(_get, hop.api, path))
    click = hop_id_of(hop.visit(hop.shorten(track_conversions=True)["code"]))
    sale = {"click_id": click, "event": "sale", "amount": 100, "currency": "EUR"}
    for what, method, path, body in (
        ("a link", "POST", "/urls", lambda: {"long_url": "example.com", "reuse": True}),
        ("an edit", "PATCH", f"/urls/{code}", lambda: {"title": next(new)}),
        ("a sale", "POST", "/conversions", lambda: {"id": next(new), **sale}),
        ("a key", "POST", "/keys", lambda: {"name": next(new), "role": "read"}),
        ("an invitation", "POST", "/invitations", lambda: {"email": f"{next(new)}@example.com"}),
        ("a shared report", "POST", "/shares", lambda: {"code": code}),
        ("SQL on a day", "POST", "/sql", lambda: {"query": ONE_DAY}),
        (
            "tagging a tag's links",
            *("POST", "/urls/batch"),
            lambda: {"links": {"tag": "campaign-499"}, "add_tags": [next(new)]},
        ),
    ):
        _time(what, lambda: ok(method, path, body()))  # noqa: B023


def _dashboard(hop, code, large):
    ids = [hop.api.ok("GET", f"/urls/{each}")["id"] for each in (code, large)]
    listed = ",".join(str(link["id"]) for link in hop.api.ok("GET", "/urls")["items"])
    parts = ("", "/overview", "/breakdowns")
    pages = {
        **{path: path for path in ("/", "/?q=item-79", "/?sort=clicks", "/selection", "/tags")},
        "the list's counts": f"/counts?links={listed}",
        "the large link's count": f"/counts?links={ids[1]}",
        **{f"an ordinary link{part}": f"/links/{ids[0]}{part}" for part in (*parts, "/edit")},
        **{f"the large link{part}": f"/links/{ids[1]}{part}" for part in (*parts, "/live")},
        **{f"/analytics{part}": f"/analytics{part}" for part in (*parts, "/links")},
    }
    others = "links/new sql people workspaces audit keys domains webhooks shares import handover"
    with Client(hop).sign_in(hop.key) as client:
        for what, path in (pages | {f"/{name}": f"/{name}" for name in others.split()}).items():
            _time(what, partial(_get, client, path))


def _compatible(hop, code, large):
    with requests.Session() as session:
        session.headers["X-Api-Key"] = hop.key
        for path in (
            *("short-urls", "short-urls?searchTerm=item-79", "short-urls?orderBy=visits-DESC"),
            *(f"short-urls/{code}", "tags", "tags/stats", "visits", "domains"),
            *(f"short-urls/{each}/visits?itemsPerPage=100" for each in (code, large)),
            "visits/non-orphan?itemsPerPage=100",
        ):
            _time(f"Shlink's {path}", partial(_get, session, f"{hop.api_url}/rest/v3/{path}"))
        yourls = f"{hop.api_url}/yourls-api.php?signature={hop.key}&format=json&action="
        for action in ("shorturl&url=example.com", f"url-stats&shorturl={large}", "stats&limit=10"):
            _time(f"YOURLS's {action}", partial(_get, session, yourls + action))


def _terminal(hop, code, large):
    for command in ("--version", "shorten example.com", "list", f"stats {code}", f"qr {code}"):
        _time(f"hopcount {command}", partial(hop.run, *command.split()))


def tour(hop, codes):
    hop.stop()
    began = time.perf_counter()
    hop.start()
    show("a start, until all is ready", f"{(time.perf_counter() - began) * 1000:,.0f} ms")
    for interface in (_api, _dashboard, _compatible, _terminal):
        print(f" {interface.__name__[1:]}")
        interface(hop, codes[ORDINARY], codes[LARGE])
