"""Files of links as other shorteners and spreadsheets write them."""

import io
import json
from datetime import datetime

import openpyxl
import pytest

from tests.contract.checks import problem
from tests.install import CHROME, breakdown, eventually
from tests.transfer.files import figures, jsonl, reasons, send, summary

URL = "https://example.com/"
MOVED = {"map_domain": "old.example.com=default"}


def load(api, body, **params):
    return summary(api, "/import", body, **params)


def read(hop, code):
    return hop.api.ok("GET", f"/urls/{code.replace('/', '%2F')}")


def workbook(*sheets):
    book, file = openpyxl.Workbook(), io.BytesIO()
    for rows in sheets:
        sheet = book.create_sheet()
        for row in rows:
            sheet.append(row)
    book.save(file)
    return file.getvalue()


@pytest.mark.parametrize(
    ("text", "name"),
    [
        ("shortCode,longUrl\n{escaped},{url}", "grüße"),
        ("Bitlink,Custom Bitlink,Long URL\nbit.ly/{other},old.example.com/{code},{url}", "fete"),
        ("source,target,hits\n/{code}/,{url},3", "market"),
        ("Short link,Destination URL\nhttps://old.example.com/{code},{url}", "team/cook"),
        ('[{{"address": "{code}", "target": "{url}", "banned": false}}]', "kutt"),
        ('\ufeff{{\n"count": 1,\n"links": [{{"slug": "{code}", "url": "{url}"}}]}}', "sink"),
        ('{{"shortUrls": {{"data": [{{"shortCode": "{code}", "longUrl": "{url}"}}]}}}}', "api"),
    ],
)
def test_the_printed_code_redirects(hop, own, text, name):
    code = own(name)
    body = text.format(
        code=code, escaped=code.replace("üß", "%C3%BC%C3%9F"), other=own("b"), url=URL
    )
    assert figures(load(hop.api, body, **MOVED)) == (1, 0, [])
    hop.leads(code, URL)
    assert figures(load(hop.api, body, **MOVED)) == (0, 1, [])


def test_an_alias_of_several_segments(hop, own):
    link = hop.shorten(custom_alias=f"{own('Jobs')}/night/nurse".lower())
    code = link["code"]
    assert link["short_url"].endswith(f"/{code}") and read(hop, code) == link
    for typed in (code, f"{code}/", code.upper()):
        assert hop.visit(typed).headers["Location"] == URL
    assert hop.visit(code.rpartition("/")[0]).status_code == 404
    assert URL in hop.visit(f"{code}+").text
    for bad in ("a//b", "/a", "a/", "a/../b", "api/x", ".well-known/x"):
        problem(hop.api.post("/urls", json={"long_url": URL, "custom_alias": bad}), 422)


def test_what_was_closed_stays_closed(hop, own):
    polr = "short_url,long_url,secret_key,is_disabled\n"
    polr += f"{own('off')},{URL},,1\n{own('secret')},{URL},x9,0\n{own('on')},{URL},,0.0\n"
    result = load(hop.api, polr)
    assert figures(result) == (1, 0, [2, 3])
    assert "disabled" in reasons(result)[2] and "secret key" in reasons(result)[3]

    def shlink(name, total, **meta):
        counts = {"visitsSummary": {"total": total}, "hasRedirectRules": name == "open"}
        return {"shortCode": own(name), "longUrl": URL, "meta": meta, **counts}

    ended = shlink("ended", 9, validUntil="2024-02-01T00:00:00+00:00")
    rows = ended, shlink("full", 5, maxVisits=5), shlink("open", 4, maxVisits=5)
    assert "redirect rules are not in the file: 1" in load(hop.api, jsonl(*rows))["notes"][0]
    visits = [hop.visit(own(name)).status_code for name in ("ended", "full", "open", "open")]
    assert visits == [410, 410, 302, 410]
    assert read(hop, own("ended"))["imported_clicks"] == 9

    dub = f"Short link,Destination URL\nold.example.com/{own('d')},{URL}\n"
    assert "Dub's CSV has no passwords" in load(hop.api, dub, dry_run=True, **MOVED)["notes"][0]


def test_a_column_that_seems_to_matter_stops_the_import(hop, own):
    text = f"url,Pfad\n{URL},{own('a')}\n{URL}b,{own('b')}\n"
    refusal = send(hop.api, "/import", text).json()
    assert refusal["details"] == {"field": "code", "column": "Pfad"}
    assert load(hop.api, text, columns="code=", dry_run=True)["imported"] == 2
    assert load(hop.api, text, columns="code=pfad")["columns"] == {
        "code": "Pfad",
        "long_url": "url",
    }
    hop.leads(own("b"), f"{URL}b")
    for wrong in ("code", "colour=Pfad", "code=Weg"):
        assert send(hop.api, "/import", text, columns=wrong).json()["field"] == "columns"

    calls = "long_url,phone\n" + "".join(f"{URL}{own('x')},+4420794600{n}\n" for n in range(3))
    refusal = send(hop.api, "/import", calls).json()
    assert refusal["details"] == {"field": "external_id", "column": "phone"}
    assert figures(load(hop.api, calls, columns="external_id=phone")) == (3, 0, [])
    assert figures(load(hop.api_as("write"), calls, columns="external_id=phone")) == (0, 3, [])


