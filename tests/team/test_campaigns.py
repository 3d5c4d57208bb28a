import csv
import json
from io import BytesIO
from urllib.parse import quote, urlsplit
from zipfile import ZipFile

import pypdfium2
import pytest
import zxingcpp
from PIL import Image

from tests.contract.checks import create, problem, settle
from tests.install import breakdown
from tests.team.spaces import picture

SLACK = "Slackbot-LinkExpanding 1.0 (+https://api.slack.com/robots)"
PAST = "2020-01-01T00:00:00Z"


def scan(data, kind="png"):
    if kind == "pdf":
        image = pypdfium2.PdfDocument(data)[0].render().to_pil()
    else:
        image = Image.open(BytesIO(data)).convert("RGB")
    [found] = zxingcpp.read_barcodes(image)
    return found.text, {colour for _, colour in image.convert("RGB").getcolors(2**24)}


def codes(space, **filters):
    return {link["code"] for link in space.api.ok("GET", "/urls", limit=1000, **filters)["items"]}


def test_a_preview_bot_gets_the_card_and_a_person_the_redirect(site, space):
    exif = Image.Exif()
    exif[0x010E] = "where I live"
    image = space.api.post("/images", data=picture("jpeg", (3000, 1000), exif=exif)).json()
    served = site.visit(urlsplit(image["url"]).path[1:])
    assert Image.open(BytesIO(served.content)).size == (1200, 400) and b"live" not in served.content
    card = {"title": '"><script>', "description": "é", "image_url": image["url"]}
    link = space.shorten("https://example.com/hidden", card=card)
    page = site.visit(link["code"], agent=SLACK).text
    assert f'og:image" content="{image["url"]}"' in page and "<script>" not in page
    assert {site.visit(link["code"], **a).status_code for a in ({}, {"agent": "Googlebot"})} == {
        302
    }
    space.counted(1)
    for guard in ({"password": "x"}, {"max_clicks": 1}):
        guarded = space.shorten("https://example.com/hidden", card=card, **guard)
        page = site.visit(guarded["code"], agent=SLACK).text
        assert "og:title" in page and "com/hidden" not in page
    assert site.visit(guarded["code"]).status_code == 302
    assert site.visit(guarded["code"], agent=SLACK).status_code == 410
    assert breakdown(space.api.ok("GET", "/stats", by="bot_kind"), "bot_kind")["preview"]

    [row] = csv.DictReader(space.api.get("/export", params={"ids": link["id"]}).text.splitlines())
    assert json.loads(row["card"]) == card
    problem(create(space.api, card=card, cache_seconds=60), 422)
    problem(create(space.api, card={"image_url": "javascript:alert(1)"}), 422)
    for upload in (b"", b"<svg/>", picture()[:60]):
        problem(space.api.post("/images", data=upload), 422)
    assert site.visit(".well-known/images/" + "0" * 32).status_code == 404


def test_a_domain_serves_its_app_files(site, space):
    host = {"Host": f"{space.slug}.example"}
    files = {"apple_app_site_association": {"applinks": {}}, "asset_links": [{"relation": ["é"]}]}
    space.api.ok(
        "POST", "/domains", {"name": host["Host"], "not_found_url": "example.com", **files}
    )
    space.api.ok("PATCH", f"/domains/{host['Host']}", {"root_url": "example.com"})
    settle()
    for name, content in zip(
        ("apple-app-site-association", "assetlinks.json"), files.values(), strict=True
    ):
        served = site.visit(f".well-known/{name}", headers=host)
        assert (served.json(), served.headers["Content-Type"]) == (content, "application/json")
        assert site.visit(f".well-known/{name}").status_code == 404
    problem(space.api.post("/domains", json={"name": "-bad-.example"}), 422)


@pytest.mark.parametrize("kind", ["png", "pdf"])
def test_a_qr_code_scans_with_colours_and_a_logo(space, kind):
    link, logo = space.shorten(), space.api.post("/images", data=picture()).json()["id"]
    style = {"format": kind, "color": "1a237e", "background": "#fff8e1"}
    for extra in ({}, {"logo": logo}):
        drawn = space.api.get(f"/urls/{link['code']}/qr", params=style | extra).content
        text, colours = scan(drawn, kind)
        assert text == link["short_url"] + "?qr"
        assert any(red > 180 and green < 60 for red, green, _ in colours) == bool(extra)
        assert any(red < 40 and blue > 110 for red, _, blue in colours)
    problem(space.api.get(f"/urls/{link['code']}/qr?color=eeeeee"), 422)


