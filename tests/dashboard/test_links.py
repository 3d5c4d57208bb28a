import os
import secrets
import signal
import time
from contextlib import contextmanager

from playwright.sync_api import expect

from tests.dashboard.browsing import settle
from tests.install import CHROME, eventually

ODD_URL = "https://example.com/a%2Fb%20c?flag&q=red+shoes&sig=x%2By&t=1&t=2&f[0]=a#x\\y"


def stored(site, code, **params):
    return site.api.ok("GET", f"/urls/{code}", **params)


def save(page, words="Your changes are saved."):
    page.get_by_role("button", name="Save changes").click()
    expect(page.get_by_text(words)).to_be_visible()


def test_paste_enter_copy_and_watch_it_count(page, site):
    page.keyboard.insert_text(ODD_URL)
    page.keyboard.press("Enter")
    expect(page.get_by_role("button", name="Copy link")).to_be_focused()
    page.keyboard.press("Enter")
    expect(page.locator(".copied")).to_be_visible()
    code = page.evaluate("navigator.clipboard.readText()").removeprefix(f"{site.url}/")

    page.get_by_role("link", name="Clicks and QR code").click()
    expect(page.locator("#live-clicks")).to_have_text("0")
    page.evaluate("window.sameDocument = true")
    assert site.visit(code).headers["Location"] == ODD_URL
    site.visit(code, agent="Twitterbot/1.0")
    expect(page.locator("#live-clicks")).to_have_text("1")
    expect(page.locator("#total-clicks")).to_have_text("1")
    assert page.evaluate("window.sameDocument")


def test_a_refused_url_stays_in_its_field(page):
    field = page.get_by_label("Long URL")
    field.fill("javascript:alert(1)")
    field.press("Enter")
    expect(field).to_have_accessible_description(
        "The destination has the scheme javascript:, which is never allowed."
    )
    expect(field).to_have_value("javascript:alert(1)")
    page.get_by_role("button", name="Options").click()
    expect(page.get_by_label("Destination", exact=True)).to_have_value("javascript:alert(1)")


def test_search_tags_counts_and_pages(page, site):
    tag = secrets.token_hex(4)
    many = [{"long_url": f"https://example.com/{n}", "tags": [tag]} for n in range(26)]
    site.api.ok("POST", "/urls/bulk", many)
    link = site.shorten(title=f"Needle {tag}")
    site.visit(link["code"])
    site.counted(link["code"], 1)
    page.reload()
    rows = page.locator(".links > li")
    page.get_by_label("Search links").fill(f"needle {tag}")
    expect(rows).to_have_count(1)
    expect(rows.locator(".count")).to_have_text("1 click")
    expect(rows.get_by_role("img", name="1 click in the last 14 days")).to_be_visible()
    page.get_by_label("Search links").fill("")
    page.get_by_label("Tag", exact=True).select_option(tag)
    expect(page).to_have_url(f"{site.api_url}/?tag={tag}")
    expect(rows).to_have_count(25)
    page.get_by_role("link", name="Older links").click()
    expect(rows).to_have_count(1)


