import random
import re
from datetime import UTC, datetime, timedelta
from pathlib import Path

import msgspec
import pytest
from msgspec.structs import replace

from clickhouse.analyst import run_sql
from clickhouse.connection import Refused
from clickhouse.functions import is_allowed
from clickhouse.views import VIEWS
from clickhouse.workloads import WORKLOADS
from clickhouse.writer import write_links
from schemas.problems import Invalid
from schemas.stats import SqlResult
from tests.history.samples import BOT, LINK, NOW, OTHER, click, link, stop_merges, write_clicks

MANUAL = (Path(__file__).parents[2] / "docs" / "analytics.md").read_text()
ENDLESS = """
    SELECT sum(cityHash64(a, b))
    FROM (SELECT arrayJoin(range(1000000)) AS a) x, (SELECT arrayJoin(range(1000000)) AS b) y
"""

ORDINARY = {
    "select COUNT(*) from clicks; -- done": [[2]],
    "SELECT count(DISTINCT visitor), countIf(is_bot), uniqExactIf(os, NOT is_bot) FROM hits": [
        [1, 1, 0]
    ],
    "SELECT country, count() FROM clicks GROUP BY ALL ORDER BY country NULLS FIRST": [
        [None, 1],
        ["DE", 1],
    ],
    "WITH mine AS (SELECT id FROM links WHERE has(tags, 'mail')) "
    "SELECT count() FROM clicks WHERE link_id IN mine": [[2]],
    "WITH ['DE'] AS wanted SELECT count() FROM clicks WHERE country IN wanted": [[1]],
    "WITH RECURSIVE t AS (SELECT 1 AS n UNION ALL SELECT n + 1 FROM t WHERE n < 3) "
    "SELECT sum(n) FROM t": [[6]],
    "SELECT l.code, count() FROM clicks c JOIN links l ON l.id = c.link_id GROUP BY 1": [
        ["sale", 2]
    ],
    "SELECT row_number() OVER w, sum(qr) OVER w FROM clicks WINDOW w AS (ORDER BY qr) "
    "ORDER BY qr": [
        [1, 0],
        [2, 1],
    ],
    "SELECT * FROM (SELECT 1 AS x UNION ALL SELECT 2 EXCEPT SELECT 3) ORDER BY x": [[1], [2]],
    "SELECT tag, domain(long_url) FROM links ARRAY JOIN tags AS tag": [["mail", "example.com"]],
    "SELECT toDate(time, 'Asia/Tokyo'), extract(YEAR FROM time - INTERVAL 1 YEAR), "
    "dateDiff('day', time, time), formatDateTime(time, '%H') FROM clicks LIMIT 1": [
        ["2026-10-26", 2025, 0, "12"]
    ],
    "SELECT CASE WHEN 'ab' LIKE 'a%' THEN upper('a') || '{x:y};' END, 1::String, 0 / 0, "
    "arrayMap(x -> x * 2, [1]), unhex('ff'), 2 BETWEEN 1 AND 3": [
        ["A{x:y};", "1", None, [2], "\ufffd", 1]
    ],
    "SELECT quantileExact(0.5)(qr + 1), count() FILTER (WHERE qr) FROM clicks": [[2, 1]],
    "SELECT * EXCEPT (b) REPLACE (5 AS a) APPLY(max) FROM (SELECT 1 AS a, 2 AS b)": [[5]],
    "SELECT count() AS version FROM clicks GROUP BY qr WITH ROLLUP ORDER BY version": [
        [1],
        [1],
        [2],
    ],
    "SELECT arrayMap(negate, [1])": [[[-1]]],
}

