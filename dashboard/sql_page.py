"""The SQL console."""

import time

from aiohttp import web

from api.bodies import send_download
from dashboard.pages import PageCall, Pages
from dashboard.rendering import see, url
from schemas.decoding import from_text
from schemas.problems import Problem
from schemas.saved import NewQuery
from services.reports.flat import cell, result_file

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
    "Columns of clicks": "DESCRIBE clicks",
    "Columns of links": "DESCRIBE links",
}


async def _page(call: PageCall, problem: Problem | None = None, **values: object) -> web.Response:
    saved = await call.services.queries.all(call.caller)
    return call.page("sql", problem, examples=EXAMPLES, saved=saved, **{"result": None, **values})


@pages.add("GET /sql")
async def console(call: PageCall) -> web.Response:
    return await _page(call, form={"query": EXAMPLES["Top links this week"]})


@pages.add("POST /sql")
async def run(call: PageCall) -> web.StreamResponse:
    services, form, began = call.services, call.form, time.monotonic()
    try:
        if "save" in form:
            new = from_text({name: form.get(name, "") for name in ("name", "query")}, NewQuery)
            await services.queries.save(call.caller, new)
            return see(url("/sql", done="saved"))
        if "delete" in form:
            await services.queries.delete(call.caller, form.get("name", "").strip())
            return see(url("/sql", done="unsaved"))
        result = await services.reports.sql(call.caller, form.get("query", ""))
    except Problem as problem:
        problem.field = "query"
        return await _page(call, problem)
    if "csv" in form:
        return await send_download(call.request, result_file(result, "csv"))
    rows = [list(map(cell, row)) for row in result.rows[:SHOWN_ROWS]]
    return await _page(call, result=result, rows=rows, seconds=time.monotonic() - began)
