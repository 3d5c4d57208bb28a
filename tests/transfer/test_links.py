"""Links in and out of a running install."""

import csv
import io
import json
import socket
from concurrent.futures import ThreadPoolExecutor

import pytest

from tests.install import Api, breakdown, eventually
from tests.transfer.files import figures, jsonl, reasons, send, summary

URL = "https://example.com/"
SANE_HASH = "$argon2id$v=19$m=19456,t=2,p=1$" + "A" * 22 + "$" + "A" * 43


def load(api, body, **params):
    return summary(api, "/import", body, **params)


def exported(api, mark=""):
    lines = api.get("/export", params={"format": "jsonl"}).content.splitlines()
    return [row for row in map(json.loads, lines) if mark in row["code"]]


def test_other_shorteners_exports(spare, shared_data):
    spare.api.ok("POST", "/domains", {"name": "go.example.com"})
    files = ["bitly", "dub", "rebrandly", "shlink", "yourls_url"]
    bodies = [(shared_data / "imports" / f"{name}.csv").read_bytes() for name in files]
    results = [load(spare.api, body) for body in bodies]
    assert [figures(result) for result in results] == [(n, 0, []) for n in (2, 1, 1, 1, 2)]
    assert "bit.ly addresses stay with Bitly" in results[0]["notes"][0]
    assert [figures(load(spare.api, body)) for body in bodies] == [
        (0, n, []) for n in (2, 1, 1, 1, 2)
    ]

    def link(code, domain="go.example.com"):
        return spare.api.ok("GET", f"/urls/{code}", domain=domain)

    spring = link("spring")
    assert link("9zQx1Ab") == spring
    assert (spring["title"], spring["imported_clicks"]) == ("Spring sale", 17)
    assert spare.stats("spring", domain="go.example.com")["clicks"] == 0
    assert link("3kLm0Pq", None)["title"] == "Prices, 2024"
    assert link("launch")["tags"] == ["promo", "spring"]
    assert link("docs")["tags"] == ["help", "public"]
    for code in ("spring", "launch", "jobs", "docs"):
        assert link(code)["created_at"] == "2024-03-01T09:30:00Z"
    assert spare.visit("menu").headers["Location"] == f"{URL}menu"
    assert spare.visit("Menu").headers["Location"] == f"{URL}menu-2"

    log = (shared_data / "imports" / "yourls_log.csv").read_bytes()
    assert summary(spare.api, "/clicks", log)["accepted"] == 2
    assert breakdown(spare.stats("menu", to="2024-12-31"), "country") == {"DE": 1, "FR": 1}
    assert spare.stats("Menu", to="2024-12-31")["clicks"] == 0


def test_good_bad_good(hop, own):
    odd = f"{URL}a%20b?q=red+shoes"
    text = f"code,url\n{own('a')},{odd}\n{own('b')},javascript:1\n{own('c')},{URL}\napi,{URL}\n"
    result = load(hop.api, text)
    assert figures(result) == (2, 0, [3, 5])
    assert "javascript" in reasons(result)[3]
    assert "reserved" in reasons(result)[5]
    assert hop.visit(own("a")).headers["Location"] == odd


def test_a_dry_run_has_the_figures_of_the_real_one(hop, own):
    hop.shorten(f"{URL}old", custom_alias=own("same"))
    hop.shorten(f"{URL}old", custom_alias=own("other"))
    rows = [(own("same"), "old"), (own("other"), "new"), (own("0"), "0"), (own("0"), "x")]
    rows += [(own(str(n)), str(n)) for n in range(1100)]  # On into a second batch.
    rows += [(own("1"), "1"), (own("2"), "x"), ("", own("free")), ("", own("free"))]
    text = "code,url\n" + "".join(f"{code},{URL}{path}\n" for code, path in rows)

    dry = load(hop.api, text, dry_run=True)
    assert hop.api.get(f"/urls/{own('0')}").status_code == 404
    real = load(hop.api, text)
    assert figures(dry) == figures(real) == (1101, 4, [3, 5, 1107])
    assert dry["rejected"] == real["rejected"]
    assert "another destination" in reasons(real)[3]
    assert figures(load(hop.api, text)) == (0, 1105, [3, 5, 1107])


