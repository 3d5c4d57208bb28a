"""Every kind of response that a visitor can get."""

import logging
from functools import cache
from importlib.resources import files
from urllib.parse import quote

from jinja2 import Environment, PackageLoader
from msgspec import Struct
from msgspec.structs import replace

from links.routing.cache_tags import EVERY_LINK
from schemas.problems import Problem, Unavailable

log = logging.getLogger(__name__)

_templates = Environment(
    loader=PackageLoader("redirect"), autoescape=True, trim_blocks=True, lstrip_blocks=True
)
_NO_STORE = "Cache-Control: no-store\r\n"
_PAGE_HEADERS = (
    f"{_NO_STORE}Content-Type: text/html; charset=utf-8\r\n"
    "Content-Security-Policy: "
    "default-src 'none'; style-src 'unsafe-inline'; base-uri 'none'; frame-ancestors 'none'\r\n"
    "X-Content-Type-Options: nosniff\r\nX-Robots-Tag: noindex\r\n"
)


class Answer(Struct, frozen=True, gc=False):
    status: int
    headers: str  # Whole lines, ready to send.
    body: bytes = b""


def redirect(url: str, status: int = 302) -> Answer:
    # A destination is visible ASCII, so it cannot end the header.
    return Answer(status, f"Location: {url}\r\n{_NO_STORE}")


def again(path: str, query: str) -> Answer:
    """Has the browser ask for an address of ours with GET."""
    target = f"/{path.lstrip('/')}?{query}".removesuffix("?")
    return redirect(quote(target, safe="/?&=%+@:,;", errors="replace"), 303)


def cacheable_redirect(url: str, status: int, max_age: int, tag: str) -> Answer:
    """Fastly and Varnish read `Surrogate-Key`, and Cloudflare `Cache-Tag`."""
    return Answer(
        status,
        f"Location: {url}\r\nCache-Control: public, max-age={max_age}\r\n"
        f"Surrogate-Key: {EVERY_LINK} {tag}\r\nCache-Tag: {EVERY_LINK},{tag}\r\n",
    )


def _render(name: str, **values: object) -> bytes:
    return _templates.get_template(f"{name}.html").render(values).encode(errors="replace")


def page(name: str, status: int = 200, **values: object) -> Answer:
    return Answer(status, _PAGE_HEADERS, _render(name, **values))


@cache
def notice(status: int, title: str, text: str) -> Answer:
    """A page of fixed words, rendered once."""
    return page("notice", status, title=title, text=text)


def retry_after(answer: Answer, seconds: int) -> Answer:
    return replace(answer, headers=f"{answer.headers}Retry-After: {seconds}\r\n")


def not_found() -> Answer:
    return notice(404, "Link not found", "Check the address for typing mistakes. Case matters.")


def not_yet() -> Answer:
    return notice(404, "This link is not active yet", "Please come back later.")


@cache
def gone() -> Answer:
    return page("gone", 410, destination=None)


def expired(destination: str) -> Answer:
    return page("gone", 410, destination=destination)


@cache
def removed() -> Answer:
    """It may have been blocked, so it sends nobody back to whoever gave it out."""
    return notice(410, "This link is no longer available", "It has been removed.")


def file(media_type: str, body: bytes, max_age: int) -> Answer:
    headers = f"Content-Type: {media_type}\r\nCache-Control: max-age={max_age}\r\n"
    return Answer(200, f"{headers}X-Content-Type-Options: nosniff\r\n", body)


def browsers_only() -> Answer:
    return notice(200, "Short link", "Open this link in a browser to continue.")


def api_elsewhere() -> Answer:
    return notice(
        404,
        "The API has its own port",
        "This port serves short links only. The API is at HOPCOUNT_API_LISTEN, by default 8081.",
    )


def unavailable() -> Answer:
    return retry_after(notice(503, "Back in a moment", "Please try this link again shortly."), 5)


def failure(error: BaseException) -> Answer:
    if isinstance(error, Unavailable):
        return unavailable()
    if isinstance(error, Problem):
        return page("notice", error.status, title="That did not work", text=error.detail)
    log.error("A visit failed", exc_info=error)
    return notice(500, "Something went wrong", "Please try this link again later.")


def no_prefetch() -> Answer:
    """The browser drops a failed prefetch and makes the real visit, which is then counted."""
    return Answer(503, _NO_STORE)


def wrong_method() -> Answer:
    return Answer(405, f"Allow: GET, HEAD\r\n{_NO_STORE}")


def robots() -> Answer:
    # Chat apps obey this file when they draw a link's preview.
    return Answer(200, "Content-Type: text/plain; charset=utf-8\r\n", b"User-agent: *\nAllow: /\n")


@cache
def script() -> Answer:
    """It runs on the customer's own site, and keeps a hop_id there."""
    headers = "Content-Type: text/javascript; charset=utf-8\r\nCache-Control: max-age=86400\r\n"
    headers += "Access-Control-Allow-Origin: *\r\nCross-Origin-Resource-Policy: cross-origin\r\n"
    return Answer(200, headers, (files("redirect") / "hopcount.js").read_bytes())
