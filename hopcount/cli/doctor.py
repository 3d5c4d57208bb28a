"""`hopcount doctor`: what to change before an install faces the internet."""

import resource
import shutil
from collections.abc import Iterator
from contextlib import closing
from http.client import HTTPConnection, HTTPException, HTTPSConnection
from ipaddress import ip_address
from typing import NamedTuple
from urllib.parse import SplitResult, urlsplit

import msgspec
import typer

from hopcount import settings
from hopcount.cli.terminal import AsJson, print_json, printable
from hopcount.client import Client
from schemas.domain import ECHO_PATH, Echo
from schemas.problems import Problem

commands = typer.Typer()

_LEAST_FREE = 2 * 1024**3
_LEAST_FILES = 16_384
_LOCAL = ("localhost", "127.0.0.1", "::1")


class Finding(NamedTuple):
    subject: str
    ok: bool
    text: str


def _seen_through(url: SplitResult) -> tuple[str, str, str]:
    """Our own address, and the host and the address that the short-link port sees."""
    kind = HTTPSConnection if url.scheme == "https" else HTTPConnection
    with closing(kind(url.netloc, timeout=20)) as connection:
        connection.request("GET", f"/{ECHO_PATH}")
        own = connection.sock.getsockname()[0]
        seen = msgspec.json.decode(connection.getresponse().read(10_000), type=Echo)
    return own, seen.host, seen.address


def _public(base_url: str) -> Iterator[Finding]:
    url = urlsplit(base_url)
    if url.hostname in _LOCAL:
        advice = "which only this machine can open. Set HOPCOUNT_BASE_URL to your own name."
        yield Finding("base URL", False, f"Short links begin with {base_url}, {advice}")
        return
    try:
        own, host, address = _seen_through(url)
    except (OSError, HTTPException, ValueError) as error:
        text = f"{base_url} does not answer as the short-link port ({error}). Check its DNS "
        yield Finding("base URL", False, f"{text}record, its certificate and the proxy.")
        return
    advice = "" if url.scheme == "https" else " It has no TLS: put Caddy in front, and use https."
    yield Finding("base URL", not advice, f"{base_url} leads to a short-link port.{advice}")
    # Behind NAT, this machine does not know the address by which others see it.
    is_translated = address and ip_address(address).is_global and not ip_address(own).is_global
    if urlsplit(f"//{host}").hostname != url.hostname:
        text = "The proxy changes the Host header, so all domains look alike. Let it pass that on."
        yield Finding("proxy", False, text)
    elif address != own and not is_translated:
        text = f"A visit from {own} counts as from {address or 'nowhere'}. Let the proxy set "
        text += "X-Forwarded-For, and add its address to HOPCOUNT_TRUSTED_PROXIES."
        yield Finding("proxy", False, text)
    else:
        yield Finding("proxy", True, f"The host arrives. A visit from here is from {address}.")


def _running() -> Iterator[Finding]:
    try:
        client = Client.from_settings()
        warnings = client.call("GET", "/status", seconds=15)["warnings"]
    except Problem as problem:
        yield Finding("stores", False, problem.detail)
        return
    yield from (Finding("stores", False, each["text"]) for each in warnings)
    if not warnings:
        yield Finding("stores", True, "The server reaches its stores, and is not behind.")


def _machine(given: settings.Settings) -> Iterator[Finding]:
    folder = next(path for path in (given.data_dir, *given.data_dir.parents) if path.exists())
    free = shutil.disk_usage(folder).free
    advice = "" if free >= _LEAST_FREE else " Make room, or move HOPCOUNT_DATA_DIR."
    yield Finding("disk", not advice, f"{free / 1024**3:.1f} GiB are free in {folder}.{advice}")
    most = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    if 0 <= most < _LEAST_FILES:
        advice = f"Raise the hard limit to {_LEAST_FILES:,}, with LimitNOFILE or `ulimit -n`."
        yield Finding("open files", False, f"A process may have {most:,}. {advice}")
    else:
        yield Finding("open files", True, f"A process may have at least {_LEAST_FILES:,}.")


@commands.command()
def doctor(as_json: AsJson = False) -> None:
    """Check the base URL, the proxy, the stores, the disk and the open-file limit."""
    given = settings.load()
    findings = [*_public(given.short_base), *_running(), *_machine(given)]
    if as_json:
        print_json([finding._asdict() for finding in findings])
    else:
        for subject, ok, text in findings:
            print(printable(f"{'ok    ' if ok else 'CHANGE'}  {subject:<10}  {text}"))
    raise typer.Exit(not all(finding.ok for finding in findings))
