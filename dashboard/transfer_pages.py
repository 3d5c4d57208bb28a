"""Links in and out, as files.

The browser keeps the file and sends it once for the preview and once for the import,
so nothing waits on the server in between.
"""

from collections.abc import Awaitable, Callable
from functools import partial
from pathlib import Path

import msgspec
from aiohttp import web

from api.bodies import read_body
from api.endpoints import Call
from api.link_file_routes import ExportOptions, export_links
from api.uploads import answer_import, answer_upload
from dashboard import wording
from dashboard.pages import PageCall, Pages
from schemas.decoding import decode_json, from_text
from schemas.problems import Problem
from services.transfer.imports import Progress
from services.transfer.link_import import ImportOptions, ImportSummary
from services.transfer.pulling import Source

pages = Pages()


@pages.add("GET /export")
async def export(call: PageCall) -> web.StreamResponse:
    asked = Call(call.request, call.caller, call.services)
    return await export_links(asked, from_text(asked.query, ExportOptions))


@pages.add("GET /import", "write")
async def import_form(call: PageCall) -> web.Response:
    jobs, wanted = await call.services.transfer.jobs(call.caller), call.request.query.get("job")
    found = (job.summary for job in jobs if str(job.id) == wanted and job.kind == "links")
    summary = msgspec.convert(next(found, None), ImportSummary | None)
    return call.page("import", form={"tz": "UTC"}, jobs=jobs, summary=summary)


@pages.add("POST /import", "write", max_form=None)
async def import_file(call: PageCall) -> web.StreamResponse:
    """Answers as the API does, with progress lines, but the summary is a part of the page."""
    work = partial(call.services.transfer.import_links, call.caller)

    async def shown(path: Path, progress: Progress | None) -> str | None:
        return await _result(
            call, "file", lambda asked: work(asked, path, progress, wording.explain)
        )

    call.check_token(call.request.headers.get("Hopcount-Token", ""))
    return await answer_upload(Call(call.request, call.caller, call.services), shown)


@pages.add("POST /import/service", "write", max_form=None)
async def import_service(call: PageCall) -> web.StreamResponse:
    call.check_token(call.request.headers.get("Hopcount-Token", ""))
    body = await read_body(call.request)

    async def shown(progress: Progress | None) -> str | None:
        async def work(asked: ImportOptions) -> ImportSummary:
            pull = partial(call.services.transfer.pull, call.caller)
            return await pull(asked, decode_json(body, Source), progress, wording.explain)

        return await _result(call, "url", work)

    return await answer_import(call.request, shown)


async def _result(
    call: PageCall, origin: str, work: Callable[[ImportOptions], Awaitable[ImportSummary]]
) -> str | None:
    """A problem that belongs to no other field is shown at `origin`."""
    try:
        summary = await work(from_text(call.request.query, ImportOptions))
    except Problem as problem:
        if problem.field not in ("tz", "date_order", "map_domain", "columns", "key"):
            problem.field = "map_domain" if problem.field == "domain" else origin
        hosts = problem.details.get("hosts", [])
        asked = problem.details if problem.code == "unread_column" else None
        return call.page("import_result", problem, summary=None, hosts=hosts, asked=asked).text
    return call.page("import_result", summary=summary, hosts=[], asked=None).text
