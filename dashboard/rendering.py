"""Templates, static files, and the headers that every page carries."""

from functools import cache
from hashlib import sha256
from importlib.resources import files
from secrets import token_hex
from urllib.parse import urlencode

from aiohttp import web
from jinja2 import Environment, PackageLoader, StrictUndefined

from dashboard import changes, wording
from schemas.dimensions import BREAKDOWNS
from schemas.link import leading_to
from services.links import MOST_TAGS

_POLICY = (
    "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; "
    "connect-src 'self'; form-action 'self'; base-uri 'none'; frame-ancestors 'none'"
)
_HEADERS = {
    "Content-Security-Policy": _POLICY,
    "Content-Type": "text/html; charset=utf-8",
    "Cross-Origin-Opener-Policy": "same-origin",
    "Referrer-Policy": "same-origin",
    "X-Robots-Tag": "noindex",
}
_MEDIA_TYPES = {"css": "text/css", "js": "text/javascript", "svg": "image/svg+xml"}


@cache
def _static_files() -> dict[str, bytes]:
    return {file.name: file.read_bytes() for file in (files("dashboard") / "static").iterdir()}


@cache
def _static_url(name: str) -> str:
    return f"/static/{name}?v={sha256(_static_files()[name]).hexdigest()[:10]}"


async def static_file(request: web.Request) -> web.Response:
    name = request.match_info["name"]
    if name not in _static_files():
        raise web.HTTPNotFound
    return web.Response(
        body=_static_files()[name],
        content_type=_MEDIA_TYPES[name.rpartition(".")[2]],
        charset="utf-8",
        headers={"Cache-Control": "public, max-age=31536000, immutable"},
    )


def url(path: str, /, **query: object) -> str:
    """A parameter of None is left out. An empty one is kept: as a filter, it means unknown."""
    given = {name: value for name, value in query.items() if value is not None}
    return f"{path}?{urlencode(given, errors='replace')}" if given else path


_templates = Environment(
    loader=PackageLoader("dashboard"),
    autoescape=True,
    auto_reload=False,
    trim_blocks=True,
    lstrip_blocks=True,
    undefined=StrictUndefined,
)
_templates.globals.update(
    static=_static_url,
    nonce=token_hex,
    zip=zip,
    leading_to=leading_to,
    most_tags=MOST_TAGS,
    url=url,
    change=wording.change,
    dimension=BREAKDOWNS,
    roles=wording.ROLES,
)
_templates.filters.update(
    (each.__name__, each)
    for each in (
        *(wording.number, wording.counted, wording.compact, wording.percent, wording.explain),
        *(wording.day, wording.instant, wording.bare, wording.site, wording.hue, wording.flag),
        *(
            wording.rate,
            wording.amounts,
            wording.short,
            wording.duration,
            changes.deed,
            changes.field_name,
            changes.field_value,
        ),
    )
)


def html(template: str, status: int = 200, /, **values: object) -> web.Response:
    # A page may quote a request, whose bytes need not be UTF-8.
    body = _templates.get_template(f"{template}.html").render(values).encode(errors="replace")
    return web.Response(status=status, body=body, headers=_HEADERS)


def see(location: str) -> web.Response:
    return web.Response(status=303, headers={"Location": location})
