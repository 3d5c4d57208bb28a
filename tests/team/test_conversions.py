import csv
import random
import secrets
from concurrent.futures import ThreadPoolExecutor
from datetime import UTC, datetime, timedelta

import pytest

from tests.contract.checks import create, problem
from tests.dashboard.browsing import Client
from tests.install import Api, eventually
from tests.team.spaces import hop_id_of

EUR = {"currency": "EUR"}


@pytest.fixture
def link(space):
    return space.shorten(track_conversions=True, tags=["ads"])


def gains(figures):
    return figures["conversions"], figures["revenue"]


def by(space, dimension, **params):
    rows = space.api.ok("GET", "/stats", by=dimension, **params)["by"][dimension]
    return {row["value"]: gains(row) for row in rows}


@pytest.mark.parametrize(
    ("destination", "sent"),
    [
        ("https://example.com", "https://example.com?hop_id=ID"),
        (
            "https://example.com/a%2Fb?x=%7e&&y#top?z",
            "https://example.com/a%2Fb?x=%7e&&y&hop_id=ID#top?z",
        ),
        ("https://example.com/?", "https://example.com/?hop_id=ID"),
        ("https://example.com/#/route?a", "https://example.com/?hop_id=ID#/route?a"),
    ],
)
def test_a_hop_id_is_added_and_nothing_else_changes(site, space, destination, sent):
    code = space.shorten(destination, track_conversions=True)["code"]
    answers = [site.visit(code) for _ in range(2)]
    assert {a.headers["Location"].replace(hop_id_of(a), "ID") for a in answers} == {sent}
    assert hop_id_of(answers[0]) != hop_id_of(answers[1])
    for opt_out in ("Sec-GPC", "DNT"):
        assert site.visit(code, headers={opt_out: "1"}).headers["Location"] == destination


def test_only_our_own_hop_id_reaches_the_destination(site, space):
    code = space.shorten(track_conversions=True, forward_query=True)["code"]
    answer = site.visit(f"{code}?hop_id=theirs&a=1&hop%5Fid=too")
    assert answer.headers["Location"] == f"https://example.com/?a=1&hop_id={hop_id_of(answer)}"
    phone = space.shorten("tel:+15550100", track_conversions=True)["code"]
    assert site.visit(phone).headers["Location"] == "tel:+15550100"
    problem(create(space.api, track_conversions=True, cache_seconds=60), 422)
    problem(create(space.api, "example.com/?hop_id=x", track_conversions=True), 422)


def test_a_customers_sales_go_to_their_first_click(site, space, link):
    first = hop_id_of(site.visit(f"{link['code']}?utm_source=search", ip="81.2.69.142"))
    second = hop_id_of(site.visit(f"{link['code']}?utm_source=mail"))
    # Before either click is stored.
    assert space.convert(first, event="signup", customer_id="c1").status_code == 201
    assert space.convert(second, customer_id="c1", amount=1999, **EUR).json()["click_id"] == first
    assert space.convert(customer_id="c1", amount=500, currency="jpy").ok
    assert space.convert(customer_id="c1", event="refund", amount=999, **EUR).ok
    assert space.convert(second, amount=100, **EUR).ok
    assert space.convert(second, event="chargeback", amount=-100, **EUR).ok
    revenue = {"EUR": 1000, "JPY": 500}
    assert gains(space.api.ok("GET", "/stats")) == (4, revenue)
    expected = {"search": (3, revenue), "mail": (1, {"EUR": 0})}
    eventually(lambda: by(space, "utm_source"), expected, seconds=60)

    report = space.api.ok("GET", f"/urls/{link['code']}/stats", country="GB", by="qr")
    assert gains(report) == gains(report["series"][-1]) == gains(report["by"]["qr"][0])
    assert (report["clicks"], report["conversion_rate"], gains(report)) == (1, 1, (3, revenue))
    assert by(space, "link", tag="ads") == {link["id"]: (4, revenue)}
    joined = """
        SELECT c.utm_source, sum(amount) FROM conversions AS c JOIN clicks ON clicks.id = click_id
        WHERE currency = 'EUR' GROUP BY 1 ORDER BY 1
    """
    assert space.sql(joined) == [["mail", 0], ["search", 1000]]
    file = space.api.get("/stats", params={"format": "csv"}).content.decode("utf-8-sig")
    total = next(csv.DictReader(file.splitlines()))
    assert (total["conversions"], total["revenue_EUR"], total["revenue_JPY"]) == (
        "4",
        "1000",
        "500",
    )
    text = site.run("--workspace", space.slug, "stats").stdout
    assert "Conversions: 4. Revenue: 10.00 EUR, 500 JPY" in text


