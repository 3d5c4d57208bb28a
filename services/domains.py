"""What a caller can do with short domains."""

from msgspec import UNSET

from links.domains import Targets
from links.screening.screen import Screen, listed_destination
from schemas.domain import TARGETS, Domain, DomainPatch, DomainView
from schemas.key import Key
from services.stores import Stores


class DomainService:
    def __init__(self, stores: Stores, screen: Screen) -> None:
        self._domains, self._screen = stores.domains, screen

    async def all(self, caller: Key) -> list[DomainView]:
        caller.require("read")
        return await self._domains.all()

    async def add(self, caller: Key, domain: Domain) -> DomainView:
        caller.require("admin")
        return await self._domains.add(
            domain.name, await self._targets(domain.name, domain), caller.name
        )

    async def edit(self, caller: Key, name: str, patch: DomainPatch) -> DomainView:
        caller.require("admin")
        return await self._domains.edit(name, await self._targets(name, patch), caller.name)

    async def remove(self, caller: Key, name: str, *, release_purged: bool = False) -> None:
        caller.require("admin")
        await self._domains.remove(name, caller.name, release_purged=release_purged)

    async def _targets(self, name: str, given: Domain | DomainPatch) -> Targets:
        """Those that are given, checked as a link's destinations are."""
        typed = {field: url for field in TARGETS if (url := getattr(given, field)) is not UNSET}
        targets = await self._domains.clean_targets(name, typed)
        listed = await self._screen.listed([url for url in targets.values() if url])
        for field, url in targets.items():
            if url and url in listed:
                raise listed_destination(url, listed[url], field)
        return targets