def test_a_row_with_no_code_is_found_again_after_an_edit(hop, own):
    text = f"url\n{URL}{own('x')}\n"
    [link] = load(hop.api, text)["preview"]
    assert (len(link["code"]), link["custom"]) == (7, False)
    hop.api.ok("PATCH", f"/urls/{link['code']}", {"long_url": f"{URL}moved"})
    assert figures(load(hop.api, text)) == (0, 1, [])


def test_two_imports_at_once_make_each_link_once(hop, own):
    text = "code,url\n" + "".join(f"{own(str(n))},{URL}\n" for n in range(200))
    with ThreadPoolExecutor(2) as pool:
        apis = [Api(hop.api_url, hop.key) for _ in range(2)]
        results = list(pool.map(lambda api: load(api, text), apis))
    assert [sum(each[name] for each in results) for name in ("imported", "skipped")] == [200, 200]


@pytest.mark.parametrize(
    ("last", "status", "cause"),
    [
        (b"x.example.net/b,https://example.com/,", 422, "x.example.net (line 1502)"),
        (b"b,https://example.com/,01/02/2024", 422, "'01/02/2024' on line 1502"),
        (b"caf\xe9,https://example.com/,", 400, "Line 1502"),
    ],
)
def test_a_refusal_comes_before_anything_is_written(hop, own, last, status, cause):
    rows = "".join(f"{own(str(n))},{URL},\n" for n in range(1500))
    response = send(hop.api, "/import", f"Short link,URL,Created\n{rows}".encode() + last)
    assert response.status_code == status
    assert cause in response.json()["detail"]
    assert hop.api.get(f"/urls/{own('0')}").status_code == 404


