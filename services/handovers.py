"""Handing links to another owner or workspace. Their clicks and history go with them."""

from msgspec.structs import replace

from accounts import members
from accounts.keys import Keys
from links import catalog, edits
from links.domains import cannot_move
from schemas.caller import Caller
from schemas.link import HandedOver, Handover, Link, Listing
from schemas.problems import Invalid
from schemas.workspace import INSTALL
from services.authenticator import Authenticator
from services.links import LinkService
from services.stores import Stores

_PAGE = 1000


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
        keys = await self._keys.all(homes)
        return people + [
            k.name for k in keys if not k.revoked_at and k.role not in ("read", "edge")
        ]

    async def hand_over(self, caller: Caller, handover: Handover) -> HandedOver:
        caller.require("write")
        if bool(handover.code) == bool(handover.created_by or handover.tag):
            raise Invalid("Give a code, or else created_by or a tag.", field="code")
        if not (handover.to_owner or handover.to_workspace):
            raise Invalid("Give to_owner, to_workspace or both.", field="to_owner")
        there = await self._authenticator.enter(caller, handover.to_workspace or caller.workspace)
        if there != caller:
            caller.require("edit")
            there.require("edit")
        owners = await self.owners(there)
        if handover.to_owner and handover.to_owner not in owners:
            raise Invalid(
                f"No member or key named {handover.to_owner!r} can own links in {there.workspace}.",
                field="to_owner",
            )

        def handed(link: Link) -> Link:
            caller.require_owner(link)
            # Elsewhere, a key of the same name is somebody else.
            owner = handover.to_owner or (link.created_by if there == caller else caller.name)
            return replace(link, created_by=owner, workspace=there.workspace)

        if handover.code:
            link = await self._links.get(caller, handover.code, handover.domain, deleted=True)
            await edits.edit(self._database, link.id, handed, caller.name)
            return HandedOver(1)
        if handover.created_by != caller.name:
            caller.require("edit")
        ids = await self._chosen(caller, handover, there.workspace)
        for start in range(0, len(ids), _PAGE):
            await edits.edit_many(self._database, ids[start : start + _PAGE], handed, caller.name)
        return HandedOver(len(ids))

    async def _chosen(self, caller: Caller, handover: Handover, target: str) -> list[int]:
        """Deleted links too. A domain that the target lacks is refused before any link moves."""
        domain = handover.domain and await self._domains.resolve(handover.domain, caller.workspace)
        usable = {"", *(each.name for each in await self._domains.all(target))}
        ids: list[int] = []
        for state in ("kept", "deleted"):
            cursor: str | None = ""
            while cursor is not None:
                listing = Listing(
                    tag=handover.tag or "",
                    created_by=handover.created_by or "",
                    domain=domain,
                    state=state,
                    limit=_PAGE,
                    cursor=cursor,
                )
                links, cursor = await catalog.page(self._database, caller.workspace, listing)
                for name in {link.domain for link in links}:
                    if name not in usable:
                        raise cannot_move(name, target)
                ids += (link.id for link in links)
        return ids
