"""Links in and out, as files.

The browser keeps the file and sends it once for the preview and once for the import,
so nothing waits on the server in between.
"""

from pathlib import Path

import msgspec
from aiohttp import web

from api.bodies import send_download
from api.endpoints import Call
from api.link_file_routes import ExportOptions
from api.uploads import answer_upload
from dashboard import wording
from dashboard.pages import PageCall, Pages
from schemas.decoding import from_text
from schemas.problems import Problem
from services.transfer.imports import Progress
from services.transfer.link_import import ImportOptions, ImportSummary

pages = Pages()


@pages.add("GET /export")
async def export(call: PageCall) -> web.StreamResponse:
    which = from_text(Call(call.request, call.caller, call.services).query, ExportOptions)
    file = await call.services.transfer.export_links(call.caller, which.format, which)
    return await send_download(call.request, file)


@pages.add("GET /import", "write")
async def import_form(call: PageCall) -> web.Response:
    jobs, wanted = await call.services.transfer.jobs(call.caller), call.request.query.get("job")
    found = (job.summary for job in jobs if str(job.id) == wanted and job.kind == "links")
    summary = msgspec.convert(next(found, None), ImportSummary | None)
    return call.page("import", form={"tz": "UTC"}, jobs=jobs, summary=summary)


@pages.add("POST /import", "write", max_form=None)
async def import_file(call: PageCall) -> web.StreamResponse:
    """Answers as the API does, with progress lines, but the summary is a part of the page."""
    call.check_token(call.request.headers.get("Hopcount-Token", ""))

    async def work(path: Path, progress: Progress | None) -> str | None:
        try:
            options = from_text(call.request.query, ImportOptions)
            summary = await call.services.transfer.import_links(
                call.caller, options, path, progress, wording.explain
            )
        except Problem as problem:
            if problem.field not in ("tz", "date_order", "map_domain"):
                problem.field = "map_domain" if problem.field == "domain" else "file"
            hosts = problem.details.get("hosts", [])
            return call.page("import_result", problem, summary=None, hosts=hosts).text
        return call.page("import_result", summary=summary, hosts=[]).text

    return await answer_upload(Call(call.request, call.caller, call.services), work)
