"""What a caller can do with short domains."""

import msgspec
from msgspec import UNSET

from links.domains import Targets
from links.screening.screen import Screen, listed_destination
from schemas.caller import Caller
from schemas.domain import APP_FILES, MAX_APP_FILE, TARGETS, DomainPatch, DomainView, NewDomain
from schemas.problems import FieldName, Invalid
from services.stores import Stores


class DomainService:
    def __init__(self, stores: Stores, screen: Screen) -> None:
        self._domains, self._screen = stores.domains, screen

    async def all(self, caller: Caller) -> list[DomainView]:
        caller.require("read")
        return await self._domains.all(caller.workspace)

    async def is_served(self, host: str) -> bool:
        return any(each.name.partition(":")[0] == host for each in await self._domains.all(None))

    async def add(self, caller: Caller, new: NewDomain) -> DomainView:
        caller.require("admin" if new.shared else "manage")
        targets = await self._targets(caller, new.name, new)
        return await self._domains.add(new.name, targets, caller, shared=new.shared)

    async def edit(self, caller: Caller, name: str, patch: DomainPatch) -> DomainView:
        shared = None if patch.shared is UNSET else patch.shared
        caller.require("manage" if shared is None else "admin")
        targets = await self._targets(caller, name, patch)
        return await self._domains.edit(name, targets, caller, shared=shared)

    async def remove(self, caller: Caller, name: str, *, release_purged: bool = False) -> None:
        caller.require("admin" if release_purged else "manage")
        await self._domains.remove(name, caller, release_purged=release_purged)

    async def _targets(self, caller: Caller, name: str, given: NewDomain | DomainPatch) -> Targets:
        """Those that are given, checked as a link's destinations are."""
        typed = {field: url for field in TARGETS if (url := getattr(given, field)) is not UNSET}
        targets = await self._domains.clean_targets(name, typed, caller.workspace)
        listed = await self._screen.listed([url for url in targets.values() if url])
        for field, url in targets.items():
            if url and url in listed:
                raise listed_destination(url, listed[url], field)
        for field in APP_FILES:
            if (file := getattr(given, field)) is not UNSET:
                text = msgspec.json.encode(file)
                if len(text) > MAX_APP_FILE or b"\\u0000" in text:
                    limit = f" is longer than {MAX_APP_FILE:,} bytes, or holds a null character."
                    raise Invalid(FieldName(field), limit, field=field)
                targets[field] = file
        return targets
