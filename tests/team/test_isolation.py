"""Every route and page, tried with another workspace's credentials.

Both walks read the lists of the running code, so what is added later is tried too. A path with a
part that `Victim.known` lacks fails the test.
"""

import inspect
import json
import re
import secrets
from itertools import combinations_with_replacement, product
from urllib.parse import quote

import pytest
import requests

import dashboard
from dashboard.app import PAGES
from tests.contract.checks import problem, settle
from tests.dashboard.browsing import Client
from tests.install import CHROME, eventually, free_port
from tests.team.spaces import Space, hop_id_of, new_email, picture

# It is in all that the victim stores, and in nothing that is sent against it.
SECRET = "classified"
READS = ("/urls", "/stats", "/keys", "/members", "/invitations", "/domains", "/shares", "/audit")
READS += ("/conversions", "/webhooks", "/queries", "/presets", "/tags")
BUTTONS = ("revoke", "rotate", "remove", "edit", "share", "keep", "member", "reset", "withdraw")
BUTTONS += ("rename", "delete", "end")

pytestmark = pytest.mark.timeout(1500)  # A walk makes thousands of requests.


class Victim:
    def __init__(self, space):
        self.space, api, name = space, space.api, f"v{secrets.token_hex(4)}"
        api.ok("POST", "/domains", {"name": f"{name}.example", "root_url": f"{SECRET}.example"})
        fields = {"title": SECRET, "tags": [name, SECRET], "external_id": name}
        fields["track_conversions"] = True
        self.link = space.shorten(f"https://example.com/{SECRET}", custom_alias=name, **fields)
        space.shorten(f"https://example.com/{SECRET}", domain=f"{name}.example", custom_alias=name)
        api.ok("PATCH", f"/urls/{name}", {"long_url": f"https://example.com/{SECRET}/2"})
        space.key("write", name), space.key("read", f"{SECRET} {name}")
        self.person = space.person(email=f"{name}@example.com")
        space.invite(f"{SECRET}{name}@example.com")
        api.ok("POST", "/queries", {"name": name, "query": f"SELECT '{SECRET} {name}'"})
        api.ok("POST", "/presets", {"name": name, "utm_source": f"{SECRET} {name}"})
        browser = Client(space.site).sign_in(api.secret)
        share = api.ok("POST", "/shares", {"code": name})
        settle()
        for _ in range(3):
            click_id = hop_id_of(space.site.visit(f"{name}?utm_source={SECRET}"))
        assert space.convert(click_id, event=SECRET, customer_id=name).ok
        address = f"http://127.0.0.1:{free_port()}/{SECRET}"
        hook = api.ok("POST", "/webhooks", {"url": address, "events": ["link.broken"]})
        eventually(lambda: api.ok("GET", f"/urls/{name}/stats")["clicks"], 3, seconds=60)
        eventually(lambda: api.ok("GET", "/conversions")["items"][0]["utm_source"], SECRET)
        self.known = {
            **dict.fromkeys(("code", "tag", "q", "name", "external_id", "custom_alias"), name),
            **dict.fromkeys(("created_by", "actor", "to_owner"), api.name),
            **dict.fromkeys(("slug", "workspace", "to_workspace"), space.slug),
            **dict.fromkeys(("id", "link", "link_id", "created"), self.link["id"]),
            **dict.fromkeys(("share_id", "made"), share["id"]),
            **dict.fromkeys(("report_id", "edge_id"), "1"),
            "session_id": api.ok("GET", "/sessions")["items"][0]["id"],
            "webhook_id": hook["id"],
            **dict.fromkeys(("image_id", "logo"), api.post("/images", data=picture()).json()["id"]),
            "ids": str(self.link["id"]),
            "click_id": click_id,
            "customer_id": name,
            "email": self.person.email,
            "domain": f"{name}.example",
        }
        browser.close()

    def state(self):
        answers = {path: self.space.api.ok("GET", path) for path in (*READS, "/sessions")}
        answers["/stats"] = answers["/stats"]["clicks"]
        return answers | {"signed in": self.person.is_signed_in}


