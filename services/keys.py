"""What a caller can do with keys."""

from accounts.keys import Keys
from schemas.key import IssuedKey, Key, NewKey


class KeyService:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys

    async def all(self, caller: Key) -> list[Key]:
        caller.require("admin")
        return await self._keys.all()

    async def issue(self, caller: Key, new: NewKey) -> IssuedKey:
        caller.require("admin")
        return await self._keys.issue(new)

    async def revoke(self, caller: Key, name: str) -> None:
        caller.require("admin")
        await self._keys.revoke(name)