def test_what_a_spreadsheet_does_to_cells(hop, own):
    text = f"code,url,created,clicks\n{own('a')},{URL},45376.3958333333,#N/A\n"
    assert "'#N/A' on line 2" in load(hop.api, text)["notes"][0]
    assert read(hop, own("a"))["created_at"] == "2024-03-25T09:30:00Z"

    made = datetime.fromisoformat("2024-03-01T09:30")
    rows = [["Our links"], [], ["Code", "URL", "Created", "Clicks", "Title"]]
    rows += [[own("b"), URL, made, 1200, "+1, café"], [own("c"), URL], [own("d"), "data:x"]]
    assert figures(load(hop.api, workbook(rows), tz="Europe/Berlin")) == (2, 0, [6])
    link = read(hop, own("b"))
    assert (link["created_at"], link["imported_clicks"]) == ("2024-03-01T08:30:00Z", 1200)
    assert link["title"] == "+1, café"
    assert "several sheets" in send(hop.api, "/import", workbook(rows, rows)).text
    assert "no .xlsx" in send(hop.api, "/import", b"PK\3\4 and no more").text
    assert "not whole JSON" in send(hop.api, "/import", f'[{{"url": "{URL}"}}, {{"ur').text


def test_a_dump_of_yourls_with_its_log(hop, own):
    code = own("dump")
    dump = rf"""-- MySQL dump 10.13
/*!40101 SET NAMES utf8mb4 */;
CREATE TABLE `y_log` (
  `click_id` int NOT NULL AUTO_INCREMENT,
  `click_time` datetime NOT NULL,
  `shorturl` varchar(100) CHARACTER SET utf8mb4 COLLATE utf8mb4_bin NOT NULL,
  `user_agent` varchar(255) NOT NULL,
  `country_code` char(2) NOT NULL,
  PRIMARY KEY (`click_id`),
  KEY `shorturl` (`shorturl`)
) ENGINE=InnoDB DEFAULT CHARSET=utf8mb4;
INSERT INTO `y_log` VALUES (1,'2022-03-05 10:00:00','{code}','{CHROME}','SE');
INSERT INTO `y_options` (`name`, `url`) VALUES ('site','{URL}');
INSERT INTO `y_url` (`keyword`, `url`, `title`, `clicks`) VALUES
('{code}', '{URL}?a=1;b', 'It\'s 50% off; \"now\"', 4),
('{code}2', '{URL}', NULL, 0);
"""
    result = load(hop.api, dump)
    assert figures(result) == (2, 0, [])
    assert result["notes"] == ["Hits that came with the links: 1."]
    assert read(hop, code)["title"] == 'It\'s 50% off; "now"'
    assert breakdown(hop.stats(code, **{"from": "2022-03-01"}), "country") == {"SE": 1}
    assert "ends within" in send(hop.api, "/import", dump[:-3]).text


def test_a_dumps_clicks_follow_only_the_links_that_came(hop, own):
    taken, free = own("café"), own("free")
    hop.shorten(f"{URL}other", custom_alias=taken)
    links = [(taken.replace("é", "%C3%A9"), "javascript:"), (free, URL)]
    links += [(own(n), "javascript:") for n in range(1000)]
    hits = [(code, "2022-03-05 10:00:00", CHROME) for code in (taken, free)]
    dump = f"""-- MySQL dump 10.13
INSERT INTO `y_url` (`keyword`, `url`) VALUES {str(links)[1:-1]};
INSERT INTO `y_log` (`shorturl`, `click_time`, `user_agent`) VALUES {str(hits)[1:-1]};
"""
    assert load(hop.api, dump)["rejected_count"] == 1001
    assert [hop.stats(code)["clicks"] for code in (taken, free)] == [0, 1]


def test_a_deleted_links_code_is_named_as_such(hop, own):
    hop.api.ok("DELETE", f"/urls/{hop.shorten(custom_alias=own('gone'))['code']}")
    assert "is deleted" in reasons(load(hop.api, f"code,url\n{own('gone')},{URL}\n"))[2]


def test_our_own_export_keeps_its_total_and_a_host_that_became_ours(hop, own):
    host, code = f"{own('shop')}.example", own("mine")
    hop.shorten(f"https://{host}/", custom_alias=code)
    for _ in range(2):
        hop.visit(code)
    hop.api.ok("POST", "/domains", {"name": host})

    def exported():
        return hop.api.get("/export", params={"format": "jsonl", "q": code}).json()

    eventually(lambda: exported()["clicks"], 2)
    row = exported() | {"code": own("copy"), "imported_clicks": 4}
    assert figures(load(hop.api_as("write"), json.dumps(row))) == (0, 0, [1])
    assert figures(load(hop.api, json.dumps(row))) == (1, 0, [])
    assert hop.api.ok("PATCH", f"/urls/{own('copy')}", {"title": "New"})["imported_clicks"] == 6
    hop.api.ok("POST", "/erasures", {"link_id": read(hop, own("copy"))["id"]})
    hop.api.ok("POST", "/erasures", {"link_id": read(hop, code)["id"]})
    hop.api.ok("DELETE", f"/domains/{host}")
