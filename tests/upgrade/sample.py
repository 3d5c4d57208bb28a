"""The invented links and clicks that a release is given to store, and what it is then asked."""

import json
from datetime import UTC, datetime, timedelta

from tests.install import CHROME, eventually
from tests.upgrade.questions import ask, call, command, get, sql, visit

DOMAIN = "second.example.net"
PASSWORD = "open sesame"
IPHONE = (
    "Mozilla/5.0 (iPhone; CPU iPhone OS 17_5 like Mac OS X) AppleWebKit/605.1.15 "
    "(KHTML, like Gecko) Version/17.5 Mobile/15E148 Safari/604.1"
)
CAMPAIGN = "utm_source=s&utm_medium=m&utm_campaign=c&utm_term=t&utm_content=x"
NEVER = "2190-01-01T00:00:00.123456Z"
LINKS = {
    "plain": {"title": 'Ünï "=1+1"\\', "external_id": "crm-7", "forward_query": True},
    "Sale-2026": {"redirect_status": 301, "cache_seconds": 60},
    "Привет": {"redirect_status": 308, "expiration_date": NEVER},
    "메뉴": {},
    "locked": {"password": PASSWORD},
    "capped": {"max_clicks": 2},
    "scheduled": {"starts_at": NEVER, "fallback_url": "https://example.com/soon"},
    "expired": {"ttl": 1, "reveal_when_expired": True},
    "ruled": {
        "rules": [
            {"name": "iPhone", "os": ["iOS"], "url": "https://example.com/ios"},
            {"after": "2190-01-01T00:00:00+05:30", "url": "https://example.com/later"},
            {"languages": ["sv"], "split": [{"url": f"https://example.com/arm-{x}"} for x in "ab"]},
        ]
    },
    **{code: {} for code in ("Old-Name", "deleted", "erased", "blocked", "purged", "logged")},
}


def _log_line(address, second):
    return (
        f'{address} - - [01/Mar/2026:09:30:{second:02} +0100] "GET /logged HTTP/1.1" 302 0 '
        f'"https://news.example/" "{CHROME}"\n'
    )


def _json_line(code, month, address="203.0.113.7", **fields):
    time = f"2026-{month:02}-15T09:30:00.250Z"
    line = {"code": code, "time": time, "ip": address, "user_agent": CHROME, **fields}
    return json.dumps(line) + "\n"


# Each file has lines that are equal, and lines that differ only by address.
LOG = "".join(
    _log_line(*line)
    for line in [
        *[("203.0.113.7", 1)] * 3,
        ("203.0.113.8", 1),
        ("2001:db8::1", 1),
        ("203.0.113.7", 2),
    ]
)
JSON_LINES = "".join(
    [
        *[_json_line("plain", 1)] * 2,
        _json_line("plain", 1, "203.0.113.8"),
        _json_line("plain", 2, id="own-1", country="DE", language="de", query=f"qr&{CAMPAIGN}"),
        _json_line("plain", 2, private=True, referrer="https://www.google.com/"),
        _json_line("plain", 2, user_agent="Googlebot/2.1"),
        _json_line("plain", 2, domain=DOMAIN),
        *(_json_line(code, 3, user_agent=IPHONE) for code in ("Привет", "Old-Name", "erased")),
    ]
)
LINKS_WITHOUT_CODES = (
    "url,title,tags,clicks\n"
    "https://example.com/imported,First,settled,12\n"
    "https://example.com/imported,Second,settled,\n"
    "https://example.com/twice,,settled,\n"
    "https://example.com/twice,,settled,\n"
)
# Safe to repeat, also after an upgrade.
REPEATABLE = [
    call("POST", "/import", data=LINKS_WITHOUT_CODES),
    call("POST", "/clicks", data=JSON_LINES),
    call("POST", "/clicks", data=LOG),
    call(
        "POST",
        "/urls",
        json={"long_url": "https://example.com/order", "tags": ["settled"]},
        headers={"Idempotency-Key": "order-1842"},
    ),
]


def fill(install):
    """Returns the keys that it made, by name.

    The links tagged `settled` have all their clicks. `waiting` is left for clicks that the next
    release will enrich, and `enriched` for those that it will only store.
    """
    api = install.api
    api.ok("POST", "/domains", {"name": DOMAIN, "root_url": "https://example.org/home"})
    for code, options in LINKS.items():
        url = f"https://example.com/{code}"
        install.shorten(url, custom_alias=code, tags=["settled"], **options)
    install.shorten("https://example.org/", custom_alias="plain", domain=DOMAIN, tags=["settled"])
    install.shorten("https://example.com/generated")
    install.shorten("https://example.com/unguessable", code_length=16)
    for code in ("waiting", "enriched"):
        install.shorten(custom_alias=code)
    for question in REPEATABLE:
        answer = ask(install, question)
        assert answer["status"] < 300 and not answer["body"].get("rejected"), answer

    for code in ("plain", "Sale-2026", "메뉴", "ruled", "scheduled", "deleted", "purged"):
        click(install, code)
    install.visit("capped")
    eventually(lambda: install.stats("capped")["clicks"], 1)
    api.ok("PATCH", "/urls/Old-Name", {"custom_alias": "New-Name"})
    api.ok("DELETE", "/urls/erased/clicks")
    api.ok("POST", "/urls/blocked/block", {"reason": "Spam"})
    api.ok("DELETE", "/urls/deleted")
    api.ok("PATCH", "/urls/purged", {"custom_alias": "freed"})
    api.ok("DELETE", "/urls/freed")
    api.ok("POST", "/urls/freed/release")  # Which leaves `purged` as a tombstone.
    assert install.visit("plain+", "POST", data={"reason": "spam", "details": "a\nb"}).ok

    roles = {"reader": "read", "writer": "write", "revoked": "admin"}
    keys = {
        name: api.ok("POST", "/keys", {"name": name, "role": role, "create_rate": "9/hour"})["key"]
        for name, role in roles.items()
    }
    api.ok("DELETE", "/keys/revoked")
    eventually(lambda: api.ok("GET", "/urls/expired")["status"], "expired")
    return keys


