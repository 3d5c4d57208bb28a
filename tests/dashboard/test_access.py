import re

import pytest

from accounts.secrets import digest_of
from dashboard.app import PAGES
from schemas.link import Card, LinkOptions, Rule
from tests.dashboard.browsing import Client, text_of
from tests.install import eventually

OPEN = ("/sign-in", "/welcome/", "/shared/", "/reference")


def routes(method, link_id):
    for page in PAGES:
        if page.method == method and not page.path.startswith(OPEN):
            path = page.path.replace("{id:[0-9]{1,18}}", str(link_id))
            path = path.replace("{webhook_id:[0-9]{1,18}}", "1")
            path = re.sub(r"\{\w+:\[0-9a-f\]\{32\}\}", "0" * 32, path)
            choice = re.search(r"\{\w+:(.*)\}", path)
            yield from (
                (path.replace(choice[0], c) for c in choice[1].split("|")) if choice else [path]
            )


def test_every_page_needs_a_session(site):
    link = site.shorten()
    with Client(site) as stranger:
        stranger.headers["Authorization"] = f"Bearer {site.key}"
        for method in ("GET", "POST"):
            for path in routes(method, link["id"]):
                response = stranger.request(method, path)
                assert response.status_code == 303, path
                assert response.headers["Location"].startswith("/sign-in")


def test_every_form_needs_its_own_sessions_token(site, admin):
    link = site.shorten()
    with Client(site) as other:
        foreign = other.sign_in(site.key).token
    for path in routes("POST", link["id"]):
        for token in ("", "é", foreign):
            response = admin.post(path, data={"token": token, "long_url": "https://example.com/"})
            assert response.status_code == 403, path
    assert site.api.ok("GET", f"/urls/{link['code']}") == link


def test_another_site_cannot_sign_a_browser_in(site):
    with Client(site) as client:
        assert client.post("/sign-in", data={"key": site.key}).status_code == 403
        assert client.get("/").status_code == 303


def test_the_cookie_is_guarded_and_opens_no_api(site):
    with Client(site) as client:
        cookie = client.offer(site.key).headers["Set-Cookie"]
        assert "HttpOnly" in cookie and "SameSite=Lax" in cookie and "Secure" not in cookie
        assert site.key not in cookie and digest_of(site.key) not in cookie
        assert client.get("/api/v1/urls").status_code == 401
        behind_https = client.offer(site.key, headers={"X-Forwarded-Proto": "https"})
        assert "Secure" in behind_https.headers["Set-Cookie"]


def test_a_wrong_key_is_told_so_and_not_echoed(site):
    with Client(site) as client:
        response = client.offer("hc_not-a-key")
    assert response.status_code == 401
    assert "unknown or revoked" in response.text and "hc_not-a-key" not in response.text


@pytest.mark.parametrize(
    ("wanted", "reached"),
    [
        ("/analytics?country=DE", "/analytics?country=DE"),
        ("//example.com", "/"),
        ("/\\example.com", "/"),
        ("/\t/example.com", "/"),
        ("https://example.com", "/"),
    ],
)
def test_signing_in_leads_only_to_our_own_pages(site, wanted, reached):
    with Client(site) as client:
        assert client.offer(site.key, params={"next": wanted}).headers["Location"] == reached


def test_revoking_the_key_or_signing_out_ends_the_session(site, admin, new_key):
    key = new_key("read")
    with Client(site) as reader:
        reader.sign_in(key["key"])
        assert admin.submit("/keys", revoke=key["name"]).status_code == 303
        eventually(lambda: reader.get("/").status_code, 303)
    copied = admin.cookies.copy()
    admin.submit("/sign-out")
    assert admin.get("/").status_code == admin.get("/", cookies=copied).status_code == 303


def test_a_read_key_changes_nothing(site, new_key):
    link = site.shorten()
    with Client(site) as reader:
        reader.sign_in(new_key("read")["key"])
        for path in set(routes("POST", link["id"])) - {"/sql", "/sign-out", "/account"}:
            assert reader.submit(path).status_code == 403, path
        closed = {p for p in routes("GET", link["id"]) if reader.get(p).status_code != 200}
        assert closed == {
            *(f"/links/{page}" for page in ("new", f"{link['id']}/edit", f"{link['id']}/handover")),
            *("/import", "/handover", "/shares", "/keys", "/people", "/workspaces", "/audit"),
            *("/abuse", "/webhooks", "/webhooks/1", f"/images/{'0' * 32}"),
        }
        assert "Shorten" not in text_of(reader.get("/"))


def test_a_write_key_changes_only_its_own_links(site, new_key):
    theirs = site.shorten()
    with Client(site) as writer:
        writer.sign_in(new_key("write")["key"])
        own = writer.submit("/", long_url="example.com/own").headers["Location"].split("=")[1]
        assert writer.get(f"/links/{theirs['id']}/edit").status_code == 403
        assert writer.submit(f"/links/{theirs['id']}/delete").status_code == 403
        for path in ("/keys", "/domains", "/abuse", f"/links/{own}/erase", f"/links/{own}/unblock"):
            assert writer.submit(path).status_code == 403, path
        assert writer.submit(f"/links/{own}/delete").status_code == 303


@pytest.mark.parametrize(
    ("path", "status"),
    [
        ("/links/1", 404),
        ("/nowhere", 404),
        ("/?cursor=x", 422),
        ("/?q=%00", 422),
        ("/?state=odd", 422),
        ("/?q=%ff&created=x", 200),
        ("/counts?links=x", 200),
        ("/abuse?status=odd", 422),
        ("/analytics?tz=Mars", 422),
        ("/analytics?link=x", 422),
        ("/analytics?link=5&tag=%ff", 200),
        ("/analytics?domain=unknown.example", 422),
        ("/analytics/overview?from=1970-01-01&interval=minute", 422),
        ("/analytics/overview?from=1970-01-01&to=2199-12-31", 200),
        ("/analytics/overview?range=all&tag=unused", 200),
        ("/analytics/breakdowns?bot=curl&qr=", 200),
    ],
)
def test_an_odd_address_gets_a_page(admin, path, status):
    response = admin.get(path, headers={"Accept": "text/html"})
    assert response.status_code == status
    assert "default-src 'none'" in response.headers["Content-Security-Policy"]
    assert "unsafe" not in response.headers["Content-Security-Policy"]


def test_the_editor_has_a_control_for_every_option(site, admin):
    """One that it lacked would be cleared by every save."""
    link = site.shorten(rules=[{"url": "https://example.com/"}])
    names = set(re.findall(r' name="([\w.]+)"', admin.get(f"/links/{link['id']}/edit").text))
    of_rule = {f"r0.{name}" for name in Rule.__struct_fields__ if name not in ("url", "split")}
    of_card = {f"card.{name}" for name in Card.__struct_fields__}
    assert names >= {*LinkOptions.__struct_fields__, *of_rule, *of_card} - {"rules", "card"}