def test_the_full_form_keeps_what_was_typed_through_errors(page, site):
    site.shorten(custom_alias="taken", domain="go.example.org")
    page.get_by_role("link", name="New link").click()
    for section in ("UTM tags", "Schedule and limit", "Privacy", "Rules and A/B", "Advanced"):
        page.get_by_role("heading", name=section).click()
    page.get_by_label("Domain").select_option("go.example.org")
    for label, text in {
        "Destination": "https://example.com/?a=b%2Fc+d#top",
        "Campaign": "spring & summer",
        "Alias": "taken",
        "Title": "Spring",
        "Tags": 'one, "two, three"',
        "Expires": "2099-01-01T12:00",
        "Click limit": "500",
        "Password": " open sesame ",
        "External id": "crm-7",
    }.items():
        page.get_by_label(label, exact=True).fill(text)
    page.get_by_label("Pass the visitor's query on").check()
    page.get_by_label("Redirect", exact=True).select_option("307")

    page.get_by_role("button", name="Add an A/B split").click()
    split, rule = page.locator(".rule").last, page.locator(".rule").first
    split.get_by_label("Destination").first.fill("https://example.com/a")
    split.get_by_label("Destination").last.fill("not a url")
    split.get_by_label("Weight").last.fill("3")
    expect(split.locator("[data-share]")).to_have_text(["· 25%", "· 75%"])
    page.get_by_role("button", name="Add a rule").click()
    rule.get_by_label("Add a country").select_option(label="Germany")
    rule.get_by_label("Mobile").check()
    rule.get_by_label("Destination").fill("https://example.de/")
    rule.get_by_label("Move this rule down").click()
    split.get_by_label("Move this rule up").click()

    create = page.get_by_role("button", name="Create link")
    create.click()
    wrong = page.locator(".rule").last.get_by_label("Destination").last
    expect(wrong).to_have_accessible_description("The destination is not a valid URL.")
    expect(wrong).to_be_focused()
    wrong.fill("https://example.com/b")
    create.click()
    expect(page.get_by_label("Alias")).to_have_accessible_description("The alias 'taken' is taken.")
    page.get_by_label("Alias").fill("메뉴🍕")
    create.click()
    expect(page.get_by_text("go.example.org/메뉴🍕")).to_be_visible()

    campaign = "?utm_campaign=spring%20%26%20summer"
    expected = {
        "long_url": "https://example.com/?a=b%2Fc+d&utm_campaign=spring%20%26%20summer#top",
        "title": "Spring",
        "tags": ["one", "two, three"],
        "expiration_date": "2099-01-01T06:30:00Z",
        "max_clicks": 500,
        "external_id": "crm-7",
        "forward_query": True,
        "redirect_status": 307,
        "rules": [
            {
                "url": f"https://example.de/{campaign}",
                "countries": ["DE"],
                "devices": ["mobile"],
                "tz": page.evaluate("Intl.DateTimeFormat().resolvedOptions().timeZone"),
            },
            {
                "split": [
                    {"url": f"https://example.com/a{campaign}"},
                    {"url": f"https://example.com/b{campaign}", "weight": 3},
                ],
                "tz": page.evaluate("Intl.DateTimeFormat().resolvedOptions().timeZone"),
            },
        ],
    }
    link = stored(site, "메뉴🍕", domain="go.example.org")
    assert {name: link[name] for name in expected} == expected
    path, host = link["short_url"].rpartition("/")[2], {"Host": "go.example.org"}
    unlock = {"headers": host, "data": {"password": " open sesame "}}
    eventually(lambda: "Location" in site.visit(path, "POST", **unlock).headers)


def test_saving_changes_only_what_was_changed(page, site):
    timed = {
        "name": " odd, name ",
        "url": ODD_URL,
        "weekdays": ["sun", "mon"],
        "os": ["iOS", "Windows Phone"],
        "after": "2020-01-01T00:00:01.500000Z",
        "hours": "22:00-06:00",
        "tz": "America/Lima",
    }
    arms = [{"url": ODD_URL, "name": "x", "weight": 7}, {"url": "https://example.org"}]
    link = site.shorten(
        ODD_URL,
        title=" two\nlines\tand a tab ",
        tags=["a, b", 'say "hi"', "line\nbreak"],
        starts_at="2020-03-01T10:00:59.123456Z",
        expiration_date="2099-10-25T00:30:30Z",
        fallback_url=ODD_URL,
        reveal_when_expired=True,
        password="secret",
        redirect_status=308,
        rules=[timed, {"split": arms, "countries": ["FR"]}],
    )
    edit = f"{site.api_url}/links/{link['id']}/edit"
    page.goto(edit)
    save(page, "Nothing was changed.")
    assert stored(site, link["code"]) == link

    page.goto(edit)
    site.api.ok("PATCH", f"/urls/{link['code']}", {"external_id": "set meanwhile"})
    page.locator(".rule").first.get_by_label("name in reports").fill("night")
    page.locator(".rule").first.get_by_label("Move this rule down").click()
    save(page)
    rules = [link["rules"][1], link["rules"][0] | {"name": "night"}]
    link |= {"rules": rules, "external_id": "set meanwhile"}
    assert stored(site, link["code"]) == link

    page.goto(edit)
    page.get_by_label("Remove the password").check()
    page.get_by_label("Show the destination").uncheck()
    page.get_by_label("Expires").fill("")
    page.get_by_label("Remove this variant").first.click()
    page.get_by_label("Remove this rule").last.click()
    save(page)
    assert stored(site, link["code"]) == link | {
        "protected": False,
        "reveal_when_expired": False,
        "expiration_date": None,
        "rules": [{"url": "https://example.org", "countries": ["FR"]}],
    }