def test_mapped_domains_and_a_zone(hop, own):
    domain = own("go") + ".example.org"
    hop.api.ok("POST", "/domains", {"name": domain})
    text = (
        "Link;Custom Link;Destination URL;Date created;Status;Title\n"
        f"bit.ly/{own('A')};https://a.example.net/{own('a')};{URL};2024-07-01 12:00;Active;\n"
        f"B.example.net/{own('b')}/;;{URL};;Active;{'long ' * 200}\0\n"
        f"dub.sh/{own('c')};;{URL};;Deleted;\n"
    )
    moves = ["a.example.net=default", f"b.example.net={domain}"]
    result = load(hop.api, text, map_domain=moves, tz="Europe/Berlin")
    assert figures(result) == (2, 0, [4])
    first, second = result["preview"]
    assert (first["short_url"], first["other_codes"]) == (f"{hop.url}/{own('a')}", [own("A")])
    assert first["created_at"] == "2024-07-01T10:00:00Z"
    assert (second["short_url"], len(second["title"])) == (f"https://{domain}/{own('b')}", 500)
    assert hop.visit(own("A")).status_code == 302


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_our_export_loses_nothing(hop, spare, own, kind):
    domain = own("to") + ".example.org"
    for install in (hop, spare):
        install.api.ok("POST", "/domains", {"name": domain})
    rules = [
        {"countries": ["DE"], "url": f"{URL}de", "after": "2024-01-01T00:00:00Z"},
        {"split": [{"url": f"{URL}a", "weight": 3}, {"url": f"{URL}b", "name": "=b"}]},
    ]
    made = {
        "-text": {"title": ' =1+1\r\n"<b>x</b>"', "tags": ["a,b", "c|d"], "external_id": "007"},
        "메뉴": {"domain": domain, "redirect_status": 308, "cache_seconds": 60, "tags": ["null"]},
        "rules": {"rules": rules, "forward_query": True, "starts_at": "2025-01-01T00:00:00Z"},
        "ends": {"ttl": 900, "fallback_url": f"{URL}later", "reveal_when_expired": True},
        "secret": {"password": "open sesame"},
        "once": {"max_clicks": 1},
        **{name: {} for name in ("old", "blocked", "deleted")},
    }
    for name, fields in made.items():
        hop.shorten(f"{URL}a%2Fb?x=1", custom_alias=own(name), **fields)
    hop.api_as("write").ok("POST", "/urls", {"long_url": URL, "custom_alias": own("theirs")})
    generated = hop.shorten(URL, title=own("generated"))["code"]
    load(hop.api, f"code,url,clicks\n{own('counted')},{URL},17\n")
    assert hop.visit(own("once")).status_code == 302
    hop.counted(own("once"), 1)
    hop.api.ok("PATCH", f"/urls/{own('old')}", {"custom_alias": own("new")})
    hop.api.ok("POST", f"/urls/{own('blocked')}/block", {"reason": "phishing"})
    hop.api.ok("DELETE", f"/urls/{own('deleted')}")

    whole = hop.api.get("/export", params={"format": kind}).content
    lines = whole.split(b'\r\n"http' if kind == "csv" else b"\n")
    ours = [line for line in lines if own("").encode() in line]
    body = b'\r\n"http'.join([lines[0], *ours]) if kind == "csv" else b"\n".join(ours)
    assert figures(load(spare.api, body)) == (12, 0, [])
    assert figures(load(hop.api, body)) == (0, 12, [])

    def kept(install):
        rows = [row for row in exported(install.api) if own("") in json.dumps(row)]
        for row in rows:
            row["imported_clicks"] += row.pop("clicks")
        return [{**row, "short_url": None} for row in rows]

    assert kept(spare) == kept(hop)
    assert spare.api.ok("GET", f"/urls/{generated}")["custom"] is False
    statuses = [
        spare.visit(own(name)).status_code for name in ("once", "blocked", "deleted", "old")
    ]
    assert statuses == [410, 410, 410, 302]
    assert "Location" not in spare.visit(own("secret")).headers
    opened = spare.visit(own("secret"), "POST", data={"password": "open sesame"})
    assert opened.headers["Location"] == f"{URL}a%2Fb?x=1"


def test_a_formula_stays_text_in_csv(hop, own):
    hop.shorten(custom_alias=own("f"), title="=1+1")
    rows = csv.DictReader(io.StringIO(hop.api.get("/export").content.decode("utf-8-sig")))
    assert [row["title"] for row in rows if row["code"] == own("f")] == ["'=1+1"]


def test_a_protected_link_never_becomes_open(hop, own):
    hop.shorten(URL, custom_alias=own("p"), password="secret")
    hop.shorten(URL, custom_alias=own("open"))
    [row] = exported(hop.api_as("write"), own("p"))
    assert (row["protected"], row["password_hash"]) == (True, None)
    row["code"] = own("copy")
    body = jsonl(
        row,
        {name: value for name, value in row.items() if name not in ("protected", "password_hash")},
        {**row, "password_hash": "secret"},
        {**row, "password_hash": SANE_HASH.replace("19456", "4000000")},
        {**row, "password_hash": SANE_HASH.replace("t=2", "t=9999")},
        {**row, "code": own("open"), "password_hash": SANE_HASH},
        {"code": own("copy"), "url": URL, "password": "hunter2"},
    )
    result = load(hop.api, body)
    assert figures(result) == (0, 0, [1, 2, 3, 4, 5, 6, 7])
    assert "hunter2" not in json.dumps(result)
    assert hop.visit(own("copy")).status_code == 404


