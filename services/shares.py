"""What a caller can do with shared reports."""

import secrets
from datetime import UTC, datetime

from accounts import shares
from accounts.keys import future_expiry
from links import catalog
from links.passwords import hash_password
from links.validation import clean_text
from schemas.caller import Caller
from schemas.decoding import parse_id
from schemas.problems import Invalid, NotFound
from schemas.share import SHARED_PATH, NewShare, Share, ShareView
from services.links import LinkService
from services.stores import Stores


class ShareService:
    def __init__(self, stores: Stores, links: LinkService) -> None:
        self._database, self._domains, self._links = stores.database, stores.domains, links

    async def create(self, caller: Caller, new: NewShare, origin: str) -> ShareView:
        caller.require("write")
        tag, link = clean_text((new.tag or "").strip(), "tag"), None
        if bool(new.code) == bool(tag):
            raise Invalid("Give either a link's code or a tag.", field="tag")
        if new.code:
            caller.require_owner(link := await self._links.get(caller, new.code, new.domain))
        else:
            caller.require("edit")  # A tag may be on anybody's links.
        share = Share(
            token=secrets.token_hex(16),
            workspace=caller.workspace,
            link_id=link.id if link else None,
            tag=tag or None,
            password_hash=new.password and await hash_password(new.password),
            revenue=new.revenue,
            expires_at=future_expiry(new.expires_at),
            created_at=datetime.now(UTC),
            created_by=caller.name,
        )
        subject = self._domains.short_url(link) if link else tag
        [view] = await self._views([await shares.add(self._database, share, subject)], origin)
        return view

    async def all(self, caller: Caller, origin: str) -> list[ShareView]:
        """An address outlasts a membership, so the write role gets only those that it made."""
        caller.require("write")
        return await self._views(await self._own(caller), origin)

    async def revoke(self, caller: Caller, share_id: str) -> None:
        caller.require("write")
        if not (found := await self._own(caller, id=parse_id(share_id) or 0)):
            raise NotFound("There is no such shared report.")
        [view] = await self._views(found, "")
        await shares.revoke(self._database, found[0], view.short_url or view.tag or "", caller.name)

    async def _own(self, caller: Caller, **which: object) -> list[Share]:
        which |= {} if caller.may("edit") else {"created_by": caller.name}
        return await shares.find(self._database, workspace=caller.workspace, **which)

    async def _views(self, found: list[Share], origin: str) -> list[ShareView]:
        links = await catalog.by_id(self._database, {s.link_id for s in found if s.link_id})
        addresses = {link.id: self._domains.short_url(link) for link in links.values()}
        return [
            ShareView(
                id=share.id,
                url=origin + SHARED_PATH + share.token,
                link_id=share.link_id,
                short_url=addresses.get(share.link_id or 0),
                tag=share.tag,
                protected=share.password_hash is not None,
                revenue=share.revenue,
                expires_at=share.expires_at,
                created_at=share.created_at,
                created_by=share.created_by,
            )
            for share in found
        ]
