"""Wiring the lists of harmful sites."""

import asyncio

from hopcount.runtime.backends import Backends
from links.screening.blocklist import Blocklist
from links.screening.screen import Screen
from schemas.problems import Invalid, Unreadable

SWEEP_SECONDS = 2


async def open_screen(backends: Backends) -> Screen:
    settings = backends.settings
    try:
        blocklists = [await asyncio.to_thread(Blocklist, path) for path in settings.blocklists]
    except Unreadable as problem:
        raise Invalid(f"HOPCOUNT_BLOCKLISTS: {problem.detail}") from None
    if not (key := settings.safe_browsing_key):
        return Screen(blocklists)
    if not (key.isascii() and key.isprintable()):
        raise Invalid("HOPCOUNT_SAFE_BROWSING_KEY must be one line of visible ASCII characters.")
    from links.screening.safe_browsing import ORIGIN, SafeBrowsing

    google = SafeBrowsing(key, settings.safe_browsing_url or ORIGIN)
    backends.push_async_callback(google.close)
    return Screen(blocklists, google)
