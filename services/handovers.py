"""Handing links to another owner or workspace. Their clicks and history go with them."""

from collections.abc import Callable
from datetime import UTC, datetime

from msgspec.structs import replace

from accounts import members
from accounts.keys import Keys, works
from links import edits
from links.domains import cannot_move
from schemas.caller import Caller
from schemas.link import Changed, Handover, Link, Selection
from schemas.problems import Invalid
from schemas.workspace import INSTALL
from services.authenticator import Authenticator
from services.links import LinkService
from services.stores import Stores

MOST_LINKS = 100_000  # In one call.


class HandoverService:
    def __init__(
        self, stores: Stores, links: LinkService, keys: Keys, authenticator: Authenticator
    ) -> None:
        self._database, self._domains = stores.database, stores.domains
        self._links, self._keys, self._authenticator = links, keys, authenticator

    async def owners(self, caller: Caller) -> list[str]:
        """Who can own a link in the caller's workspace."""
        caller.require("write")
        homes = [caller.workspace, INSTALL]
        people = [m.email for m in await members.of(self._database, homes) if m.role != "read"]
        keys, now = await self._keys.all(homes), datetime.now(UTC)
        return people + [k.name for k in keys if works(k, now) and k.role not in ("read", "edge")]

    async def hand_over(self, caller: Caller, handover: Handover) -> Changed:
        caller.require("write")
        if bool(handover.code) == bool(handover.created_by or handover.tag):
            raise Invalid("Give a code, or else created_by or a tag.", field="code")
        if not (handover.to_owner or handover.to_workspace):
            raise Invalid("Give to_owner, to_workspace or both.", field="to_owner")
        handed = await self.change(caller, handover.to_owner, handover.to_workspace)
        if handover.code:
            links = [await self._links.get(caller, handover.code, handover.domain, deleted=True)]
        else:
            if handover.created_by != caller.name:
                caller.require("edit")
            which = Selection(
                tag=handover.tag or "", created_by=handover.created_by or "", domain=handover.domain
            )
            links = await self._links.chosen(caller, which, MOST_LINKS)
            links += await self._links.chosen(caller, replace(which, state="deleted"), MOST_LINKS)
        return Changed(await edits.edit_all(self._database, links, handed, caller.name))

    async def change(
        self, caller: Caller, to_owner: str | None, to_workspace: str | None
    ) -> Callable[[Link], Link]:
        caller.require("write")
        there = await self._authenticator.enter(caller, to_workspace or caller.workspace)
        if there != caller:
            caller.require("edit")
            there.require("edit")
        if to_owner and to_owner not in await self.owners(there):
            raise Invalid(
                f"No member or key named {to_owner!r} can own links in {there.workspace}.",
                field="to_owner",
            )
        usable = {"", *(each.name for each in await self._domains.all(there.workspace))}

        def handed(link: Link) -> Link:
            caller.require_owner(link)
            if link.domain not in usable:
                raise cannot_move(link.domain, there.workspace)
            # Elsewhere, a key of the same name is somebody else.
            owner = to_owner or (link.created_by if there == caller else caller.name)
            return replace(link, created_by=owner, workspace=there.workspace)

        return handed
