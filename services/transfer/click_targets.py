"""The link on which an imported row counts, or why it does not."""

from collections.abc import Collection, Mapping
from typing import NamedTuple
from urllib.parse import unquote

from msgspec import Struct
from msgspec.structs import replace

from clickhouse.clock import floor_millis
from links import aliases
from schemas.caller import Caller
from schemas.link import Link
from schemas.route import route_of
from services.stores import Stores
from services.transfer.cells import quoted
from services.transfer.click_rows import Target
from services.transfer.imports import links_at
from visitors.hit_fields import campaign_of

_REMEMBERED = 50_000


class Admission(Struct, frozen=True, gc=False):
    link_id: int
    destination: str  # Empty unless it names a campaign.
    erased_through: int


# Or else the objection, or None for a line of a log that was no redirect of a link.
Verdict = Admission | str | None


class Arrival(NamedTuple):
    """What became of the links that came with the clicks. Another may have a refused one's code."""

    moves: Mapping[str, str] = {}
    refused: Collection[tuple[str, str]] = ()  # A host, or "" for any, and a plain code.


def plain_code(code: str) -> str:
    """The same for each way in which a file may spell it."""
    return aliases.normalize(unquote(code.strip().strip("/")))


def _takes(link: Link, method: str) -> bool:
    # As it was while it worked, if it has been deleted or blocked since.
    return method == "GET" or route_of(replace(link, deleted_at=None, blocked=None)).takes(method)


class Targets:
    """For one file. A verdict may be old: the history itself keeps out what was erased since."""

    def __init__(
        self, stores: Stores, caller: Caller, domain: str, arrival: Arrival, *, is_log: bool
    ) -> None:
        self._arrival = arrival
        self._stores, self._caller, self._domain, self._is_log = stores, caller, domain, is_log
        self._known: dict[Target, Verdict] = {}

    async def judge(self, targets: Collection[Target]) -> Mapping[Target, Verdict]:
        if len(self._known) > _REMEMBERED:
            self._known = {}
        placed = await self._place({each for each in targets if each not in self._known})
        readings = {target: aliases.readings(target.code) for target in placed}
        wanted = ((placed[target], code) for target in placed for code, _ in readings[target])
        links = await links_at(self._stores.database, wanted)
        for target, domain in placed.items():
            held = ((links.get((domain, reading.code)), reading) for reading in readings[target])
            link = next((x for x, reading in held if x and reading.fits(is_alias=x.custom)), None)
            ours = link if link and self._caller.sees(link) else None
            self._known[target] = self._verdict(target, ours)
        return self._known

    async def _place(self, targets: Collection[Target]) -> dict[Target, str]:
        """The domain that each one's link is stored under."""
        # Other workspaces' too, or a line of a log for one of those would count on our link.
        every = await self._stores.domains.all(None)
        names = {each.name.partition(":")[0]: each for each in every}
        placed, (moves, refused) = {}, self._arrival
        for target in targets:
            typed = target.domain or target.host
            code = plain_code(target.code) if refused else ""
            if (typed.lower(), code) in refused or ("", code) in refused:
                self._known[target] = "Its link was rejected."
            elif target.host in moves:
                placed[target] = moves[target.host]
            elif known := names.get(typed.partition(":")[0].rstrip(".").lower()):
                placed[target] = "" if known.default else known.name
            elif target.domain:
                self._known[target] = f"The domain {quoted(typed)} is not configured."
            else:
                placed[target] = self._domain
        return placed

    def _verdict(self, target: Target, link: Link | None) -> Verdict:
        if self._is_log and not (link and _takes(link, target.method)):
            return None
        if not link:
            return f"No link has the code {quoted(target.code)}."
        if link.purged:
            return f"The link {quoted(target.code)} has been purged."
        if not self._caller.owns(link.created_by):
            return "With the write role, one can add clicks only to one's own links."
        if not _takes(link, target.method):
            return f"This link does not redirect the method {quoted(target.method)}."
        erased_through = floor_millis(link.erased_at) if link.erased_at else -1
        destination = link.long_url if campaign_of("", link.long_url) else ""
        return Admission(link.id, destination, erased_through)
