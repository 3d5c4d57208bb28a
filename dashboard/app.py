"""Adds the dashboard to the API's application."""

from aiohttp import web
from aiohttp.typedefs import Handler

from dashboard import (
    account_page,
    admin_pages,
    history_pages,
    home,
    image_pages,
    link_pages,
    reference,
    report_pages,
    selection_page,
    share_pages,
    sign_in,
    sql_page,
    tag_pages,
    team_pages,
    transfer_pages,
    webhook_pages,
    welcome,
)
from dashboard.pages import error_page
from dashboard.rendering import static_file
from schemas.problems import NotFound

PAGES = [
    page
    for module in (
        *(sign_in, welcome, account_page, home, link_pages, history_pages, report_pages),
        *(share_pages, sql_page, transfer_pages, team_pages, webhook_pages, admin_pages),
        *(selection_page, tag_pages, image_pages, reference),
    )
    for page in module.pages
]


@web.middleware
async def _lost_browsers(request: web.Request, handler: Handler) -> web.StreamResponse:
    try:
        return await handler(request)
    except (web.HTTPNotFound, web.HTTPMethodNotAllowed):
        if request.path.startswith("/api/") or "text/html" not in request.headers.get("Accept", ""):
            raise
        return error_page(NotFound("There is no such page. Short links have their own address."))


def mount(app: web.Application) -> None:
    app.middlewares.append(_lost_browsers)
    app.router.add_get("/static/{name}", static_file)
    app.add_routes(PAGES)
