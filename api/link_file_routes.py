"""Links in and out, as files."""

from functools import partial

from aiohttp import web
from msgspec import Struct
from msgspec.structs import replace

from api.bodies import send_download
from api.endpoints import Call, Routes
from api.uploads import NDJSON, PROGRESS, answer_import, answer_upload
from schemas.import_job import ImportJob
from schemas.link import Selection
from services.downloads import MEDIA_TYPES, Format
from services.transfer.link_import import ImportOptions, ImportSummary
from services.transfer.pulling import Source

routes = Routes()

_FILES = dict.fromkeys(MEDIA_TYPES.values(), bytes)


class ExportOptions(Selection, frozen=True):
    format: Format = "csv"


class ImportJobs(Struct, frozen=True):
    items: list[ImportJob]


@routes.add(
    "POST /import",
    "write",
    parameters=(PROGRESS,),
    consumes=_FILES,
    produces={"application/json": ImportSummary, NDJSON: bytes},
)
async def import_link_file(call: Call, query: ImportOptions) -> web.StreamResponse:
    """Import links from CSV, a workbook, JSON or a SQL dump.

    The file is the body, up to 2 GiB. Links that are here already are skipped.
    """
    options = _with_all_moves(call, query)
    return await answer_upload(
        call, partial(call.services.transfer.import_links, call.caller, options)
    )


@routes.add(
    "POST /import/service",
    "write",
    parameters=(PROGRESS,),
    produces={"application/json": ImportSummary, NDJSON: bytes},
)
async def import_service(call: Call, query: ImportOptions, body: Source) -> web.StreamResponse:
    """Import links and clicks straight from another shortener's API.

    After a failure, the same call resumes.
    """
    work = partial(call.services.transfer.pull, call.caller, _with_all_moves(call, query), body)
    return await answer_import(call.request, work)


@routes.add("GET /imports", "write")
async def list_imports(call: Call) -> ImportJobs:
    """The last imports, with their progress or their result."""
    return ImportJobs(await call.services.transfer.jobs(call.caller))


@routes.add("GET /export", "read", produces=_FILES)
async def export_links(call: Call, query: ExportOptions) -> web.StreamResponse:
    """Download every link, or those that the list's filters choose.

    Only an admin's export holds password hashes.
    """
    export = call.services.transfer.export_links
    file = await export(call.caller, query.format, query, names_state="state" in call.request.query)
    return await send_download(call.request, file)


def _with_all_moves(call: Call, query: ImportOptions) -> ImportOptions:
    return replace(query, map_domain=",".join(call.request.query.getall("map_domain", ())))
