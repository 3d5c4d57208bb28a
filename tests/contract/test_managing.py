import pytest

from tests.contract.checks import create, everywhere, outcome, problem, settle
from tests.install import totals

OLD, NEW = "https://example.com/old", "https://example.com/new"


def test_every_worker_follows_an_edit_a_block_and_a_delete_within_a_second(hop):
    edited, blocked, deleted = (hop.shorten(OLD)["code"] for _ in range(3))
    for code in (edited, blocked, deleted):
        assert everywhere(hop, code) == {OLD}
    hop.api.ok("PATCH", f"/urls/{edited}", {"long_url": NEW})
    hop.api.ok("POST", f"/urls/{blocked}/block", {"reason": "phishing"})
    assert hop.api.delete(f"/urls/{deleted}").status_code == 204
    settle()
    assert [everywhere(hop, code) for code in (edited, blocked, deleted)] == [{NEW}, {410}, {410}]
    assert OLD not in hop.visit(blocked).text + hop.visit(f"{deleted}+").text

    problem(hop.api.get(f"/urls/{deleted}"), 404, "deleted")
    hop.api.ok("DELETE", f"/urls/{blocked}/block")
    assert hop.api.ok("POST", f"/urls/{deleted}/restore")["status"] == "active"
    settle()
    assert everywhere(hop, blocked) == everywhere(hop, deleted) == {OLD}


def test_a_rename_keeps_the_old_code_and_the_history(hop, alias):
    first = hop.shorten(OLD)["code"]
    for _ in range(3):
        hop.visit(first)
    renamed = hop.api.ok("PATCH", f"/urls/{first}", {"custom_alias": alias})
    assert (renamed["code"], renamed["other_codes"], renamed["custom"]) == (alias, [first], True)
    assert outcome(hop.visit(alias)) == outcome(hop.visit(first)) == OLD
    hop.counted(alias, 5)
    assert totals(hop.stats(first)) == totals(hop.live(alias)) == (5, 0)
    query = f"SELECT count() FROM clicks WHERE link_id = {renamed['id']}"
    assert hop.api.ok("POST", "/sql", {"query": query})["rows"] == [[5]]

    other = hop.shorten()
    for taken in (alias, first):
        change = {"custom_alias": taken, "title": "never saved"}
        problem(hop.api.patch(f"/urls/{other['code']}", json=change), 409)
    assert hop.api.ok("GET", f"/urls/{other['code']}") == other


def test_null_clears_a_field_and_the_rest_stay(hop):
    link = hop.shorten(max_clicks=1, title="Kept", tags=["x"], password="pw", ttl=60)
    cleared = dict.fromkeys(["max_clicks", "tags", "password", "expiration_date"])
    assert hop.api.ok("PATCH", f"/urls/{link['code']}", cleared) == link | {
        "max_clicks": None,
        "tags": [],
        "protected": False,
        "expiration_date": None,
    }
    assert everywhere(hop, link["code"]) == {"https://example.com/"}
    problem(hop.api.patch(f"/urls/{link['code']}", json={"long_url": None}), 422)


def test_a_code_is_free_again_only_when_an_admin_releases_it(hop, alias):
    writer = hop.api_as("write")
    create(writer, OLD, custom_alias=alias)
    hop.visit(alias)
    hop.counted(alias, 1)
    problem(hop.api.post(f"/urls/{alias}/release"), 422, "in_use")
    writer.ok("DELETE", f"/urls/{alias}")
    problem(create(hop.api, custom_alias=alias), 409)
    problem(writer.post(f"/urls/{alias}/release"), 403)
    assert everywhere(hop, alias, method="HEAD") <= {OLD, 410}

    hop.api.ok("POST", f"/urls/{alias}/release")
    hop.shorten(NEW, custom_alias=alias)
    assert totals(hop.stats(alias)) == totals(hop.live(alias)) == (0, 0)
    settle()
    assert everywhere(hop, alias) == {NEW}


def test_releasing_an_earlier_name_leaves_the_link(hop, alias):
    hop.shorten(OLD, custom_alias=alias)
    hop.api.ok("PATCH", f"/urls/{alias}", {"custom_alias": f"{alias}2"})
    hop.api.ok("POST", f"/urls/{alias}/release")
    assert hop.api.ok("GET", f"/urls/{alias}2")["other_codes"] == []
    assert (outcome(hop.visit(alias)), outcome(hop.visit(f"{alias}2"))) == (404, OLD)


def test_pages_hold_each_link_once_while_links_are_added(hop, alias):
    made = [hop.shorten(tags=[alias])["code"] for _ in range(7)]
    for narrow in ({"tag": alias}, {"q": alias}):
        seen, cursor = [], None
        while page := hop.api.ok("GET", "/urls", limit=3, cursor=cursor, **narrow):
            seen += [link["code"] for link in page["items"]]
            if not (cursor := page["next"]):
                break
            made.append(hop.shorten(tags=[alias])["code"])
        assert seen == made[: len(seen)][::-1]
        assert len(seen) >= 7