def test_a_time_that_the_clocks_skip_is_refused(admin):
    fields = {"long_url": "example.com", "zone": "Europe/Berlin", "starts_at": "2099-03-29T02:30"}
    response = admin.submit("/links/new", **fields)
    assert response.status_code == 422
    assert "The clocks skip this time in Europe/Berlin." in response.text


def test_qr_block_delete_and_restore(page, site):
    link = site.shorten()
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{site.api_url}/links/{link['id']}")
    settle(page)
    page.get_by_role("button", name="QR code").click()
    expect(page.get_by_text("which no phone can reach")).to_be_visible()
    with page.expect_download() as download:
        page.get_by_role("button", name="PNG").click()
    same = site.api.get(f"/urls/{link['code']}/qr", params={"format": "png", "scale": 30})
    assert download.value.path().read_bytes() == same.content
    page.keyboard.press("Escape")

    def choose(action):
        page.get_by_label("More actions").click()
        page.get_by_role("button", name=action).click()

    choose("Block…")
    page.get_by_label("Reason").fill("Spam")
    page.keyboard.press("Enter")
    eventually(lambda: site.visit(link["code"]).status_code, 410)
    choose("Lift the block")
    expect(page.get_by_text("The block is lifted.")).to_be_visible()
    choose("Delete…")
    expect(page.get_by_text("The link is deleted.")).to_be_visible()
    assert site.api.get(f"/urls/{link['code']}").status_code == 404
    page.get_by_role("button", name="Restore").click()
    eventually(lambda: site.visit(link["code"]).status_code, 302)


