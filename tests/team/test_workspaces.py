import json
import secrets
import time

import pytest
import requests

from tests.contract.checks import create, in_seconds, problem, settle
from tests.install import Api


@pytest.mark.parametrize("name", ["विपणन", "マーケティング", "Команда", "تیم\u200cبندی", "Équipe"])
def test_names_may_be_in_any_script(site, name):
    slug = site.api.ok("POST", "/workspaces", {"slug": name, "name": name})["slug"]
    issued = site.api.ok("POST", "/keys", {"name": name, "workspace": slug})
    with Api(site.api_url, issued["key"]) as api:
        link = create(api).json()
        assert api.ok("POST", "/sql", {"query": "SELECT workspace FROM links"})["rows"] == [[slug]]
    assert (link["created_by"], link["workspace"]) == (name, name.lower())
    problem(site.api.post("/workspaces", json={"slug": name}), 409)


def test_odd_slugs_are_refused(site):
    for slug in ("a b", "a/b", "-a", "a\x00", "it's"):
        problem(site.api.post("/workspaces", json={"slug": slug}), 422)
        problem(site.api.get("/urls", params={"workspace": slug}), 404)


def test_colleagues_with_the_edit_role_change_each_others_links(space):
    path = f"/urls/{space.shorten()['code']}"
    problem(space.key("write").patch(path, json={"title": "x"}), 403)
    editor = space.key("edit")
    assert editor.ok("PATCH", path, {"title": "x"})["created_by"] == space.api.name
    for route in ("GET /keys", "GET /members", "GET /audit", "POST /domains"):
        problem(editor.request(*route.split()), 403)
    problem(space.api.post(f"{path}/block", json={"reason": "x"}), 403)


def test_a_key_expires_and_keeps_its_links_through_a_rotation(site, space):
    old = space.key("write", expires_at=in_seconds(3))
    began, path = time.monotonic(), f"/urls/{create(old).json()['code']}"
    time.sleep(max(0, began + 3 - time.monotonic()))
    problem(old.get(path), 401)
    problem(space.api.post(f"/keys/{old.name}/rotate"), 422)
    issued = space.api.ok("POST", f"/keys/{old.name}/rotate", {"expires_at": None})
    with Api(site.api_url, issued["key"]) as new:
        assert new.ok("PATCH", path, {"title": "mine"})["created_by"] == old.name
        space.api.ok("POST", f"/keys/{old.name}/rotate")
        problem(new.get(path), 401)
    problem(space.api.post("/keys", json={"name": "x", "expires_at": in_seconds(-1)}), 422)


def test_the_key_of_the_settings_is_not_rotated_only_to_come_back(site):
    assert "HOPCOUNT_API_KEY" in problem(site.api.post("/keys/admin/rotate"), 409)


def test_an_admin_revokes_a_key_without_knowing_its_workspace(site, new_space):
    leaked, twins = new_space().key("read"), [new_space().key("read", "twin") for _ in range(2)]
    site.api.ok("DELETE", f"/keys/{leaked.name}")
    problem(leaked.get("/urls"), 401)
    assert "Several" in problem(site.api.delete("/keys/twin"), 422)
    assert all(twin.get("/urls").ok for twin in twins)


def test_a_domain_is_one_workspaces_or_shared(new_space):
    one, other, name = new_space(), new_space(), f"d{secrets.token_hex(4)}.example"
    assert not one.api.ok("POST", "/domains", {"name": name})["shared"]
    link = one.shorten(domain=name)
    problem(create(other.api, domain=name), 422, "unknown_domain")
    assert create(other.api, f"https://{name}/").ok
    moving = {"code": link["code"], "domain": name, "to_workspace": other.slug}
    assert name in problem(one.admin.post("/handovers", json=moving), 409)

    one.admin.ok("PATCH", f"/domains/{name}", {"shared": True})
    one.admin.ok("POST", "/handovers", moving)
    assert other.shorten(domain=name)["domain"] == name
    problem(one.api.delete(f"/domains/{name}"), 403)
    problem(one.admin.patch(f"/domains/{name}", json={"shared": False}), 409)
    other.admin.ok("PATCH", f"/domains/{name}", {"shared": False})
    problem(create(one.api, domain=name), 422)


