"""Shlink's API, through Shlink's own client."""

import json
import subprocess
from pathlib import Path

import pytest
import requests

from tests.contract.checks import settle
from tests.install import eventually
from tests.servers import node_packages

URL = "https://example.com/"
ERRORS = "https://shlink.io/api/error/"

pytestmark = pytest.mark.servers


def calls(site, key, *asked):
    script = Path(__file__).with_name("shlink_client.mjs")
    command = ["node", script, node_packages(), site.api_url, key]
    return json.loads(subprocess.check_output(command, input=json.dumps(asked), text=True))


def failures(results):
    return [(x["error"]["status"], x["error"]["type"].removeprefix(ERRORS)) for x in results]


def test_links_and_their_rules(site, space):
    code = f"{space.slug}/menu"
    it, until = {"shortCode": code}, "2100-01-01T00:00:00Z"
    new = {"longUrl": URL, "customSlug": code, "tags": ["a", "b"], "validUntil": until}
    ios = {"type": "device", "matchKey": None, "matchValue": "ios"}
    german = {"type": "geolocation-country-code", "matchKey": None, "matchValue": "DE"}
    rule = {"longUrl": f"{URL}de", "conditions": [ios, german]}
    health, made, other, same, edited, ruled, read = calls(
        *(site, space.api.secret, ["health"], ["createShortUrl", new]),
        *2 * [["createShortUrl", {"longUrl": f"{URL}2ö", "tags": ["b"], "findIfExists": True}]],
        ["updateShortUrl", it, {"title": "Menu", "validUntil": None, "maxVisits": 9}],
        ["setShortUrlRedirectRules", it, {"redirectRules": [rule]}],
        ["getShortUrl", it],
    )
    assert health["status"] == "pass" and other == same
    assert (made["shortUrl"], made["meta"]["validUntil"]) == (f"{site.url}/{code}", until)
    assert edited["meta"] == {"validSince": None, "validUntil": None, "maxVisits": 9}
    assert ruled == {"defaultLongUrl": URL, "redirectRules": [rule | {"priority": 1}]}
    assert read == edited | {"hasRedirectRules": True}
    settle()
    assert site.visit(f"{code}?a=1").headers["Location"] == f"{URL}?a=1"

    questions = [
        *({}, {"itemsPerPage": 1, "page": "2"}, {"searchTerm": "menu"}),
        *({"tags": ["a", "b"]}, {"tags": ["a", "b"], "tagsMode": "all"}, {"excludeTags": ["a"]}),
        *({"orderBy": {"field": "longUrl", "dir": "ASC"}}, {"endDate": "2020-01-01T00:00:00Z"}),
        {"excludeMaxVisitsReached": True, "excludePastValidUntil": True},
        {"startDate": "0001-01-01T00:00:00+01:00", "endDate": "9999-12-31T23:59:59Z"},
    ]
    pages = calls(site, space.api.secret, *(["listShortUrls", each] for each in questions))
    both = [other["shortCode"], code]
    assert [[link["shortCode"] for link in page["data"]] for page in pages] == [
        *(both, [code], [code], both, [code], both[:1], both[::-1], [], both, both)
    ]
    assert (pages[1]["pagination"]["pagesCount"], pages[1]["pagination"]["totalItems"]) == (2, 2)

    by_address = {"longUrl": URL, "conditions": [ios | {"type": "ip-address"}]}
    *refused, _, gone = calls(
        *(
            site,
            space.api.secret,
            ["createShortUrl", new],
            ["createShortUrl", {"longUrl": "data:"}],
        ),
        ["setShortUrlRedirectRules", it, {"redirectRules": [by_address]}],
        *(["deleteShortUrl", it], ["getShortUrl", it]),
    )
    assert failures([*refused, gone]) == [
        *((400, "non-unique-slug"), (400, "invalid-data"), (400, "invalid-data")),
        (404, "short-url-not-found"),
    ]
    assert refused[1]["error"]["invalidElements"] == ["longUrl"]


def test_visits_tags_and_domains(site, space):
    host = f"{space.slug}.example"
    space.api.ok("POST", "/domains", {"name": host})
    it = {"shortCode": space.shorten(tags=["a"], domain=host)["code"], "domain": host}
    space.shorten(tags=["a", "b"])
    settle()
    for method in ("GET", "GET", "HEAD"):
        site.visit(it["shortCode"], method, ip="81.2.69.160", headers={"Host": host})
    eventually(lambda: [space.api.ok("GET", "/stats")[x] for x in ("clicks", "bots")], [2, 1])
    counted = {"total": 3, "nonBots": 2, "bots": 1}
    own, people, of_tag, of_domain, overview, tags, top, redirects, domains = calls(
        *(site, space.api.secret, ["getShortUrlVisits", it, {"itemsPerPage": 2}]),
        *(["getNonOrphanVisits", {"excludeBots": True}], ["getTagVisits", "b"]),
        *(["getDomainVisits", host], ["getVisitsOverview"], ["tagsStats"]),
        ["listShortUrls", {"orderBy": {"field": "visits", "dir": "DESC"}}],
        *(["editDomainRedirects", {"domain": host, "baseUrlRedirect": URL}], ["listDomains"]),
    )
    assert [visit["potentialBot"] for visit in own["data"]] == [True, False]
    assert people["data"][0]["visitLocation"]["countryName"] == "United Kingdom"
    assert [x["pagination"]["totalItems"] for x in (own, people, of_tag, of_domain)] == [3, 2, 0, 3]
    assert overview["nonOrphanVisits"] == top["data"][0]["visitsSummary"] == counted
    assert tags["data"][0] == {"tag": "a", "shortUrlsCount": 2, "visitsSummary": counted}
    assert redirects["baseUrlRedirect"] == URL
    assert {"domain": host, "isDefault": False, "redirects": redirects} in domains["data"]

    renames = (["editTag", {"oldName": "a", "newName": name}] for name in "bc")
    conflict, *_ = calls(site, space.api.secret, *renames, ["deleteTags", ["b"]])
    assert failures([conflict]) == [(409, "tag-conflict")]
    eventually(lambda: calls(site, space.api.secret, ["listTags"])[0]["data"], ["c"])


def test_a_key_can_do_no_more_than_in_our_own_api(site, space, new_space):
    it = {"shortCode": space.shorten(tags=["ours"])["code"]}
    changes = [["updateShortUrl", it, {"title": "x"}], ["deleteShortUrl", it]]
    changes += [["deleteShortUrlVisits", it], ["setShortUrlRedirectRules", it, {}]]
    for role in ("read", "write"):
        assert {n for n, _ in failures(calls(site, space.key(role).secret, *changes))} == {403}
    reads = [["getShortUrl", it], ["getShortUrlVisits", it], ["getTagVisits", "ours"]]
    lists = [["listShortUrls"], ["tagsStats"], ["getNonOrphanVisits"]]
    results = calls(site, new_space().api.secret, *changes, *reads, *lists)
    assert {status for status, _ in failures(results[:-3])} == {404}
    assert [each["data"] for each in results[-3:]] == [[], [], []]
    assert failures(calls(site, "hc_wrong", ["listTags"])) == [(401, "invalid-api-key")]


def test_one_step_with_the_key_in_the_query(site, space):
    asked = {"apiKey": space.api.secret, "longUrl": URL, "format": "txt"}
    answer = requests.get(f"{site.api_url}/rest/v2/short-urls/shorten", asked, timeout=30)
    assert answer.text == space.api.ok("GET", "/urls")["items"][0]["short_url"]
    assert space.api.secret not in site.log