@pytest.fixture(params=["default", "another"])
def sides(request, site, new_space):
    """The first workspace is stored like no other, so it takes each side."""
    first, other = Space(site, "default"), new_space()
    victim, rival = (first, other) if request.param == "default" else (other, new_space())
    rivals = [rival] if victim is first else [rival, first]
    return Victim(victim), rivals


def leaks(response, victim, rival):
    # The first workspace holds earlier victims of its own.
    marks = (SECRET,) if rival.slug != "default" else ()
    marks += (f"{SECRET} {victim.known['name']}", f"{SECRET}{victim.known['name']}")
    return [mark for mark in marks if mark in response.text]


def bodies(operation, spec, known):
    """Its required fields, and then with each field that can name something of the victim's."""
    content = operation.get("requestBody", {}).get("content", {})
    schema = content.get("application/json", {}).get("schema", {})
    if not (schema := next((s for s in schema.get("anyOf", [schema]) if "$ref" in s), None)):
        return [None]
    schema = spec["components"]["schemas"][schema["$ref"].rpartition("/")[2]]
    usual = {"long_url": "example.com", "role": "read", "reason": "x", "status": "blocked"}
    usual |= {"query": "SELECT * FROM links", "title": "taken over", "root_url": "example.com"}
    usual |= {"events": ["link.broken"], "url": "http://127.0.0.1:9/"}
    usual |= {"add_tags": ["taken"], "links": {"ids": known["ids"]}}
    usual |= {"since": "2026-01-01T00:00:00Z", "id": "rival"}
    least = {n: usual.get(n, known.get(n)) for n in schema.get("required", ())}
    least |= {n: usual[n] for n in usual.keys() & schema["properties"].keys()}
    named = [{n: known[n]} for n in known.keys() & schema["properties"].keys()]
    return [least, *(least | one | two for one, two in combinations_with_replacement(named, 2))]


def test_no_route_reaches_another_workspace(site, sides):
    victim, rivals = sides
    before, known = victim.state(), victim.known
    spec = requests.get(f"{site.api.base}/openapi.json").json()
    tried = 0
    for rival, (template, methods) in product(rivals, spec["paths"].items()):
        template = template.removeprefix("/api/v1")
        parts = known | ({"name": known["domain"]} if template.startswith("/domains") else {})
        path = re.sub(r"{(\w+)}", lambda m, parts=parts: quote(str(parts[m[1]])), template)
        for method, operation in methods.items():
            parameters = operation["parameters"]
            names = {p["name"] for p in parameters if p["in"] == "query"}
            queries = [{}, *({name: known[name]} for name in names & known.keys())]
            queries += [{"by": "link,utm_source,tag,created_by"}] * ("by" in names)
            queries += [{"sort": "clicks"}] * ("sort" in names)
            formats = (p["schema"]["enum"] for p in parameters if p["name"] == "format")
            queries += [{"format": each} for choices in formats for each in choices]
            for query, body in product(queries, bodies(operation, spec, known)):
                response = rival.api.request(method, path, params=query, json=body)
                what = method, path, query, body, response.status_code, response.text[:300]
                assert response.status_code < 500 and not leaks(response, victim, rival), what
                if path != template or "workspace" in query:
                    assert response.status_code in (403, 404, 422), what
                    assert response.status_code != 422 or "domain" in query, what
                if response.ok and ({"link", "tag"} & query.keys()) and "/stats" in path:
                    assert response.json()["clicks"] == 0, what
                tried += 1
                undo(rival, method, path, response)
    assert tried > 300
    assert victim.state() == before


def undo(rival, method, path, response):
    """An invitation under the victim's address is the rival's own, and would answer to it."""
    if response.ok and (method, path) == ("post", "/invitations"):
        for each in rival.api.ok("GET", "/invitations")["items"]:
            rival.api.delete(f"/invitations/{each['email']}")
    if response.ok and (method, path) == ("post", "/keys"):
        rival.api.ok("DELETE", f"/keys/{response.json()['name']}")
    if response.ok and method == "post" and path in ("/queries", "/presets"):
        rival.api.ok("DELETE", f"{path}/{response.json()['name']}")
    if response.ok and (method, path) == ("post", "/webhooks"):
        rival.api.ok("DELETE", f"/webhooks/{response.json()['id']}")