REFUSED = [
    "SELECT file('{file}')",
    "SELECT * FROM file('{file}', LineAsString)",
    "SELECT * FROM '{file}'",
    "WITH `{file}` AS (SELECT 1) SELECT * FROM `{file}`",
    "SELECT * APPLY(file) FROM (SELECT '{file}')",
    "SELECT * APPLY(x -> file(x)) FROM (SELECT '{file}')",
    "SELECT arrayMap(file, ['{file}'])",
    "SELECT arrayMap(file, ['{file}']), (SELECT 1 AS file)",
    "WITH file AS f SELECT arrayMap(f, ['{file}'])",
    "SELECT 1 FROM clicks ORDER BY (SELECT file('{file}'))",
    "SELECT 1 WHERE 'a' IN file('{file}')",
    "SELECT 1 INTO OUTFILE '{file}' TRUNCATE",
    "INSERT INTO FUNCTION file('{file}') SELECT 1",
    "SELECT 1; DROP TABLE stored_hits",
    "EXPLAIN AST SELECT 1; DROP TABLE stored_hits",
    "DROP TABLE stored_hits",
    "ALTER TABLE stored_hits DELETE WHERE 1",
    "SET readonly = 0",
    "SHOW DATABASES",
    "SELECT 1 SETTINGS max_memory_usage = 0",
    "SELECT * FROM (SELECT 1 SETTINGS max_threads = 1)",
    "SELECT 1 FORMAT CSV",
    "SELECT * FROM system.one",
    "SELECT * FROM stored_links",
    "SELECT * FROM view(SELECT * FROM stored_links)",
    "SELECT * FROM merge('stored')",
    "SELECT 0 IN system.one",
    "SELECT globalNotIn(0, system.one)",
    "SELECT (1, 1) IN erasures",
    "WITH system.one AS t SELECT 0 IN t",
    "WITH erasures AS (SELECT * FROM erasures) SELECT * FROM erasures",
    "SELECT * FROM erasures, (WITH erasures AS (SELECT 1) SELECT * FROM erasures) AS other",
    "SELECT getSetting('readonly')",
    "SELECT current_user",
    "SELECT sleep(1)",
    "SELECT CAST('a' AS AggregateFunction(uniq, UInt8))",
    "SELECT {{name:String}}",
    "SELECT 1 FROM clicks GROUP BY os WITH TOTALS",
    "",
    "SELECT '\udce9'",
    "SELECT " + "(" * 2000 + "1" + ")" * 2000,
    "SELECT " + "+".join("1" * 3000),
]


@pytest.fixture
async def filled(ch):
    await stop_merges(ch)
    hits = [click(country="DE", visitor=5, qr=True), click(), click(**BOT)]
    await write_clicks(ch, hits)
    await write_clicks(ch, [replace(hit, bot_kind="", country="FR") for hit in hits])
    await write_links(ch, [link(revision=1, code="old"), link(OTHER, revision=2)])
    far = datetime.max.replace(tzinfo=UTC)
    current = link(tags=("mail",), password_hash="s3cret", expiration_date=far)
    await write_links(ch, [current, link(OTHER, code="", purged=True)])
    return ch


async def test_the_views_are_deduplicated_and_hold_no_secret(filled):
    assert await run_sql(filled, "SELECT id, code, domain FROM links") == SqlResult(
        ["id", "code", "domain"], ["UInt64", "String", "Nullable(String)"], [[LINK, "sale", None]]
    )
    everything = await run_sql(filled, f"SELECT * FROM {filled.database}.links, hits")
    assert len(everything.rows) == 3
    assert b"s3cret" not in msgspec.json.encode(everything)


async def test_ordinary_sql_works(filled):
    for sql, rows in ORDINARY.items():
        assert (await run_sql(filled, sql)).rows == rows, sql


async def test_nothing_else_does(filled, tmp_path):
    file = tmp_path / "private.csv"
    file.write_text("private\n")
    for sql in REFUSED:
        with pytest.raises(Invalid):
            print(sql, await run_sql(filled, sql.format(file=file)))
    assert file.read_text() == "private\n"
    assert (await run_sql(filled, "SELECT count() FROM hits")).rows == [[3]]


async def test_the_connection_is_read_only_behind_the_guard(ch):
    with pytest.raises(Refused, match="readonly"):
        await ch.execute("analyst", "TRUNCATE TABLE stored_hits")


async def test_no_allowed_name_is_also_a_table_function(ch):
    names = await ch.rows("quick", "SELECT name FROM system.table_functions")
    assert ["file"] in names
    assert [name for [name] in names if is_allowed(name)] == []


async def test_errors_are_clickhouse_s_own(ch):
    for sql, cause in {"SELEC 1": "^Syntax error", "SELECT nope FROM hits": "`nope`"}.items():
        with pytest.raises(Invalid, match=cause) as caught:
            await run_sql(ch, sql)
        assert "parseQuery" not in caught.value.detail


async def test_limits_on_size_and_memory(ch):
    await write_clicks(ch, [click() for _ in range(100_005)])
    assert (await run_sql(ch, "SELECT count() FROM clicks")).rows == [[100_005]]
    assert len((await run_sql(ch, "SELECT qr FROM clicks LIMIT 100000")).rows) == 100_000
    for sql, cause in {
        "SELECT qr FROM clicks": "100,000 rows",
        "SELECT arrayJoin(range(100001))": "100,000 rows",
        "SELECT repeat('x', 1000000), arrayJoin(range(40))": "32 MiB",
        "SELECT groupArray(repeat(id, 20000)) FROM clicks": "memory limit",
        "SELECT 1" + " " * 40_000: "longer than",
    }.items():
        with pytest.raises(Invalid, match=cause):
            await run_sql(ch, sql)


async def test_the_limit_on_time(ch, monkeypatch):
    workload = WORKLOADS["analyst"]
    monkeypatch.setitem(WORKLOADS, "analyst", replace(workload, seconds=3))
    with pytest.raises(Invalid, match="Timeout exceeded"):
        await run_sql(ch, ENDLESS)