def test_a_retry_counts_once_even_at_the_same_time(site, space, link):
    sale = {"id": "order-1", "click_id": hop_id_of(site.visit(link["code"])), "amount": 5, **EUR}

    def post(_):
        with Api(site.api_url, space.api.secret) as api:
            return api.post("/conversions", json=sale).status_code

    with ThreadPoolExecutor(6) as pool:
        assert sorted(pool.map(post, range(6))) == [200] * 5 + [201]
    assert space.api.post("/conversions", json=[sale, sale]).status_code == 200
    problem(space.api.post("/conversions", json=sale | {"amount": 6}), 409, "id_reused")
    assert gains(space.api.ok("GET", "/stats")) == (1, {"EUR": 5})


def test_a_refusal_names_its_cause_and_stores_nothing(site, space, new_space, link):
    real = hop_id_of(site.visit(link["code"]))
    theirs = hop_id_of(site.visit(new_space().shorten(track_conversions=True)["code"]))
    forged = [real[:n] + "AB"[real[n] == "A"] + real[n + 1 :] for n in range(len(real))]
    for click_id in (*forged, theirs, real + "=", "é"):
        problem(space.convert(click_id), 422, "unknown_click")
    problem(space.convert(customer_id="nobody"), 422, "unknown_customer")
    problem(space.convert(real, amount=1, currency="EURO"), 422, "unknown_currency")
    for fields in ({"amount": 19.99, **EUR}, {"amount": 1}, EUR, {"event": "refund"}, {"id": "\0"}):
        problem(space.convert(real, **fields), 422)
    problem(space.convert(real, time="2199-01-01T00:00:00Z"), 422)
    problem(space.key("read").post("/conversions", json={"id": "1", "click_id": real}), 403)
    bulk = [{"id": "1", "click_id": real, "customer_id": "c"}, {"id": "2", "customer_id": "c"}]
    refused = space.api.post("/conversions", json=[*bulk, {"id": "3", "customer_id": "d"}])
    assert refused.json()["field"] == "[2].customer_id"
    assert space.api.ok("GET", "/conversions")["items"] == []
    assert [each["click_id"] for each in space.api.ok("POST", "/conversions", bulk)] == [real] * 2


def test_a_conversion_counts_at_its_own_time(site, space, link):
    click_id, day = hop_id_of(site.visit(link["code"])), datetime.now(UTC).date() - timedelta(40)
    assert space.convert(click_id, amount=7, time=f"{day}T23:30:00Z", **EUR).ok
    series = space.api.ok("GET", "/stats", tz="Asia/Tokyo")["series"]
    assert series[0]["start"].startswith(str(day + timedelta(1))) and series[0]["conversions"] == 1
    then = {"from": str(day), "to": str(day)}
    eventually(lambda: by(space, "browser", **then), {"Chrome": (1, {"EUR": 7})})
    assert gains(space.api.ok("GET", "/stats", **{"from": str(day + timedelta(1))})) == (0, {})


