"""Checking destinations against lists of harmful sites."""

import asyncio
from collections.abc import Collection, Sequence
from typing import TYPE_CHECKING

from links.screening.blocklist import Blocklist
from links.screening.canonical import Canonical, canonical
from schemas.problems import Invalid

if TYPE_CHECKING:
    from links.screening.safe_browsing import SafeBrowsing


def listed_destination(url: str, reason: str, field: str) -> Invalid:
    detail = f"The destination {url[:200]} is refused: {reason}"
    return Invalid(detail, field=field, code="listed_destination")


class Screen:
    def __init__(
        self, blocklists: Sequence[Blocklist] = (), google: "SafeBrowsing | None" = None
    ) -> None:
        self.blocklists, self.google = blocklists, google

    async def listed(self, urls: Collection[str]) -> dict[str, str]:
        """The reason for each of these URLs that is on a list. It never fails, or waits long."""
        listed, others = await self.on_blocklists(urls)
        if self.google:
            listed |= (await self.google.check(others, urgent=True)).listed
        return listed

    async def on_blocklists(
        self, urls: Collection[str]
    ) -> tuple[dict[str, str], dict[str, Canonical]]:
        """The reason for each URL that a file lists, and the others, for Google to judge."""
        if not self.blocklists and not self.google:
            return {}, {}
        return await asyncio.to_thread(self._sort, urls)

    def _sort(self, urls: Collection[str]) -> tuple[dict[str, str], dict[str, Canonical]]:
        listed, others = {}, {}
        for text in urls:
            if not (url := canonical(text)):
                continue
            if source := next((each for each in self.blocklists if each.lists(url)), None):
                listed[text] = f"On the blocklist {source.path.name}"
            else:
                others[text] = url
        return listed, others
