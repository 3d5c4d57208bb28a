"""The ways to a session. Each returns the value of its cookie."""

import asyncio
from datetime import UTC, datetime
from importlib import import_module
from typing import TYPE_CHECKING, NamedTuple

from accounts import audit, invitations, members, names, people, sessions, tickets, workspaces
from accounts.sessions import Holder
from database.connection import Write
from links.passwords import hash_password, verify_password
from resilience.limiter import Limiter
from schemas.people import Credentials, Identity, Person, Ticket
from schemas.problems import Conflict, Forbidden, Invalid, NotFound, Unauthorized
from schemas.single_sign_on import SingleSignOn
from schemas.workspace import INSTALL
from services.authenticator import FAILED_SIGN_INS, Authenticator, Peer
from services.stores import Stores
from visitors.agents import describe

if TYPE_CHECKING:
    from accounts.provider import Provider

SESSION_SECONDS = int(sessions.LIFETIME.total_seconds())
_FAILED_PER_ACCOUNT = "100/hour"  # Against guesses from many addresses.
_WRONG = "The email address or the password is wrong."
_NO_MEMBER = "{} is in no workspace. Ask for an invitation."


class Offer(NamedTuple):
    """What the page of a one-time link shows."""

    ticket: Ticket
    workspace: str | None  # Its name.
    person: Person | None


def _device(peer: Peer) -> str:
    agent = describe(peer.headers.get("User-Agent", "")[:512].encode(errors="replace").decode())
    return " on ".join(filter(None, (agent.browser, agent.os)))