def test_an_import_gives_a_key_no_more_rights(hop, own):
    row = {"long_url": URL, "other_codes": [], "protected": False, "created_by": "admin"}
    body = jsonl(
        {**row, "code": own("a")},
        {**row, "code": own("b"), "blocked": "x"},
        {**row, "code": own("c"), "long_url": f"{hop.url}/loop"},
        {**row, "code": own("d"), "cache_seconds": 60, "max_clicks": 1},
        {**row, "code": own("e"), "other_codes": ["robots.txt"]},
        {**row, "code": own("f"), "max_clicks": 1, "clicks_spent": -5},
    )
    assert send(hop.api_as("read"), "/import", body).status_code == 403
    result = load(hop.api_as("write", name=own("w"), create_rate="1/minute"), body)
    assert figures(result) == (1, 0, [2, 3, 4, 5, 6])
    assert result["preview"][0]["created_by"] == own("w")


def test_values_of_the_wrong_kind_are_rejected_by_line(hop, own):
    fields = "code short_url domain tags rules created_at max_clicks custom title other_codes"
    rows = [{"url": URL, name: {"a": 1.5}} for name in fields.split()]
    rows += [{"url": URL, "created_at": "0001-01-01T00:00:00+14:00"}, {"url": None}]
    assert figures(load(hop.api, jsonl(*rows))) == (0, 0, list(range(1, len(rows) + 1)))


def test_many_rejections_are_counted_and_the_first_listed(hop):
    result = load(hop.api, "url\n" + "data:x\n" * 2500)
    assert result["rejected_count"] == 2500
    assert list(reasons(result)) == list(range(2, 1002))


def test_files_that_cannot_be_read(hop):
    assert send(hop.api, "/import", "a,b\n1,2\n").json()["code"] == "unknown_header"
    assert send(hop.api, "/import", "url\n", tz="Mars/Olympus").status_code == 422
    assert send(hop.api, "/import", "url\n", map_domain="a.example").status_code == 422
    assert hop.api.post("/import", files={"file": "url\n"}).status_code == 400
    assert send(hop.api, "/import", "").json()["code"] == "empty_file"
    assert load(hop.api, "url\n")["notes"] == ["The file holds no rows."]


def test_an_upload_that_is_too_large_or_cut_short(hop, own):
    def begin(length):
        host, port = hop.settings["API_LISTEN"].split(":")
        connection = socket.create_connection((host, int(port)), timeout=10)
        head = f"Host: x\r\nAuthorization: Bearer {hop.key}\r\nContent-Length: {length}"
        body = f"code,url\n{own('half')},{URL}\n"
        connection.sendall(f"POST /api/v1/import HTTP/1.1\r\n{head}\r\n\r\n{body}".encode())
        return connection

    def uploads():
        return len(list((hop.data / "scratch").glob("upload-*")))

    with begin(3 * 1024**3) as connection:
        assert connection.recv(100).startswith(b"HTTP/1.1 413")
    with begin(1000):
        eventually(uploads, 1)
    eventually(uploads, 0)
    assert hop.api.get(f"/urls/{own('half')}").status_code == 404


def test_a_purged_code_stays_taken_after_a_move(hop, spare, own):
    hop.shorten(URL, custom_alias=own("printed"))
    hop.api.ok("PATCH", f"/urls/{own('printed')}", {"custom_alias": own("released")})
    hop.api.ok("DELETE", f"/urls/{own('released')}")
    hop.api.ok("POST", f"/urls/{own('released')}/release")  # Which purges the link.
    hop.shorten(f"{URL}new", custom_alias=own("released"))

    body = jsonl(*exported(hop.api, own("")))
    assert figures(load(spare.api, body)) == (2, 0, [])
    assert figures(load(spare.api, body)) == (0, 2, [])
    assert spare.visit(own("released")).headers["Location"] == f"{URL}new"
    assert spare.visit(own("printed")).status_code == 410
    assert "purged" in reasons(load(spare.api, f"code,url\n{own('printed')},{URL}\n"))[2]