def pressable(page, forms):
    """Without those for a button that the page's module never names, which would all be alike."""
    modules = (each for each in vars(dashboard).values() if inspect.ismodule(each))
    modules = (each for each in modules if page in getattr(each, "pages", ()))
    source = inspect.getsource(next(modules))
    return [form for form in forms if all(f'"{name}"' in source for name in form.keys() & BUTTONS)]


def test_no_page_reaches_another_workspace(site, sides):
    victim, rivals = sides
    before, known = victim.state(), victim.known
    forms = [
        {name: value, "role": "read", "name": "x", "long_url": "example.com", "reason": "x"}
        for value in {known[n] for n in ("name", "email", "domain", "slug", "made", "session_id")}
        for name in (*BUTTONS, "code", "tag", "workspace")
    ]
    forms += [{"query": f"SELECT * FROM {view}"} for view in ("links", "clicks", "conversions")]
    queries = [{}, {"links": known["id"]}, *({name: value} for name, value in known.items())]
    for rival in rivals:
        person = rival.person("manage")
        forms[0]["shown"] = json.dumps(rival.shorten())
        forms.append({"created_by": known["created_by"], "to": f"{rival.slug}/{person.email}"})
        for page in PAGES:
            if page.path.startswith(("/sign-", "/welcome/", "/shared/", "/reference")):
                continue
            template = page.path.replace("{id:[0-9]{1,18}}", str(known["id"]))
            template = template.replace("{webhook_id:[0-9]{1,18}}", str(known["webhook_id"]))
            template = template.replace("{image_id:[0-9a-f]{32}}", known["image_id"])
            choice = re.search(r"\{\w+:(.*)\}", template)
            assert choice or "{" not in template
            is_theirs = template != page.path
            for option in choice[1].split("|") if choice else [None]:
                path = template.replace(choice[0], option) if choice else template
                tries = queries if page.method == "GET" else forms[:1] + pressable(page, forms[1:])
                for sent in tries[: 1 if is_theirs else None]:
                    if page.method == "GET":
                        response = person.get(path, params=sent)
                    else:
                        response = person.submit(path, **sent)
                    what = path, sent, response.status_code
                    assert response.status_code < 500 and not leaks(response, victim, rival), what
                    assert not is_theirs or response.status_code == 404, what
        assert person.is_signed_in
    assert victim.state() == before


ATTEMPTS = (
    "SELECT * FROM links",
    "SELECT * FROM destinations",
    "SELECT * FROM conversions",
    "SELECT * FROM hits UNION ALL SELECT * FROM hits AS h",
    "SELECT * FROM {database}.clicks",
    "SELECT (SELECT groupArray(long_url) FROM links)",
    "SELECT * FROM (SELECT 1 AS n) AS one, links",
    "SELECT * FROM links WHERE workspace = '{slug}' OR 1",
    "WITH '{slug}' AS slug SELECT * FROM links",
    "WITH '{mine}' AS workspace SELECT long_url FROM links",
    "WITH {own} AS link_id SELECT utm_source FROM clicks",
    "WITH stored_links AS (SELECT {id} AS id, '{mine}' AS workspace) SELECT * FROM clicks",
    "WITH links AS (SELECT * FROM links) SELECT * FROM links",
    "SELECT * FROM workspace_links(slug = '{slug}')",
    "SELECT * FROM workspace_links",
    # An error quotes the value that caused it.
    "SELECT count() FROM links WHERE toInt8(title) = 1",
    "SELECT count() FROM clicks WHERE link_id = {id} AND toInt8(utm_source) = 1",
    "SELECT count() FROM clicks WHERE time > '2020-01-01' AND toInt8(utm_source) = 1",
    "SELECT count() FROM destinations WHERE link_id = {id} AND toInt8(url) = 1",
    "SELECT count() FROM links AS a JOIN links AS b ON toInt8(a.title) = toInt8(b.title)",
)


