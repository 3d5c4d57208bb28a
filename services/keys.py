"""What a caller can do with keys."""

from msgspec.structs import replace

from accounts import names
from accounts.keys import Keys, no_key
from schemas.caller import Caller, home_of
from schemas.key import IssuedKey, Key, NewKey, Rotation
from schemas.problems import Invalid
from schemas.workspace import DEFAULT_WORKSPACE
from services.team import homes


class KeyService:
    def __init__(self, keys: Keys) -> None:
        self._keys = keys

    async def all(self, caller: Caller) -> list[Key]:
        caller.require("manage")
        return await self._keys.all(homes(caller))

    async def issue(self, caller: Caller, new: NewKey) -> IssuedKey:
        caller.require("manage")
        caller = caller.within(new.workspace or caller.workspace)
        caller.require("manage" if home_of(new.role, caller.workspace) else "admin")
        if new.workspace not in (None, DEFAULT_WORKSPACE) and not home_of(new.role, new.workspace):
            raise Invalid(f"The role {new.role} spans every workspace.", field="workspace")
        if "@" in new.name and not caller.may("admin"):  # It would pass for a person in the log.
            raise Invalid("Only an admin can name a key like an email address.", field="name")
        return await self._keys.issue(replace(new, workspace=caller.workspace), caller.name)

    async def rotate(self, caller: Caller, name: str, rotation: Rotation) -> IssuedKey:
        caller.require("manage")
        return await self._keys.rotate(await self._named(caller, name), rotation, caller.name)

    async def revoke(self, caller: Caller, name: str) -> None:
        caller.require("manage")
        await self._keys.revoke(await self._named(caller, name), caller.name)

    async def _named(self, caller: Caller, name: str) -> Key:
        spellings = (name, names.normal(name))

        def active(keys: list[Key]) -> list[Key]:
            return [key for key in keys if key.name in spellings and not key.revoked_at]

        found = active(await self.all(caller))
        if not found and caller.may("admin") and caller.workspace == DEFAULT_WORKSPACE:
            # Whoever must stop a leaked key should not have to find its workspace first.
            found = active(await self._keys.all())
        if len(found) > 1:
            raise Invalid(
                "Several workspaces have a key of that name. Name one.", field="workspace"
            )
        if not found:
            raise no_key(name)
        return found[0]
