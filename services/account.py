"""What a caller can do with their own account and sessions."""

from datetime import UTC, datetime

from accounts import audit, names, people, sessions, tickets
from accounts.sessions import Holder
from links.passwords import hash_password
from schemas.caller import Caller
from schemas.people import Credentials, OneTimeLink, Person, Session
from schemas.problems import Invalid, NotFound
from services.authenticator import Peer
from services.sign_in import SignIn
from services.stores import Stores

session_id = sessions.id_of


def _holder(caller: Caller) -> Holder:
    return Holder(email=caller.name) if caller.is_person else Holder(caller.key_digest)


class AccountService:
    def __init__(self, stores: Stores, sign_in: SignIn) -> None:
        self._database, self._sign_in = stores.database, sign_in

    async def person(self, caller: Caller) -> Person | None:
        caller.require("read")
        return await people.find(self._database, caller.name) if caller.is_person else None

    async def rename(self, caller: Caller, name: str) -> None:
        caller.require("read")
        if not caller.is_person or len(name) > 100:
            raise Invalid("A person's name has at most 100 characters.", field="name")
        async with self._database.write() as write:
            await people.rename(write, caller.name, names.display_name(name))

    async def change_password(
        self, caller: Caller, current: str, chosen: Credentials, peer: Peer, session: str
    ) -> None:
        """Ends every session but this one."""
        caller.require("read")
        if not caller.is_person:
            raise Invalid("A key has no password.")
        await self._sign_in.verify(caller.name, current, peer)
        hashed, email = await hash_password(chosen.password), caller.name
        async with self._database.write() as write:
            await people.set_credentials(write, email, hashed, None, session)
            await audit.record(write, caller.workspace, email, "member.password_changed", email)

    async def sessions(self, caller: Caller) -> list[Session]:
        caller.require("read")
        return await sessions.held_by(self._database, _holder(caller), datetime.now(UTC))

    async def end_session(self, caller: Caller, which: str) -> None:
        caller.require("read")
        if not await sessions.end(self._database, _holder(caller), which):
            raise NotFound("There is no such session.")

    async def sign_in_link(self, caller: Caller, origin: str) -> OneTimeLink:
        caller.require("read")
        if not caller.key_digest:
            raise Invalid("Only a key has links that sign it in.")
        return await tickets.sign_in_link(self._database, caller.key_digest, caller.name, origin)