def test_a_link_takes_its_clicks_and_history_to_another_workspace(site, new_space):
    one, other = new_space(), new_space()
    code = one.shorten(tags=["moving"])["code"]
    one.api.ok("PATCH", f"/urls/{code}", {"title": "before"})
    share = one.api.ok("POST", "/shares", {"code": code})
    site.visit(code)
    one.counted(1)
    handover = {"code": code, "to_workspace": other.slug}
    problem(one.api.post("/handovers", json=handover), 404)
    problem(one.admin.post("/handovers", json=handover | {"to_owner": one.api.name}), 422)
    one.admin.ok("POST", "/handovers", handover | {"to_owner": other.api.name})

    for space, clicks in ((one, 0), (other, 1)):  # At once.
        assert space.api.ok("GET", "/stats")["clicks"] == clicks
        assert space.sql("SELECT count() FROM clicks") == [[clicks]]
        assert len(space.api.ok("GET", "/urls", tag="moving")["items"]) == clicks
        assert space.api.ok("GET", "/audit")["items"][0]["action"] == "link.handed_over"
    problem(one.api.get(f"/urls/{code}"), 404)
    assert requests.get(share["url"]).status_code == 404
    history = other.api.ok("GET", f"/urls/{code}/history")["items"]
    assert [e["action"] for e in history] == ["link.handed_over", "link.updated", "link.created"]
    assert site.visit(code).status_code == 302


def test_all_links_of_a_replaced_key_go_to_its_successor(space):
    old, new = space.key("write"), space.key("write")
    old.ok("POST", "/urls/bulk", [{"long_url": "example.com"}] * 120)
    old.ok("DELETE", f"/urls/{(deleted := create(old).json()['code'])}")
    kept = space.shorten()
    handover = {"created_by": old.name, "to_owner": new.name}
    problem(new.post("/handovers", json=handover), 403)
    space.api.ok("DELETE", f"/keys/{old.name}")
    assert space.api.ok("POST", "/handovers", handover) == {"links": 121}
    assert new.ok("POST", f"/urls/{deleted}/restore")["created_by"] == new.name
    assert space.api.ok("GET", f"/urls/{kept['code']}") == kept


def test_a_deleted_workspace_lets_nobody_in(site, space):
    person, code = space.person(), space.shorten()["code"]
    problem(site.api.delete(f"/workspaces/{space.slug}"), 409)
    space.api.ok("DELETE", f"/urls/{code}")
    site.api.ok("DELETE", f"/workspaces/{space.slug}")
    settle()
    problem(space.api.get("/urls"), 401)
    problem(space.admin.get("/urls"), 404)
    assert not person.is_signed_in
    problem(site.api.post("/workspaces", json={"slug": space.slug}), 409)
    problem(site.api.delete("/workspaces/default"), 422)


def test_the_command_line(site):
    slug = f"c{secrets.token_hex(4)}"

    def run(*words):
        return site.run("--workspace", slug, *words).stdout.strip()

    site.run("workspaces", "create", slug, "--name", "Ünï")
    short_url = run("shorten", "example.com")
    assert "/welcome/" in run("members", "invite", "cli@example.com", "--role", "edit")
    assert "cli@example.com" in run("members", "invited")
    run("keys", "create", "bot", "--expires", in_seconds(600))
    assert run("keys", "rotate", "bot").startswith("hc_")
    assert run("hand-over", short_url, "--to", "bot") == "Handed over 1 link."
    assert "created_by: admin -> bot" in run("audit", short_url)
    assert requests.get(run("shares", "create", short_url)).ok
    actions = [entry["action"] for entry in json.loads(run("audit", "--json"))["items"]]
    assert actions[:4] == ["share.created", "link.handed_over", "key.rotated", "key.created"]