def test_search_finds_words_in_any_field_and_case(hop, alias):
    title = f'ÜBER 100% "quoted" {alias}'
    link = hop.shorten("https://example.com/red_shoes", title=title, external_id=f"id-{alias}")
    hop.shorten("https://example.com/redxshoes", title=f"1000 {alias}")

    def found(**params):
        return [item["code"] for item in hop.api.ok("GET", "/urls", **params)["items"]]

    for words in ("über", "0%", "RED_SH", '"quoted"', link["code"]):
        assert found(q=f"{alias} {words}") == [link["code"]]
    assert found(external_id=f"id-{alias}") == [link["code"]]
    hop.api.ok("PATCH", f"/urls/{link['code']}", {"title": "Zebra"})
    assert (found(q=f"{alias} über"), found(q=f"{alias} zebra")) == ([], [link["code"]])
    hop.api.ok("DELETE", f"/urls/{link['code']}")
    assert found(q=f"{alias} zebra") == []
    assert found(q=alias, state="deleted") == [link["code"]]


def test_search_finds_short_words_in_any_script(hop, alias):
    link = hop.shorten(title="欢度春节 Öl", tags=[alias])
    for words, matches in (("春节", 1), ("节", 1), ("öL 欢度", 1), ("节春", 0), ("春春", 0)):
        items = hop.api.ok("GET", "/urls", q=words, tag=alias)["items"]
        assert [item["code"] for item in items] == [link["code"]] * matches


@pytest.mark.parametrize("query", ["limit=0", "cursor=x", "q=%00", "sort=id", "domain=a%20b"])
def test_a_bad_listing_is_refused(hop, query):
    problem(hop.api.get(f"/urls?{query}"), 422)


def test_each_domain_has_its_own_codes_and_counts(hop, domain, alias):
    hop.shorten(OLD, custom_alias=alias)
    link = hop.shorten(NEW, custom_alias=alias, domain=domain)
    assert (link["short_url"], link["domain"]) == (f"https://{domain}/{alias}", domain)
    settle()
    assert outcome(hop.visit(alias, headers={"Host": f"{domain.upper()}:443"})) == NEW
    hop.counted(alias, 1, domain=domain)
    assert totals(hop.stats(alias)) == (0, 0)
    assert totals(hop.api.ok("GET", "/stats", domain=domain)) == (1, 0)
    assert hop.api.ok("GET", "/urls", domain=domain)["items"] == [link]
    assert outcome(hop.visit(alias, headers={"Host": "unknown.example"})) == OLD
    assert outcome(hop.visit(f"{domain}/{alias}")) == 404
    problem(hop.api.delete(f"/domains/{domain}"), 409, "domain_in_use")


def test_a_domain_can_have_targets_for_its_root_and_unknown_codes(hop, domain):
    host = {"headers": {"Host": domain}}
    problem(hop.api.post("/domains", json={"name": domain.upper()}), 409)
    problem(hop.api.patch(f"/domains/{domain}", json={"root_url": f"https://{domain}/"}), 422)
    hop.api.ok("PATCH", f"/domains/{domain}", {"root_url": OLD, "not_found_url": NEW})
    settle()
    assert (everywhere(hop, "", **host), everywhere(hop, "nothing", **host)) == ({OLD}, {NEW})
    assert everywhere(hop, "") == {404}
    hop.api.ok("DELETE", f"/domains/{domain}")
    settle()
    assert everywhere(hop, "", **host) == {404}


@pytest.mark.parametrize("spell", [str.lower, str.title])
def test_a_case_variant_of_anothers_alias_is_taken(hop, alias, spell):
    owner, rival, code = hop.api_as("write"), hop.api_as("write"), spell(f"éa-{alias}")
    assert create(owner, custom_alias=code).status_code == 201
    own = create(rival).json()["code"]
    for variant in {code.upper(), code.lower(), code.title()} - {code}:
        problem(create(rival, custom_alias=variant), 409, "alias_taken")
        problem(rival.patch(f"/urls/{own}", json={"custom_alias": variant}), 409, "alias_taken")
        row = {"long_url": "https://example.com/", "code": variant, "custom": False}
        assert "only by case" in rival.ok("POST", "/import", row)["rejected"][0]["reason"]
    assert create(owner, custom_alias=code.upper()).status_code == 201


def test_a_domains_target_cannot_lead_back_to_it(hop, domain, alias):
    for url in (f"https://{domain}:8443/x", f"http://{domain.upper()}.:443/"):
        problem(hop.api.patch(f"/domains/{domain}", json={"not_found_url": url}), 422)
        problem(create(hop.api, url), 422, "invalid_destination")
    new = {"name": f"new-{domain}", "root_url": f"https://new-{domain}:8080/"}
    problem(hop.api.post("/domains", json=new), 422, "invalid_destination")

    # A name that is not configured is the default domain, which only a visit can show.
    hop.api.ok(
        "PATCH",
        f"/domains/{hop.settings['LISTEN']}",
        {"not_found_url": "https://www.example.org/lost"},
    )
    try:
        settle()
        host = {"Host": "www.example.org"}
        assert outcome(hop.visit(alias, headers=host)) == "https://www.example.org/lost"
        assert outcome(hop.visit("lost", headers=host)) == 404
    finally:
        hop.api.ok("PATCH", f"/domains/{hop.settings['LISTEN']}", {"not_found_url": None})
        settle()


def test_a_link_stays_editable_when_its_destinations_host_becomes_ours(hop, alias):
    code = hop.shorten(f"https://{alias}.example/page")["code"]
    hop.api.ok("POST", "/domains", {"name": f"{alias}.example"})
    assert hop.api.ok("PATCH", f"/urls/{code}", {"title": "Kept"})["title"] == "Kept"