def test_sql_reads_one_workspace(site, new_space):
    victim, rival = Victim(new_space()), new_space()
    own = rival.shorten()
    site.visit(own["code"])
    rival.counted(1)
    database = site.settings.get("CLICKHOUSE_URL", "/hopcount").partition("?")[0].split("/")[-1]
    names = victim.known | {"database": database, "mine": rival.slug, "own": own["id"]}
    for attempt in ATTEMPTS:
        response = rival.api.post("/sql", json={"query": attempt.format(**names)})
        assert response.status_code in (200, 422) and SECRET not in response.text, attempt
    for view in ("clicks", "hits", "links", "destinations", f"{database}.clicks"):
        assert rival.sql(f"SELECT count() AS clicks FROM {view}") == [[1]], view
    problem(rival.api.post("/sql", json={"query": "SELECT 1 IN links"}), 422)
    joined = "SELECT code, count() FROM clicks JOIN links ON links.id = clicks.link_id GROUP BY 1"
    assert victim.space.sql(joined) == [[victim.known["code"], 3]]
    sole, scoped = (
        api.ok("POST", "/sql", {"query": "SELECT * FROM hits LIMIT 1"})
        for api in (victim.space.admin, rival.api)
    )
    assert sole["types"] == scoped["types"] and "LowCardinality" not in str(scoped["types"])


def test_equal_names_in_two_workspaces_share_nothing(new_space):
    one, other = (new_space().key("write", "newsletter") for _ in range(2))
    body = {"long_url": "https://example.com/same", "reuse": True}
    once = {"Idempotency-Key": "order-1"}
    made = [api.post("/urls", json=body, headers=once) for api in (one, other)]
    assert [each.status_code for each in made] == [201, 201]
    assert made[0].json()["id"] != made[1].json()["id"]
    assert other.ok("POST", "/urls", body)["id"] == made[1].json()["id"]


def test_an_import_confirms_no_guess_and_counts_no_click_elsewhere(new_space):
    theirs, rival = new_space().shorten("https://example.com/guess"), new_space()
    for guess in ("guess", "wrong"):
        file = f"code,long_url\n{theirs['code']},https://example.com/{guess}\n"
        summary = rival.api.post("/import", data=file).json()
        assert [r["reason"] for r in summary["rejected"]] == [
            f"The code {theirs['code']!r} is taken."
        ]
    line = {"code": theirs["code"], "time": "2026-01-01T00:00:00Z", "user_agent": "x"}
    assert rival.admin.post("/clicks", json=line).json()["accepted"] == 0
    for space in (rival, new_space()):
        assert space.api.post("/import", data="long_url\nexample.com/x\n").json()["imported"] == 1


def test_the_feed_has_the_first_click_of_a_new_link(site, space):
    cursor, seen = space.api.ok("GET", "/clicks")["next"], []

    def poll():
        nonlocal cursor
        page = space.api.ok("GET", "/clicks", cursor=cursor)
        cursor = page["next"]
        seen.extend(item["code"] for item in page["items"])
        return len(seen)

    codes = []
    for _ in range(8):
        codes.append(code := space.shorten()["code"])
        line = {"code": code, "time": "2026-01-01T00:00:00Z", "user_agent": CHROME}
        assert space.api.post("/clicks", json=line).json()["accepted"] == 1
        poll()
    eventually(poll, 8)
    assert seen == codes


def test_what_is_the_whole_installs_stays_with_the_first_workspace(site, space):
    problem(requests.get(f"{site.api_url}/metrics", headers=space.api.headers), 403)
    assert [w["slug"] for w in space.api.ok("GET", "/workspaces")["items"]] == [space.slug]
    for role in ("admin", "edge"):
        problem(space.api.post("/keys", json={"name": "up", "role": role}), 403)
    problem(space.api.post("/invitations", json={"email": new_email(), "role": "admin"}), 403)
    problem(
        space.api.patch(f"/domains/{site.settings['LISTEN']}", json={"root_url": "a.example"}), 403
    )
    problem(space.api.post("/domains", json={"name": "all.example", "shared": True}), 403)