class SignIn:
    def __init__(
        self,
        stores: Stores,
        authenticator: Authenticator,
        limiter: Limiter,
        sso: SingleSignOn | None,
    ) -> None:
        self._database, self._authenticator = stores.database, authenticator
        self._limiter, self._sso = limiter, sso
        self._provider: Provider | None = None

    @property
    def offers_sso(self) -> bool:
        return self._sso is not None

    async def offers_passwords(self) -> bool:
        return await people.any_password(self._database)

    async def _begin(self, write: Write, holder: Holder, device: str) -> str:
        if holder.email and not await members.locked_roles(write, holder.email):
            raise Forbidden(_NO_MEMBER.format(holder.email))
        return await sessions.begin(write.connection, holder, device, datetime.now(UTC))

    async def with_key(self, secret: str, peer: Peer) -> str:
        caller = await self._authenticator.by_key(secret, peer)
        caller.require("read")
        holder, device = Holder(caller.key_digest), await asyncio.to_thread(_device, peer)
        async with self._database.transaction() as connection:
            return await sessions.begin(connection, holder, device, datetime.now(UTC))

    async def verify(self, email: str, password: str, peer: Peer) -> Person:
        limits = (FAILED_SIGN_INS, self._authenticator.network(peer)), (_FAILED_PER_ACCOUNT, email)
        async with self._limiter.attempt("failed sign-ins", *limits) as fail:
            person = await people.find(self._database, email)
            if not (person and person.password_hash):
                await hash_password(password)  # So that the time tells nothing.
            elif await verify_password(person.password_hash, password):
                return person
            await fail()
        raise Unauthorized(_WRONG, field="password")

    async def with_password(self, email: str, password: str, peer: Peer) -> str:
        person = await self.verify(names.email(email), password, peer)
        device = await asyncio.to_thread(_device, peer)
        async with self._database.write() as write:
            await _require_unchanged(write, person)
            return await self._begin(write, Holder(email=person.email), device)

    async def offer(self, secret: str) -> Offer:
        ticket = await tickets.read(self._database, secret)
        named = {each.slug: each.name for each in await workspaces.every(self._database)}
        person = None
        # An account that is in no workspace holds nothing, so an invitation starts it anew.
        if ticket.email and await members.roles_of(self._database, ticket.email):
            person = await people.find(self._database, ticket.email)
        return Offer(ticket, named.get(ticket.workspace or INSTALL), person)

    async def with_link(self, secret: str, peer: Peer) -> str:
        """For a link that stands for a key."""
        device = await asyncio.to_thread(_device, peer)
        async with self._database.write() as write:
            if not (digest := (await tickets.spend(write, secret)).key_digest):
                raise NotFound("This link does not sign anybody in.")
            return await self._begin(write, Holder(digest), device)

    async def choose_password(self, secret: str, chosen: Credentials, peer: Peer) -> str:
        """For a reset, or the invitation of somebody new."""
        await tickets.read(self._database, secret)  # Before the work of a hash.
        name, hashed = names.display_name(chosen.name), await hash_password(chosen.password)
        device = await asyncio.to_thread(_device, peer)
        async with self._database.write() as write:
            ticket = await tickets.spend(write, secret)
            email = ticket.email or ""
            if ticket.kind == "reset":
                await people.set_credentials(write, email, hashed, None)
                home = ticket.workspace or INSTALL
                await audit.record(write, home, email, "member.password_reset", email)
            elif not email or await members.locked_roles(write, email):
                raise Conflict("This address has an account by now. Reload the page.")
            else:
                await people.begin_anew(write, email, name, hashed)
                await invitations.accept(write, ticket)
            return await self._begin(write, Holder(email=email), device)

    async def join(self, secret: str, person: Person, peer: Peer) -> str:
        """For the invitation of somebody who has shown that the account is theirs."""
        device = await asyncio.to_thread(_device, peer)
        async with self._database.write() as write:
            await _require_unchanged(write, person)
            ticket = await tickets.spend(write, secret)
            if (ticket.kind, ticket.email) != ("invitation", person.email):
                raise Forbidden("This invitation is for another address.")
            await invitations.accept(write, ticket)
            return await self._begin(write, Holder(email=person.email), device)

    async def _connect(self) -> "Provider":
        if not self._sso:
            raise NotFound("Single sign-on is not set up.")
        if not self._provider:  # Its libraries are large, and slow to load.
            module = await asyncio.to_thread(import_module, "accounts.provider")
            self._provider = module.Provider(self._sso)
        return self._provider

    def _proofs(self, state: str) -> tuple[str, str]:
        """The nonce and the verifier, which any API process can so work out again."""
        sign = self._authenticator.signature
        return sign("nonce", state), sign("verifier", state)

    async def provider_address(self, callback: str, state: str) -> str:
        return await (await self._connect()).address(callback, state, *self._proofs(state))

    async def with_provider(self, callback: str, code: str, state: str, peer: Peer) -> str:
        provider, network = await self._connect(), self._authenticator.network(peer)
        async with self._limiter.attempt("failed sign-ins", (FAILED_SIGN_INS, network)) as fail:
            try:
                identity = await provider.identity(callback, code, *self._proofs(state))
            except Unauthorized:
                await fail()
                raise
        assert self._sso
        device = await asyncio.to_thread(_device, peer)
        async with self._database.write() as write:
            known = await people.locked(write, subject=identity.subject)
            email = await _account_of(write, identity, known, self._sso)
            joined = await invitations.accept_all(write, email)
            roles = self._sso.roles(identity.groups)
            gone = await workspaces.deleted(write, set(roles))
            granted = {slug: role for slug, role in roles.items() if slug not in gone | joined}
            await members.follow_claim(write, email, granted)
            if not known or await members.locked_roles(write, email):
                return await self._begin(write, Holder(email=email), device)
        raise Forbidden(_NO_MEMBER.format(email))  # After the commit, which took their roles.


async def _require_unchanged(write: Write, person: Person) -> None:
    """A reset may have come since the password was checked."""
    if await people.locked(write, email=person.email) != person:
        raise Unauthorized(_WRONG, field="password")


async def _account_of(
    write: Write, identity: Identity, known: Person | None, sso: SingleSignOn
) -> str:
    if not (email := identity.email or (known and known.email)):
        raise Forbidden("Your provider has not verified your email address.")
    if not sso.allows(email):
        raise Forbidden(f"Addresses at {email.rpartition('@')[2]} cannot use single sign-on here.")
    if known:
        return known.email
    if not (person := await people.locked(write, email=email)):
        await people.begin_anew(write, email, identity.name, None, identity.subject)
    elif person.subject:
        raise Invalid(f"{email} belongs to another identity. An admin can reset that account.")
    else:
        # Anybody who may invite could have made this account, and chosen its password.
        await people.set_credentials(write, email, None, identity.subject)
    return email
