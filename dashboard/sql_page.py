"""The SQL console."""

import time

import msgspec
from aiohttp import web

from api.bodies import send_download
from dashboard.pages import PageCall, Pages
from schemas.problems import Problem
from services.downloads import table

pages = Pages()

SHOWN_ROWS = 500
EXAMPLES = {
    "Top links this week": """\
SELECT l.code, l.title, count() AS total, uniqExact(c.visitor) AS visitors
FROM clicks AS c
JOIN links AS l ON l.id = c.link_id
WHERE c.time >= now() - INTERVAL 7 DAY
GROUP BY l.id, l.code, l.title
ORDER BY total DESC
LIMIT 20""",
    "Campaigns": """\
SELECT utm_campaign, utm_source, count() AS total
FROM clicks
WHERE utm_campaign IS NOT NULL
GROUP BY utm_campaign, utm_source
ORDER BY total DESC""",
    "Busiest hours": """\
SELECT toHour(time, 'UTC') AS hour, count() AS total
FROM clicks
GROUP BY hour
ORDER BY total DESC""",
    "Bots": """\
SELECT bot_kind, bot, count() AS total
FROM hits
WHERE is_bot
GROUP BY bot_kind, bot
ORDER BY total DESC""",
    "Clicks by destination": """\
SELECT l.code, d.url, count() AS total
FROM clicks AS c
JOIN destinations AS d ON d.id = c.destination_id
JOIN links AS l ON l.id = c.link_id
GROUP BY l.id, l.code, d.url
ORDER BY total DESC
LIMIT 50""",
    "Revenue by channel": """\
SELECT channel, currency, countIf(amount > 0) AS sales, sum(amount) AS minor_units
FROM conversions
WHERE currency IS NOT NULL
GROUP BY channel, currency
ORDER BY minor_units DESC""",
    "Columns of clicks": "SELECT * FROM clicks LIMIT 10",
    "Columns of links": "SELECT * FROM links LIMIT 10",
}


def _cell(value: object) -> object:
    return msgspec.json.encode(value).decode() if isinstance(value, list | dict) else value


@pages.add("GET /sql")
async def console(call: PageCall) -> web.Response:
    query = EXAMPLES.get(call.request.query.get("example", ""), EXAMPLES["Top links this week"])
    return call.page("sql", form={"query": query}, examples=EXAMPLES, result=None)


@pages.add("POST /sql")
async def run(call: PageCall) -> web.StreamResponse:
    began = time.monotonic()
    try:
        result = await call.services.reports.sql(call.caller, call.form.get("query", ""))
    except Problem as problem:
        problem.field = "query"
        return call.page("sql", problem, examples=EXAMPLES, result=None)
    if "csv" in call.form:
        rows = [[_cell(value) for value in row] for row in result.rows]
        return await send_download(call.request, table("query", "csv", result.columns, rows))
    return call.page(
        "sql",
        examples=EXAMPLES,
        result=result,
        rows=[[_cell(value) for value in row] for row in result.rows[:SHOWN_ROWS]],
        seconds=time.monotonic() - began,
    )
