"""What a caller can read of the audit log."""

from operator import attrgetter

from msgspec.structs import replace

from accounts import audit
from database.tables import audit as log
from links import history
from links.catalog import parse_cursor
from links.validation import clean_text
from schemas.audit import AuditListing, AuditPage, AuditPaging, Entry
from schemas.caller import Caller
from schemas.link import Link
from services.stores import Stores
from services.team import homes


class AuditService:
    def __init__(self, stores: Stores) -> None:
        self._database, self._domains = stores.database, stores.domains

    async def of_link(self, caller: Caller, link: Link, paging: AuditPaging) -> AuditPage:
        caller.require_link(link, "read")
        before = parse_cursor(paging.cursor) if paging.cursor else None
        entries = await history.of_link(self._database, link, before, paging.limit + 1)
        return self._page(entries, paging.limit)

    async def page(self, caller: Caller, listing: AuditListing) -> AuditPage:
        caller.require("manage")
        before, most = parse_cursor(listing.cursor) if listing.cursor else None, listing.limit + 1
        actor = clean_text(listing.actor, "actor")
        wanted = [log.c.actor == actor] if actor else []
        wanted += [log.c.action.startswith(f"{listing.kind}.")] if listing.kind else []
        entries: list[Entry] = []
        whole_from = 0
        if listing.kind in ("", "link"):
            entries, whole_from = await history.unwritten_creations(
                self._database, caller.workspace, actor, before, most
            )
        for home in homes(caller):
            conditions = [log.c.workspace == home, *wanted]
            entries += await audit.newest(self._database, conditions, before, most)
        return self._page(entries, listing.limit, whole_from)

    def _page(self, entries: list[Entry], limit: int, whole_from: int = 0) -> AuditPage:
        """Entries of one write share an id, so they stay on one page."""
        entries.sort(key=attrgetter("id"), reverse=True)
        last = max(entries[limit - 1].id if len(entries) > limit else 0, whole_from)
        items = [self._shown(entry) for entry in entries if entry.id >= last]
        return AuditPage(items, str(last) if last else None)

    def _shown(self, entry: Entry) -> Entry:
        if not entry.action.startswith("link."):
            return entry
        return replace(entry, subject=self._domains.address(*entry.subject.split("/", 1)))