def test_import_with_a_preview(page, site, tmp_path):
    file = tmp_path / "links.csv"
    file.write_text(
        "Short link,Destination URL,Title,Created at\n"
        "https://old.example.net/moved,https://example.com/moved,<b>Moved</b>,03/04/2024\n"
        "https://old.example.net/bad,javascript:1,,\n"
    )
    page.get_by_role("link", name="Import", exact=True).click()
    page.get_by_label("CSV, Excel, JSON or SQL file").set_input_files(file)
    page.get_by_role("button", name="Preview").click()
    page.get_by_role("button", name="Put them on the default domain").click()
    expect(page.get_by_label("Dates like")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Dates like").select_option("dmy")
    page.get_by_role("button", name="Preview").click()
    expect(page.locator("#outcome dd")).to_have_text(["1", "0", "1"])
    expect(page.get_by_text("<b>Moved</b>")).to_be_visible()
    expect(page.get_by_role("row", name="never allowed").locator("td").first).to_have_text("3")
    assert site.api.get("/urls/moved").status_code == 404

    page.get_by_role("button", name="Import 1 link").click()
    expect(page.get_by_text("The import is done")).to_be_visible()
    assert stored(site, "moved")["created_at"] == "2024-04-03T00:00:00Z"
    assert "https://example.com/moved" in page.request.get(f"{site.api_url}/export").text()


def test_keys_domains_abuse_and_sql(page, site):
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{site.api_url}/keys")
    page.get_by_label("Name").fill("shop")
    page.get_by_label("Limit on new links").fill("often")
    page.keyboard.press("Enter")
    expect(page.get_by_label("Limit on new links")).to_have_attribute("aria-invalid", "true")
    page.get_by_label("Limit on new links").fill("5/minute")
    page.keyboard.press("Enter")
    bearer = {"Authorization": f"Bearer {page.locator('#new-key').inner_text()}"}
    assert site.api.get("/urls", headers=bearer).ok
    page.get_by_label("Revoke shop").click()
    expect(page.get_by_text("The key is revoked.")).to_be_visible()
    assert site.api.get("/urls", headers=bearer).status_code == 401

    page.goto(f"{site.api_url}/domains")
    page.get_by_label("New domain").fill("to.example.net")
    page.keyboard.press("Enter")
    domain = page.get_by_role("region", name="to.example.net")
    domain.get_by_label("The bare domain leads to").fill("https://example.com/home")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Your changes are saved.")).to_be_visible()
    host = {"Host": "to.example.net"}
    home = "https://example.com/home"
    eventually(lambda: site.visit("", headers=host).headers.get("Location"), home)
    domain.get_by_role("button", name="Remove").click()
    expect(domain).to_have_count(0)

    link = site.shorten()
    page.goto(f"{link['short_url']}+")
    page.get_by_text("Report this link").click()
    page.get_by_label("Details").fill("<i>It asks for my bank</i>")
    page.get_by_role("button", name="Send report").click()
    expect(page.get_by_text("Thank you")).to_be_visible()
    page.goto(f"{site.api_url}/abuse")
    report = page.get_by_role("listitem").filter(has_text="<i>It asks for my bank</i>")
    report.get_by_role("button", name="Block link").click()
    page.wait_for_url("**/abuse?done=blocked")
    eventually(lambda: site.visit(link["code"]).status_code, 410)

    page.goto(f"{site.api_url}/sql")
    page.get_by_label("Query", exact=True).fill("SELECT * FROM system.tables")
    page.keyboard.press("Control+Enter")
    expect(page.get_by_label("Query", exact=True)).to_have_attribute("aria-invalid", "true")
    expect(page.get_by_label("Query", exact=True)).to_have_value("SELECT * FROM system.tables")
    page.get_by_label("Query", exact=True).fill(
        "SELECT '=1+<b>' AS text, [1, 2] AS list, NULL AS nothing"
    )
    page.get_by_role("button", name="Run", exact=True).click()
    expect(page.get_by_role("cell")).to_have_text(["=1+<b>", "[1,2]", "NULL"])
    with page.expect_download() as download:
        page.get_by_role("button", name="Run to CSV").click()
    assert "'=1+<b>" in download.value.path().read_text()


def test_an_older_tab_keeps_a_domains_other_field_and_purged_codes_can_be_released(page, site):
    page.on("dialog", lambda dialog: dialog.accept())
    name, elsewhere = "tabs.example.net", "https://example.com/elsewhere"
    site.api.ok("POST", "/domains", {"name": name})
    page.goto(f"{site.api_url}/domains")
    site.api.ok("PATCH", f"/domains/{name}", {"not_found_url": elsewhere})
    domain = page.get_by_role("region", name=name)
    domain.get_by_label("The bare domain leads to").fill("https://example.com/home")
    page.keyboard.press("Enter")
    expect(page.get_by_text("Your changes are saved.")).to_be_visible()
    expect(domain.get_by_label("An unknown code leads to")).to_have_value(elsewhere)

    site.shorten(custom_alias="earlier", domain=name)
    site.api.ok("PATCH", "/urls/earlier", {"custom_alias": "later"}, domain=name)
    site.api.ok("DELETE", "/urls/later", domain=name)
    site.api.ok("POST", "/urls/later/release", domain=name)
    domain.get_by_role("button", name="Remove").click()
    expect(page.get_by_text("codes of purged links, such as earlier.")).to_be_visible()
    page.get_by_role("button", name="Release them and remove the domain").click()
    expect(domain).to_have_count(0)


def test_a_double_click_on_continue_still_arrives(blank_page, site):
    arrival = f"{site.api_url}/healthz"
    link = site.shorten(arrival, password="open", max_clicks=1)
    blank_page.set_extra_http_headers({"User-Agent": CHROME})  # A headless one is a bot.
    blank_page.goto(link["short_url"])
    blank_page.get_by_label("Password").fill("open")
    with frozen_for(site.children()["redirect-1"], seconds=1):  # So that both are sent.
        blank_page.evaluate(
            "for (const ms of [0, 300]) setTimeout(() => document.forms[0].submit(), ms)"
        )
    expect(blank_page).to_have_url(arrival)
    assert site.api.ok("GET", f"/urls/{link['code']}")["clicks_spent"] == 1


@contextmanager
def frozen_for(pid, seconds):
    os.kill(pid, signal.SIGSTOP)
    try:
        yield
        time.sleep(seconds)
    finally:
        os.kill(pid, signal.SIGCONT)