def click(install, code):
    """Makes three hits that differ in most labels."""
    headers = {"Accept-Language": "sv", "Referer": "https://t.co/a"}
    install.visit(f"{code}?qr&{CAMPAIGN}", agent=IPHONE, ip="203.0.113.9", headers=headers)
    install.visit(code, ip="2001:db8::2", headers={"Accept-Language": "sv", "Sec-GPC": "1"})
    install.visit(code, "HEAD", agent="Slackbot-LinkExpanding 1.0", ip="198.51.100.1")


def questions(install, keys):
    """By the step of the test that asks them. Each step may change what earlier ones saw."""
    listed = install.api.ok("GET", "/urls", limit=1000)["items"]
    generated = [link["code"] for link in listed if not link["custom"]]
    return {
        "counts": [sql("SELECT link_id, count() FROM hits GROUP BY link_id ORDER BY link_id")],
        "dead letters": [command("dead-letters")],
        "stored": _stored(install),
        "waiting": [get("/clicks", code="waiting", bots="true")],
        "repeated": REPEATABLE,
        "in use": [*_visits(generated), *_writes(keys)],
    }


def _stored(install):
    api = install.api
    labels = api.ok("GET", "/clicks", limit=1)["items"][0].keys()
    not_dimensions = {"id", "time", "link_id", "code", "domain", "external_id", "visitor", "agent"}
    report = {
        "from": "2026-01-01",
        "to": str(datetime.now(UTC).date() + timedelta(1)),
        "interval": "month",
        "tz": "Europe/Berlin",
    }
    every_dimension = ",".join(["link", *sorted(labels - not_dimensions)])
    cursor = api.ok("GET", "/clicks", tag="settled", limit=15)["next"]
    waiting = api.ok("GET", "/urls/waiting")["id"]
    return [
        get("/urls", limit=1000),
        *(get("/urls", state=state) for state in ("deleted", "blocked")),
        *(get("/urls", q=words) for words in ("ünï", "привет", "메뉴", "old-name")),
        get("/urls/Old-Name"),
        get("/export", format="jsonl"),
        *map(get, ("/domains", "/keys", "/reports")),
        get("/clicks", tag="settled", bots="true"),
        get("/clicks", tag="settled", cursor=cursor),
        get("/clicks", code="enriched", bots="true"),
        get("/stats", tag="settled", by=every_dimension, limit=100, **report),
        get("/stats", domain=DOMAIN, **report),
        *(get(f"/urls/{code}/stats", **report) for code in ("plain", "New-Name", "erased")),
        *(get(f"/urls/{code}/live") for code in ("plain", "erased", "enriched")),
        _whole_view(install, "links", "1"),
        *(_whole_view(install, view, f"link_id != {waiting}") for view in ("clicks", "hits")),
    ]


def _whole_view(install, view, condition):
    """Names the columns, as a later release may have more."""
    columns = ask(install, sql(f"SELECT * FROM {view} LIMIT 1"))["body"]["columns"]
    return sql(f"SELECT {', '.join(columns)} FROM {view} WHERE {condition} ORDER BY id")


def _visits(generated):
    paths = [*LINKS, *generated, "New-Name", "freed", "plain?a=b", "capped"]
    return [
        *map(visit, paths),
        visit("ruled", agent=IPHONE),
        visit("ruled", headers={"Accept-Language": "sv"}),
        *(visit(path, headers={"Host": DOMAIN}) for path in ("", "plain")),
        *(visit("locked", "POST", data={"password": word}) for word in ("wrong", PASSWORD)),
    ]


def _writes(keys):
    new = {"long_url": "https://example.com/new"}
    # One more of a repeated line, and one that differs from it only by a new address.
    longer_log = LOG + _log_line("203.0.113.7", 1) + _log_line("203.0.113.99", 1)
    return [
        *(call("GET", "/domains", key) for key in keys.values()),
        call("POST", "/urls", keys["reader"], json=new),
        call("POST", "/urls", json=new | {"custom_alias": "purged"}),
        call("POST", "/urls", json=new, headers={"Idempotency-Key": "order-1842"}),
        call("POST", "/urls", json={"long_url": "https://example.com/generated", "reuse": True}),
        call("POST", "/urls/deleted/restore"),
        call("POST", "/clicks", data=longer_log),
        sql("SELECT count() FROM hits WHERE referrer = 'news.example'"),
    ]