async def test_the_manual_has_every_column_and_each_has_a_comment(ch):
    columns = await ch.rows(
        "quick",
        "SELECT name, comment FROM system.columns "
        "WHERE database = currentDatabase() AND table IN {views:Array(String)}",
        {"views": list(VIEWS)},
    )
    assert len(columns) > 50
    assert [name for name, comment in columns if not comment or f"`{name}`" not in MANUAL] == []


async def test_the_manual_s_ten_queries_find_something(ch):
    now = datetime.now(UTC)
    fields = {"country": "DE", "utm_campaign": "spring", "variant": "a", "channel": "mail"}
    hits = [click(now - timedelta(days), visitor=days, **fields) for days in (1, 2, 9)]
    await write_clicks(ch, [*hits, click(now, **BOT)])
    made = {"created_at": now - timedelta(100), "tags": ("newsletter",)}
    await write_links(ch, [link(external_id="7", **made), link(OTHER, code="idle", **made)])
    queries = re.findall(r"```sql\n(.*?)```", MANUAL.partition("### Ten")[2], re.DOTALL)
    assert len(queries) == 10
    for sql in queries:
        assert (await run_sql(ch, sql)).rows, sql


@pytest.mark.parametrize("connect", ["embedded"], indirect=True)
async def test_a_condition_on_a_view_narrows_what_the_embedded_engine_reads(ch):
    await write_clicks(ch, [click(NOW - timedelta(days)) for days in (0, 40, 80)])
    sql = f"EXPLAIN ESTIMATE SELECT country FROM clicks WHERE time >= '{NOW:%F}'"
    assert [row[2] for row in await ch.rows("analyst", sql)] == [1]  # Of three parts.


BOUNDS = (
    "time > now() - INTERVAL 2 DAY",
    "time BETWEEN '{day}' AND '{day} 12:00:00'",
    "toDate('{day}') > time",
    "time = toDateTime64('{moment}', 3, 'UTC')",
    "time >= toStartOfDay(toDateTime('{day} 03:00:00', 'Asia/Tokyo')) AND time < today()",
    "time <= {second}",
    "time > {second}.5",
    "time < 5000000000",
    "time < 1700000000000",
    "time < 99999999999999",
    "time > -5",
    "time > -99999999999999",
    "time < toDate('2149-06-06')",
    "time > '1950-01-01' AND time < '2290-01-01'",
    "time > NULL",
    "(time > '{day}' OR qr)",
    "NOT time > '{day}'",
    "time > time - 1",
    "time != '{day}'",
)
SELECTS = (
    "SELECT count() FROM clicks WHERE {}",
    "SELECT count() FROM hits AS c JOIN links AS l ON l.id = c.link_id WHERE code != '' AND {}",
    "SELECT count() FROM clicks AS a JOIN clicks AS b ON a.link_id = b.link_id WHERE {}",
    "SELECT count() FROM (SELECT time + 86400 AS time, qr FROM clicks WHERE {})",
    "SELECT count() FROM (SELECT * REPLACE (time + 86400 AS time) FROM clicks WHERE {})",
)


async def test_a_workspace_reads_only_the_times_asked_for_and_gets_the_same_answer(ch):
    pick, now = random.Random(3).choice, datetime.now(UTC).replace(microsecond=250_000)
    moments = [now - timedelta(hours=7 * n + 0.5) for n in range(20)]
    await write_links(ch, [link(LINK)])
    await write_clicks(ch, [click(at, qr=pick([True, False])) for at in moments])
    at = moments[9]
    names = {"day": at.date(), "moment": f"{at:%F %T}.250", "second": int(at.timestamp())}
    queries = [SELECTS[0].format(bound) for bound in BOUNDS]
    queries += (select.format(bound) for select in SELECTS[1:] for bound in BOUNDS[:3])
    queries += (
        "SELECT count(), count(c.id) FROM links AS l LEFT JOIN clicks AS c ON l.id = c.link_id "
        "WHERE c.time < '{day}'",
        "SELECT count() FROM clicks AS a ASOF JOIN clicks AS b "
        "ON a.link_id = b.link_id AND a.time > b.time WHERE b.time < '{day}'",
    )
    for query in (each.format(**names) for each in queries):
        assert await run_sql(ch, query, "default") == await run_sql(ch, query), query

    read, sent = ch.read, []
    ch.read = lambda workload, sql, *more: sent.append(sql) or read(workload, sql, *more)
    await run_sql(ch, f"SELECT count() FROM clicks WHERE time >= '{names['moment']}'", "default")
    without_condition = sent[0].rpartition("WHERE")[0]
    assert await ch.rows("analyst", without_condition) == [[10]]
