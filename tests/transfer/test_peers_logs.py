"""Files of clicks from other shorteners, servers and CDNs, and taking one back."""

from urllib.parse import quote

import pytest

from tests.contract.checks import problem
from tests.install import CHROME, breakdown, eventually
from tests.transfer.files import jsonl, send, summary

VISITORS = ("81.2.69.160", "89.160.20.115")  # In GB and SE.
PAST = {"from": "2024-03-01", "to": "2024-03-03"}
ASKED = '[02/Mar/2024:10:15:00 +0000] "GET /{code}?utm_source=a%20b HTTP/1.1" 302 0 "-" "{agent}"'


def load(api, body, **params):
    return summary(api, "/clicks", body, **params)


def cloudfront(code, ip):
    names = "date time c-ip cs-method cs-uri-stem sc-status cs(User-Agent) cs-uri-query"
    cells = ("2024-03-02", "10:15:00", ip, "GET", f"/{code}", "302", quote(CHROME))
    return f"#Version: 1.0\n#Fields: {names}\n" + "\t".join([*cells, "utm_source=a%2520b\n"])


def logpush(code, ip):
    asked = {"ClientRequestURI": f"/{code}?utm_source=a+b", "ClientRequestUserAgent": CHROME}
    answered = {"EdgeStartTimestamp": 1709374500 * 10**9, "EdgeResponseStatus": 301}
    return jsonl({"ClientIP": ip, **asked, **answered})


def caddy(code, ip):
    request = {"remote_ip": "10.0.0.1", "client_ip": ip, "method": "GET", "host": "old.example"}
    request |= {"uri": f"/{code}?utm_source=a+b", "headers": {"User-Agent": [CHROME]}}
    line = {"ts": 1709374500.1234567, "logger": "http.log.access.log0", "request": request}
    return jsonl(line | {"status": 302}, line | {"status": 404}, {"ts": 1.5, "msg": "serving"})


def combined(layout):
    return lambda code, ip: layout.replace("…", ASKED).format(code=code, ip=ip, agent=CHROME) + "\n"


@pytest.mark.parametrize(
    "line",
    [
        *(cloudfront, logpush, caddy),
        *map(combined, ("{ip}, 10.1.0.4 - - …", '10.0.3.7 - - … "{ip}"', '{ip} - - … "1.1.1.1"')),
    ],
)
def test_each_log_gives_the_same_visitors(hop, line):
    code = hop.shorten()["code"]
    log = "".join(line(code, ip) for ip in VISITORS)
    for _ in range(2):
        result = load(hop.api, log)
        assert (result["accepted"], result["rejected"]) == (2, [])
        report = hop.stats(code, by="country,utm_source", **PAST)
        assert (report["clicks"], report["visitors"]) == (2, 2)
    assert breakdown(report, "country") == {"GB": 1, "SE": 1}
    assert breakdown(report, "utm_source") == {"a b": 2}


def test_a_host_in_the_place_of_the_ident(spare, own):
    host, code = f"{own('shop')}.example", own("both")
    spare.api.ok("POST", "/domains", {"name": host})
    spare.shorten(custom_alias=code), spare.shorten(custom_alias=code, domain=host)
    load(spare.api, combined(f"{{ip}} {host} - …")(code, VISITORS[0]))
    assert [spare.stats(code, domain=x, **PAST)["clicks"] for x in (host, None)] == [1, 0]


def test_shlinks_visits(hop):
    code = hop.shorten()["code"]
    rows = "".join(
        f'2024-03-02T10:15:00+01:00,{country},"{CHROME}",https://old.example/{code}?utm_source=x\n'
        for country in ("Germany", "South Korea", "Atlantis")
    )
    result = load(hop.api, f"Date,Country,User agent,Visited URL\n{rows}")
    assert "'Atlantis'" in result["notes"][0]
    report = hop.stats(code, utm_source="x", **PAST)
    assert breakdown(report, "country") == {"DE": 1, "KR": 1, None: 1}


@pytest.mark.parametrize("kind", ["csv", "jsonl"])
def test_our_own_export_doubles_nothing_and_loses_nothing(hop, spare, own, kind):
    code = hop.shorten(custom_alias=own("c"))["code"]
    hop.visit(f"{code}?utm_source=%3Dx"), hop.visit(code, "HEAD")
    load(hop.api, logpush(code, VISITORS[0]))
    eventually(lambda: hop.stats(code, **{"from": "2024-03-01"})["bots"], 1)
    asked = {"code": code, "bots": "true"}
    file = hop.api.get("/clicks", params=asked | {"format": kind}).content
    assert load(hop.api, file)["notes"] == ["Hits that were here already: 3."]
    spare.shorten(custom_alias=code)
    assert load(spare.api, file)["accepted"] == load(spare.api, file)["accepted"] == 3

    def stored(install):
        rows = install.api.ok("GET", "/clicks", **asked)["items"]
        return sorted((row | {"link_id": 0} for row in rows), key=lambda row: row["id"])

    eventually(lambda: len(stored(spare)), 3)
    eventually(lambda: stored(hop), stored(spare))


def test_another_zone_stops_until_the_first_import_is_undone(hop):
    code = hop.shorten()["code"]
    hop.visit(code)
    hop.counted(code, 1)
    table = f'code,time,user_agent\n{code},2024-03-02 23:30,"{CHROME}"\n'
    table += table.partition("\n")[2]

    def clicks():
        report = hop.stats(code, **{"from": "2024-03-03", "to": "2024-03-03"})
        return report["clicks"], hop.live(code)["clicks"]

    assert load(hop.api, table)["accepted"] == 2
    assert clicks() == clicks() == (0, 3)
    assert load(hop.api_as("write"), table)["accepted"] == 0  # Which must not free the zone.
    refusal = problem(send(hop.api, "/clicks", table, tz="America/Lima"), 409)
    assert "read as UTC" in refusal
    assert load(hop.api, table, undo=True)["removed"] == 2
    assert clicks() == (0, 1)
    again = load(hop.api, table, undo=True)
    assert again["removed"] == 0 and "not found: 2" in again["notes"][0]
    assert load(hop.api, table, tz="America/Lima")["accepted"] == 2
    assert clicks() == (2, 3)