def test_a_zip_has_a_code_for_each_chosen_link(site, space, tmp_path):
    links = [space.shorten(tags=["print"], custom_alias=f"{space.slug}{n}") for n in "aAé"]
    space.shorten()
    site.run("--workspace", space.slug, "qr", "--tag", "print", "-o", tmp_path / "all.zip")
    with ZipFile(tmp_path / "all.zip") as archive:
        assert len({name.casefold() for name in archive.namelist()}) == 3
        texts = {scan(archive.read(name))[0] for name in archive.namelist()}
    assert texts == {link["short_url"] + "?qr" for link in links}


def test_many_links_change_together_or_not_at_all(space, new_space):
    writer = space.key("write")
    mine = [writer.ok("POST", "/urls", {"long_url": "example.com/may"}) for _ in range(3)]
    theirs, ours = space.shorten("example.com/may"), {link["code"] for link in mine}
    everything = {"links": {"q": "may"}, "add_tags": ["may"]}
    assert theirs["code"] in writer.post("/urls/batch", json=everything).json()["detail"]
    problem(writer.post("/urls/batch", json={"deleted": True}), 422)
    assert not codes(space, tag="may")

    def change(**batch):
        return writer.ok("POST", "/urls/batch", batch)["links"]

    chosen = {"ids": ",".join(str(link["id"]) for link in mine)}
    assert [change(links=chosen, add_tags=["may"], expiration_date=PAST) for _ in "ab"] == [3, 0]
    assert writer.ok("GET", f"/urls/{mine[0]['code']}")["status"] == "expired"
    assert change(links={"tag": "may"}, deleted=True) == 3
    assert (codes(space, state="deleted", tag="may"), codes(space, state="deleted", tag="ma")) == (
        ours,
        set(),
    )
    lines = [space.api.get("/export", params=p).text.count("\n") for p in ({}, {"state": "kept"})]
    assert lines == [5, 2]
    assert change(links={"state": "deleted"}, deleted=False, remove_tags=["may"]) == 3
    other = new_space()
    space.admin.ok("POST", "/urls/batch", {"links": chosen, "to_workspace": other.slug})
    assert (codes(space), codes(other)) == ({theirs["code"]}, ours)


def test_tags_are_renamed_and_merged(site, space):
    first, both = space.shorten(tags=["a/b"]), space.shorten(tags=["a/b", "c"])
    space.api.ok("POST", "/shares", {"tag": "a/b"})
    assert space.api.ok("PATCH", "/tags/a%2Fb", {"name": "new"}) == {"links": 2}
    assert space.api.ok("GET", "/tags", limit=1) == {"items": ["c"], "next": "new"}
    site.run("--workspace", space.slug, "tags", "rename", "new", "c")
    assert [space.api.ok("GET", f"/urls/{x['code']}")["tags"] for x in (first, both)] == [["c"]] * 2
    assert space.api.ok("GET", "/shares")["items"][0]["tag"] == "new"
    problem(space.key("write").delete("/tags/c"), 403)


def test_ten_thousand_personal_links_pass_by_default(fresh):
    fresh.start(WORKERS=1)
    for start in range(0, 10_000, 1000):
        new = [{"long_url": "example.com", "external_id": str(start + n)} for n in range(1000)]
        assert {r["status"] for r in fresh.api.ok("POST", "/urls/bulk", new)["results"]} == {201}


def test_what_could_never_apply_is_refused(space):
    everyone = {"split": [{"url": "example.com/a"}, {"url": "example.com/b"}]}
    for condition in ({"os": ["iPhone"]}, {"os": ["Mac"]}, {"countries": ["EN"]}):
        problem(create(space.api, rules=[{"url": "example.com", **condition}]), 422, "invalid_rule")
    late = [everyone, {"url": "example.com", "os": ["ios"]}]
    assert create(space.api, rules=late).json()["field"] == "rules[1]"
    assert create(space.api, rules=late[::-1]).ok
    problem(create(space.api, "https://https://example.com"), 422)


def test_a_search_finds_a_short_url_and_escaped_letters(space):
    link = space.shorten("https://example.com/Überblick", custom_alias=f"é{space.slug}")
    space.shorten(f"https://example.com/{quote(link['code'])}x")
    for words in (link["short_url"], link["short_url"].partition("://")[2] + "+", "überblick"):
        assert codes(space, q=words) == {link["code"]}, words


