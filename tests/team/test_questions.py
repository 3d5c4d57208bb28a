"""Lists by clicks, and what SQL offers besides a SELECT."""

import csv
import json

from tests.contract.checks import problem
from tests.team.test_webhooks import import_clicks


def test_links_sorted_by_clicks_page_and_take_the_lists_filters(space):
    links = {n: space.shorten(title=f"odd{n % 2}", tags=[f"t{n % 2}"]) for n in (3, 0, 7, 1, 4)}
    for count, link in links.items():
        count and import_clicks(space, link["code"], count)
    space.counted(15)
    space.api.ok("DELETE", f"/urls/{links[4]['code']}")

    def listed(**params):
        found, cursor = [], ""
        while cursor is not None:
            page = space.api.ok("GET", "/urls", sort="clicks", limit=2, cursor=cursor, **params)
            assert all(links[item["clicks"]]["id"] == item["id"] for item in page["items"])
            found, cursor = found + [item["clicks"] for item in page["items"]], page["next"]
        return found

    assert listed() == [7, 3, 1, 0]
    assert listed(q="odd1") == listed(tag="t1") == [7, 3, 1]
    assert (listed(state="deleted"), listed(q="nothing")) == ([4], [])
    problem(space.api.get("/urls", params={"sort": "clicks", "cursor": "7"}), 422)
    rows = space.api.ok("GET", "/stats", by="link:tag")["by"]["link:tag"]
    assert [(row["value"][1], row["deleted"]) for row in rows[:2]] == [("t1", False), ("t0", True)]
    lines = space.api.get("/clicks", params={"format": "jsonl", "tag!": "t1"}).text.splitlines()
    assert [json.loads(line)["time"][19:] for line in lines] == [".000000Z"] * 4


def test_describe_short_urls_and_csv(space):
    link = space.shorten(custom_alias=f"é@~{space.slug}", title="=1+1")
    columns = space.sql("describe table links;")
    result = space.api.ok("POST", "/sql", {"query": "SELECT * FROM links"})
    assert [column[:2] for column in columns] == [
        *map(list, zip(result["columns"], result["types"], strict=True))
    ]
    query = {"query": "SELECT short_url, title, tags, count() FROM links GROUP BY ALL"}
    file = space.api.post("/sql?format=csv", json=query).content.decode("utf-8-sig")
    assert list(csv.reader(file.splitlines()))[1] == [link["short_url"], "'=1+1", "[]", "1"]
    assert space.api.post("/sql?format=jsonl", json=query).json()["count()"] == 1
    for statement in ("INSERT INTO clicks VALUES (1)", "/* */ update links set title = 'x'"):
        refused = space.api.post("/sql", json={"query": statement})
        assert refused.json()["detail"] == "Only a SELECT can be run."


def test_a_saved_query_is_its_savers_or_an_editors(space):
    mine, theirs, new = space.key("write"), space.key("write"), {"name": "a/b", "query": "SELECT 1"}
    mine.ok("POST", "/queries", new)
    mine.ok("POST", "/queries", new | {"query": "SELECT 2"})
    problem(theirs.post("/queries", json=new), 403)
    assert [q["query"] for q in space.key("read").ok("GET", "/queries")["items"]] == ["SELECT 2"]
    space.api.ok("DELETE", "/queries/a%2Fb")
    problem(mine.delete("/queries/a%2Fb"), 404)
