import secrets

from tests.contract.checks import problem, settle
from tests.install import eventually
from tests.team.spaces import new_email

BY_DESTINATION = """
SELECT url, count() FROM clicks JOIN destinations ON destinations.id = destination_id
GROUP BY url ORDER BY url
"""


def entries(api, path="/audit", **params):
    found, cursor = [], None
    while True:
        page = api.ok("GET", path, cursor=cursor, **params)
        found += page["items"]
        if not (cursor := page["next"]):
            return found


def test_a_links_history_says_who_changed_what(space):
    link, editor = space.shorten("https://example.com/1", title="One"), space.key("edit")
    path = f"/urls/{link['code']}"
    untouched = entries(space.api, f"{path}/history")
    editor.ok("PATCH", path, {"long_url": "https://example.com/2", "password": "open sesame"})
    editor.ok("PATCH", path, {"title": "One"})
    space.api.ok("PATCH", path, {"password": "open barley"})
    space.api.ok("DELETE", path)
    deleted, password, edit, created = entries(space.key("read"), f"{path}/history", limit=1)
    assert [created] == untouched and created["actor"] == space.api.name
    assert created["changes"]["long_url"] == {"from": None, "to": "https://example.com/1"}
    assert (edit["actor"], edit["action"]) == (editor.name, "link.updated")
    assert edit["changes"] == {
        "long_url": {"from": "https://example.com/1", "to": "https://example.com/2"},
        "protected": {"from": False, "to": True},
    }
    assert list(password["changes"]) == ["password"] and deleted["action"] == "link.deleted"
    text = space.admin.get("/audit").text
    assert "sesame" not in text and "argon" not in text and editor.secret not in text


def test_the_log_has_every_kind_of_change_once_on_pages_of_any_size(space):
    codes = [space.shorten()["code"] for _ in range(7)]
    for code in codes[1:5]:
        space.api.ok("PATCH", f"/urls/{code}", {"title": "edited"})
    domain, email = f"d{secrets.token_hex(4)}.example", new_email()
    space.api.ok("POST", "/domains", {"name": domain})
    space.api.ok("PATCH", f"/domains/{domain}", {"root_url": "https://example.com/"})
    space.api.ok("DELETE", f"/domains/{domain}")
    space.person("read", email)
    space.api.ok("PATCH", f"/members/{email}", {"role": "edit"})
    space.api.ok("DELETE", f"/members/{email}")
    space.api.ok("DELETE", f"/keys/{space.key('read').name}")
    whole = entries(space.api)
    assert [entry["action"] for entry in reversed(whole)] == [
        *("workspace.created", "key.created", *["link.created"] * 7, *["link.updated"] * 4),
        *("domain.added", "domain.updated", "domain.removed"),
        *("member.invited", "member.added", "member.updated", "member.removed"),
        *("key.created", "key.revoked"),
    ]
    for limit in (1, 2, 3, 5):
        assert entries(space.api, limit=limit) == whole
    [promoted] = (e for e in entries(space.api, kind="member") if e["action"] == "member.updated")
    assert promoted["subject"] == email
    assert promoted["changes"] == {"role": {"from": "read", "to": "edit"}}
    assert [e["action"] for e in entries(space.api, actor=email)] == ["member.added"]
    problem(space.api.get("/audit", params={"cursor": "x"}), 422)


def test_a_click_joins_to_the_destination_that_it_was_sent_to(site, space):
    rules = [{"name": "same", "languages": [x], "url": f"example.com/{x}"} for x in ("de", "fr")]
    code = space.shorten("https://example.com/a", rules=rules)["code"]
    sent = []

    def visit(language="en"):
        answer = site.visit(code, headers={"Accept-Language": language})
        sent.append(answer.headers["Location"])

    for language in ("de", "fr", "fr", "en"):
        visit(language)
    for url in "bca":  # With no pause, so that some visits still get the one before.
        space.api.ok("PATCH", f"/urls/{code}", {"long_url": f"example.com/{url}", "rules": []})
        visit()
        settle()
        visit()
    expected = [[url, sent.count(url)] for url in sorted(set(sent))]
    eventually(lambda: space.sql(BY_DESTINATION), expected, seconds=60)
    assert len(expected) == 5


def test_an_erased_link_leaves_no_destination_behind(space):
    link = space.shorten("https://example.com/personal/1", title="personal")
    space.api.ok("PATCH", f"/urls/{link['code']}", {"long_url": "https://example.com/personal/2"})
    eventually(lambda: space.sql("SELECT count() FROM destinations"), [[2]])
    space.admin.ok("POST", "/erasures", {"link_id": link["id"]})
    assert "personal" not in space.api.get("/audit").text
    assert entries(space.api)[0]["action"] == "link.purged"
    assert space.sql("SELECT count() FROM destinations") == [[0]]
