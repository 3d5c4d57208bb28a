"""A vendor's file over HTTP, within limits of size and time. Every failure becomes a Problem."""

import time
from collections.abc import Callable
from typing import IO
from urllib.parse import unquote, urljoin
from urllib.request import getproxies, proxy_bypass

import urllib3
from urllib3.exceptions import HTTPError, NewConnectionError, ProxyError
from urllib3.util import parse_url

from schemas.problems import NotFound, Problem, SlowDown, TooLarge, Unauthorized, Unavailable

MAX_BYTES = 1 << 30  # Packed or unpacked. A city file is about an eighth of this.
MAX_REDIRECTS = 10
SILENCE_SECONDS = 30.0
TOTAL_SECONDS = 3600.0
CHUNK_BYTES = 1 << 18

Progress = Callable[[int, int | None], None]

# No error is chained or quoted: urllib3's hold the URL, and a redirect's URL is a signed secret.


def download(url: str, login: str | None, file: IO[bytes], progress: Progress) -> None:
    """Write the body of `url` to `file`. `login` is `account:key`, and follows no redirect."""
    deadline = time.monotonic() + TOTAL_SECONDS
    with _get(url, login) as response:
        total, received = response.length_remaining, 0
        try:
            # read1 returns whatever has arrived, so a trickle cannot outlast the deadline.
            while chunk := response.read1(CHUNK_BYTES, decode_content=False):
                received += len(chunk)
                check_size(max(received, total or 0))
                if time.monotonic() > deadline:
                    raise Unavailable(f"The download took more than {TOTAL_SECONDS:.0f} seconds.")
                file.write(chunk)
                progress(received, total)
        except HTTPError as error:
            raise Unavailable(
                f"The download broke off after {received:,} bytes: {_cause(error)}."
            ) from None


def check_size(size: int) -> None:
    if size > MAX_BYTES:
        raise TooLarge(f"The download is over {MAX_BYTES:,} bytes, too large for a city database.")


def _get(url: str, login: str | None) -> urllib3.BaseHTTPResponse:
    # urllib3 can follow redirects, but it would keep the first hop's proxy, go from https to
    # http, and read each redirect's body without limit.
    host = url.split("/")[2]
    for _ in range(MAX_REDIRECTS + 1):
        try:
            response = _request(url, login)
            if response.status == 200:
                return response
            response.close()
            if not (location := response.get_redirect_location()):
                raise _refusal(host, response.status, sent_key=bool(login))
            following = urljoin(url, location)
            if parse_url(following).scheme not in ("https", parse_url(url).scheme):
                raise Unavailable(f"{host} redirected to a connection that is not encrypted.")
        except (HTTPError, ValueError) as error:
            raise Unavailable(f"Cannot reach {host}: {_cause(error)}.") from None
        # MaxMind redirects to a storage host, which must not see the key.
        url, login = following, None
    raise Unavailable(f"{host} redirected more than {MAX_REDIRECTS} times.")


def _request(url: str, login: str | None) -> urllib3.BaseHTTPResponse:
    with _pool(url) as pool:
        return pool.request(
            "GET",
            url,
            headers=urllib3.make_headers(user_agent="Hopcount", basic_auth=login),
            timeout=SILENCE_SECONDS,
            retries=False,
            redirect=False,
            preload_content=False,
        )


def _pool(url: str) -> urllib3.PoolManager:
    """urllib3 does not read `http_proxy`, `https_proxy` and `no_proxy` by itself."""
    target = parse_url(url)
    address = getproxies().get(target.scheme or "")
    if not address or proxy_bypass(target.netloc or ""):
        return urllib3.PoolManager()
    proxy = parse_url(address if "://" in address else f"http://{address}")
    headers = urllib3.make_headers(proxy_basic_auth=unquote(proxy.auth or ""))
    return urllib3.ProxyManager(proxy.url, proxy_headers=headers)


def _cause(error: BaseException) -> str:
    if isinstance(error, ProxyError):
        return f"the proxy failed ({_cause(error.original_error)})"
    # urllib3 counts a refused connection among its timeouts.
    if isinstance(error, NewConnectionError):
        return getattr(error.__cause__, "strerror", None) or "no connection"
    if isinstance(error, urllib3.exceptions.TimeoutError):
        return f"no answer for {SILENCE_SECONDS:g} seconds"
    inner = next((each for each in error.args if isinstance(each, Exception)), error)
    return getattr(inner, "strerror", None) or type(inner).__name__


def _refusal(host: str, status: int, *, sent_key: bool) -> Problem:
    if sent_key and status in (401, 403):
        return Unauthorized(f"{host} refused the MaxMind account id or licence key ({status}).")
    if status == 404:
        return NotFound(f"{host} does not have the file (404).")
    if status == 429:
        return SlowDown(f"{host} limits downloads, and the limit is reached. Try later.", 3600)
    return Unavailable(f"{host} answered with status {status}.")
