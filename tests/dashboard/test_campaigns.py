"""A campaign from the dashboard, and forms that cannot mislead."""

from urllib.parse import urlsplit

from playwright.sync_api import expect

from tests.dashboard.browsing import check_looks, settle
from tests.install import eventually
from tests.team.spaces import picture
from tests.team.test_campaigns import scan

FILE = {"name": "logo.png", "mimeType": "image/png", "buffer": picture()}


def unfold(page):
    page.evaluate("for (const d of document.querySelectorAll('main details')) d.open = true")


def saved(page, site):
    expect(page.get_by_role("button", name="QR code")).to_be_visible()
    [link] = site.api.ok("GET", "/urls", ids=urlsplit(page.url).path.rpartition("/")[2])["items"]
    return link


def test_a_link_with_tags_a_card_a_split_and_a_qr_code(page, site):
    page.goto(f"{site.api_url}/links/new")
    unfold(page)
    destination = page.locator("#long_url")
    page.get_by_label("Source").fill("news letter")
    destination.press_sequentially("example.com/first ")
    page.get_by_label("Medium").fill("email")
    expect(destination).to_have_value("example.com/first?utm_source=news%20letter&utm_medium=email")
    destination.fill("example.com/page#top")
    page.get_by_label("The preset's name").fill("Letter")
    page.get_by_role("button", name="Save as a preset").click()
    expect(page.locator("#preset-said")).to_have_text("The preset is saved.")
    tagged = "example.com/page?utm_source=news%20letter&utm_medium=email#top"
    expect(destination).to_have_value(tagged)

    page.get_by_label("Card title").fill("<b>Spring</b>")
    page.get_by_label("Upload an image").set_input_files(FILE)
    expect(page.locator(".social img")).to_have_js_property("naturalWidth", 64)
    page.get_by_role("button", name="Add an A/B split").click()
    page.locator(".arm .grow input").last.fill("example.com/b")
    page.get_by_role("button", name="Add a rule").click()
    page.get_by_label("Systems").first.fill("iPhone")
    page.locator(".arm .grow input").first.fill("example.com/ios")
    expect(page.locator("#unreached")).to_be_visible()
    page.get_by_role("button", name="Where do they land?").click()
    expect(page.locator("#trial")).to_contain_text("use one of iOS")
    page.get_by_label("Systems").first.fill("iOS")
    for system, words in (("iOS", "/ios?utm_source=news"), ("Android", "50.0% go to")):
        page.get_by_label("Running").select_option(system)
        page.get_by_role("button", name="Where do they land?").click()
        expect(page.locator("#trial")).to_contain_text(words)
    check_looks(page, "link-form")
    page.get_by_role("button", name="Create link").dblclick()
    link = saved(page, site)
    assert (
        link["card"]["title"] == "<b>Spring</b>"
        and "utm_medium" in link["rules"][1]["split"][1]["url"]
    )
    assert len(site.api.ok("GET", "/urls", q="example.com/page")["items"]) == 1

    page.get_by_role("button", name="QR code").click()
    page.get_by_label("Colour").fill("#eeeeee")
    expect(page.locator("#logo-problem")).to_contain_text("much darker")
    page.get_by_label("Colour").fill("#1a237e")
    page.get_by_label("Logo").set_input_files(FILE)
    eventually(lambda: page.locator("#logo").input_value())
    page.wait_for_function("() => /logo=./.test($('.qr').currentSrc) && $('.qr').complete")
    text, colours = scan(page.locator(".qr").screenshot())
    assert text == link["short_url"] + "?qr" and any(r > 180 and g < 60 for r, g, _ in colours)
    check_looks(page, "qr")
    with page.expect_download() as download:
        page.get_by_role("button", name="PDF").click()
    assert scan(download.value.path().read_bytes(), "pdf")[0] == text

    page.goto(f"{site.api_url}/links/{link['id']}/edit")
    page.locator("#long_url").fill("example.com/elsewhere")
    page.get_by_role("button", name="Save changes").click()
    expect(page.locator("#long_url-error")).to_contain_text("would reach nobody")
    page.goto(f"{site.api_url}/links/new")
    unfold(page)
    page.get_by_label("Use a preset").select_option("Letter")
    page.locator("#long_url").fill("example.com/page#top")
    page.keyboard.press("Enter")
    assert saved(page, site)["long_url"] == f"https://{tagged}"


def test_selected_links_are_changed_and_their_tag_renamed(page, site):
    links = [site.shorten(title=f"fair {n}") for n in range(3)]
    page.on("dialog", lambda dialog: dialog.accept())
    page.goto(f"{site.api_url}/?q=fair")
    for link in links[:2]:
        page.get_by_role("checkbox", name=link["code"]).check()
    settle(page)
    check_looks(page, "list")
    page.get_by_role("link", name="Change the 2 selected").click()
    check_looks(page, "selection")
    page.get_by_label("Tags", exact=True).fill("stall")
    page.get_by_role("button", name="Add", exact=True).dblclick()
    expect(page.get_by_text("The links are changed.")).to_be_visible()
    page.goto(f"{site.api_url}/tags?from=stall")
    check_looks(page, "tags")
    page.get_by_label("New name of stall").fill("stand")
    page.keyboard.press("Enter")
    page.get_by_role("link", name="stand", exact=True).click()
    page.get_by_role("link", name="Select all that match").click()
    site.api.ok("PATCH", f"/urls/{links[2]['code']}", {"tags": ["stand"]})
    page.get_by_role("button", name="Delete 2 links").click()
    expect(page.get_by_text("Other links match now")).to_be_visible()
    page.get_by_role("button", name="Delete 3 links").click()
    expect(page.get_by_text("No link matches")).to_be_visible()


def test_a_form_that_is_sent_twice_does_its_work_once(site, admin):
    for path in ("/", "/links/new"):
        form = {"long_url": "example.com/twice", "once": path, "custom_alias": "twice"}
        assert len({admin.submit(path, **form).headers["Location"] for _ in "ab"}) == 1
    assert {admin.submit("/domains", name="twice.example").status_code for _ in "ab"} == {303}


def test_an_import_goes_on_when_its_page_is_left(page, site):
    rows = "".join(f"left{n},example.com/{n}\n" for n in range(20_000))
    file = {"name": "old.csv", "mimeType": "text/csv", "buffer": f"code,url\n{rows}bad,\n".encode()}
    page.goto(f"{site.api_url}/import")
    page.locator("#file").set_input_files(file)
    page.get_by_role("button", name="Preview").click()
    with page.expect_response("**/import?*dry_run=false"):
        page.get_by_role("button", name="Import 20,000 links").click()
    page.goto(f"{site.api_url}/keys")
    page.goto(f"{site.api_url}/import")
    page.get_by_role("link", name="20,000 imported, 1 rejected").click()
    expect(page.locator("#outcome tbody").last).to_contain_text("badThe row has no destination.")
    check_looks(page, "import")
