"""What a caller can do with short domains."""

from schemas.domain import Domain, DomainPatch, DomainView
from schemas.key import Key
from services.stores import Stores


class DomainService:
    def __init__(self, stores: Stores) -> None:
        self._domains = stores.domains

    async def all(self, caller: Key) -> list[DomainView]:
        caller.require("read")
        return await self._domains.all()

    async def add(self, caller: Key, domain: Domain) -> DomainView:
        caller.require("admin")
        return await self._domains.add(domain)

    async def edit(self, caller: Key, name: str, patch: DomainPatch) -> DomainView:
        caller.require("admin")
        return await self._domains.edit(name, patch)

    async def remove(self, caller: Key, name: str) -> None:
        caller.require("admin")
        await self._domains.remove(name)