def test_reports_and_the_export_agree_with_what_was_posted(site, space, link):
    chance, sources, expected, bulk = random.Random(17), {}, {}, []
    for _ in range(30):
        source = f"=s{chance.randrange(5)}"
        sources[hop_id_of(site.visit(f"{link['code']}?utm_source={source}"))] = source
    for _ in range(2500):
        click_id, amount = chance.choice(list(sources)), chance.randrange(-50, 500)
        currency = chance.choice(["EUR", "KWD"])
        bulk.append(
            {
                "id": secrets.token_hex(6),
                "click_id": click_id,
                "amount": amount,
                "currency": currency,
            }
        )
        count, revenue = expected.get(sources[click_id], (0, {}))
        revenue[currency] = revenue.get(currency, 0) + amount
        expected[sources[click_id]] = count + (amount >= 0), revenue
    for start in (0, 900, 1500):  # They overlap.
        space.api.ok("POST", "/conversions", bulk[start : start + 1000])
    eventually(lambda: by(space, "utm_source"), expected, seconds=60)
    page = space.api.ok("GET", "/conversions", limit=2000)
    rest = space.api.ok("GET", "/conversions", cursor=page["next"])["items"]
    assert [each["id"] for each in page["items"] + rest] == [each["id"] for each in reversed(bulk)]
    file = site.run("--workspace", space.slug, "export", "--conversions").stdout.lstrip("\ufeff")
    rows = list(csv.DictReader(file.splitlines()))
    assert sum(int(row["amount"]) for row in rows) == sum(each["amount"] for each in bulk)
    assert {row["utm_source"] for row in rows} == {f"'{source}" for source in expected}


def test_a_split_shows_each_arms_rate_and_waits_for_evidence(site, space):
    split = [{"url": f"example.com/{name}", "name": name} for name in ("old", "new")]
    code = space.shorten(rules=[{"split": split}], track_conversions=True)["code"]
    visits = {"old": [], "new": []}
    for n in range(300):
        answer = site.visit(code, ip=f"81.2.{n // 200}.{n % 200}")
        visits[answer.headers["Location"][20:23]].append(hop_id_of(answer))
    space.counted(300)

    def experiment(converted):
        def read():
            return space.api.ok("GET", f"/urls/{code}/stats", by="variant", limit=1)["experiments"][
                0
            ]

        eventually(lambda: [arm["converted"] for arm in read()["arms"]], converted)
        return read()

    def convert(ids):
        bulk = [{"id": secrets.token_hex(6), "click_id": each} for each in ids]
        space.api.ok("POST", "/conversions", bulk)

    convert(visits["old"][:10] * 3 + visits["new"][:14])
    early = experiment([10, 14])
    assert early["winner"] is None and "too early" in early["verdict"]
    old = early["arms"][0]
    assert old["low"] < old["rate"] == 10 / len(visits["old"]) < old["high"]
    convert(visits["new"][:60])
    assert experiment([10, 60])["winner"] == "new"


def test_erasing_covers_conversions(site, space, link):
    click_id = hop_id_of(site.visit(link["code"]))
    for customer in ("a", "a", "b"):
        assert space.convert(click_id, customer_id=customer).ok
    assert space.admin.ok("POST", "/erasures", {"customer_id": "a"})["conversions"] == 2
    assert space.sql("SELECT customer_id FROM conversions") == [["b"]]
    problem(space.convert(customer_id="a"), 422, "unknown_customer")
    space.admin.ok("DELETE", f"/urls/{link['code']}/clicks")
    assert space.sql("SELECT count() FROM conversions") == [[0]]
    problem(space.convert(click_id), 422, "unknown_click")
    problem(space.convert(customer_id="b"), 422, "unknown_customer")


def test_conversions_follow_their_link_to_another_workspace(site, space, new_space, link):
    other = new_space()
    sale = {"id": "1", "customer_id": "c", "amount": 5, **EUR}
    assert space.convert(hop_id_of(site.visit(link["code"])), **sale).ok
    space.admin.ok("POST", "/handovers", {"code": link["code"], "to_workspace": other.slug})
    assert other.convert(**sale).status_code == 200
    problem(space.convert(**sale), 409)
    problem(space.convert(customer_id="c"), 422)
    assert [gains(s.api.ok("GET", "/stats")) for s in (space, other)] == [(0, {}), (1, {"EUR": 5})]


def test_a_shared_report_shows_revenue_only_if_asked_to(site, space, link):
    assert space.convert(hop_id_of(site.visit(link["code"])), amount=123_456, **EUR).ok
    for revenue in (False, True):
        url = space.api.ok("POST", "/shares", {"tag": "ads", "revenue": revenue})["url"]
        for part in ("", "/breakdowns", "/report.csv"):
            text = Client(site).get(url.removeprefix(site.api_url) + part).text
            assert ("1,234.56 EUR" in text or "123456" in text) == revenue, part