def test_an_old_password_page_leads_somewhere(site, space):
    opened, gone, spent = (
        space.shorten(password="x", redirect_status=307, max_clicks=1)["code"] for _ in range(3)
    )
    space.api.ok("PATCH", f"/urls/{opened}", {"password": None})
    space.api.ok("DELETE", f"/urls/{gone}")
    settle()

    def send(code):
        page = {"Referer": f"{site.url}/{code}"}
        return site.visit(code, "POST", data={"password": "x"}, headers=page)

    assert (send(opened).status_code, send(opened).headers["Location"]) == (303, f"/{opened}")
    assert send(gone).status_code == 410 and "whoever" not in send(gone).text
    assert send(spent).status_code == 303
    assert [site.visit(path).status_code for path in (spent, f"{spent}+")] == [410, 410]


def test_reports_of_abuse_follow_their_links_block(site, space):
    code = space.shorten()["code"]

    def report(n):
        form = {"reason": "spam", "details": str(n)}
        return site.visit(f"{code}+", "POST", data=form, ip=f"81.2.{n}.1")

    def listed(status):
        found = site.api.ok("GET", "/reports", status=status, limit=1000)["items"]
        return [each["id"] for each in found if each["link"]["code"] == code]

    assert {report(n).headers["Location"] for n in (0, *range(50))} == {f"/{code}+?reported"}
    assert "not added" in report(50).text and len(listed("open")) == 50
    waiting = listed("open")
    space.admin.ok("POST", f"/urls/{code}/block", {"reason": "My own words"})
    site.api.ok("PATCH", f"/reports/{waiting[0]}", {"status": "blocked"})
    assert space.api.ok("GET", f"/urls/{code}")["blocked"] == "My own words"
    problem(site.api.patch(f"/reports/{waiting[1]}", json={"status": "dismissed"}), 409)
    assert listed("blocked") == waiting


def test_links_in_the_terminal(site, space, tmp_path):
    def run(*words, **options):
        return site.run("--workspace", space.slug, *words, **options)

    made = run(
        "shorten", "--tag", "t", input="example.com/1\nno good\nexample.com/2\n", check=False
    )
    first, refused, second = made.stdout.splitlines()
    assert (made.returncode, refused) == (1, "") and made.stderr.startswith("Line 2:")
    (tmp_path / "card.png").write_bytes(picture())
    run("edit", first, "--title", "One", "--card-image", tmp_path / "card.png", "--clear", "tags")
    shown = json.loads(run("show", first, "--json").stdout)
    assert (shown["title"], shown["tags"]) == ("One", []) and shown["card"]["image_url"]
    run("qr", first, "-o", tmp_path / "one.png")
    assert scan((tmp_path / "one.png").read_bytes())[0] == first + "?qr"
    run("delete", first)
    assert [line.split()[0] for line in run("list").stdout.splitlines()] == ["short_url", second]
    assert run("batch", "--state", "deleted", "--restore").stdout == "Changed 1 link.\n"


@pytest.mark.parametrize("blank", [{"q": " "}, {"domain": ""}, {"ids": "\n"}])
def test_a_blank_filter_does_not_choose_every_link(space, blank):
    code = space.shorten()["code"]
    problem(space.api.post("/urls/batch", json={"links": blank, "deleted": True}), 422)
    assert codes(space) == {code}


def test_a_tag_with_braces_can_be_removed(space):
    code = space.shorten(tags=["{{campaign}}"])["code"]
    space.api.ok("DELETE", f"/tags/{quote('{{campaign}}')}")
    assert space.api.ok("GET", f"/urls/{code}")["tags"] == []


def test_a_deep_grey_image_keeps_its_shade(site, space):
    Image.new("I;16", (8, 8), 20_000).save(file := BytesIO(), "png")
    url = space.api.post("/images", data=file.getvalue()).json()["url"]
    served = Image.open(BytesIO(site.visit(urlsplit(url).path[1:]).content))
    assert served.getpixel((0, 0)) == (78, 78, 78)


def test_a_query_may_name_a_thousand_links(space):
    link = space.shorten()
    assert codes(space, ids=",".join(str(link["id"] + n) for n in range(1000))) == {link["code"]}
