"""Who is calling: by a key, a session or a shared report. Those who guess are slowed down."""

import hmac
from datetime import UTC, datetime
from functools import partial
from typing import NamedTuple

from cachetools import TTLCache
from multidict import MultiMapping

from accounts import members, sessions, shares, workspaces
from accounts.keys import Keys
from accounts.secrets import digest_of
from links import catalog
from links.passwords import verify_password
from resilience.batching import Refills
from resilience.limiter import Limiter
from schemas.caller import Caller, no_workspace
from schemas.problems import NotFound, Unauthorized
from schemas.share import Share
from schemas.workspace import DEFAULT_WORKSPACE, INSTALL
from services.stores import Stores
from visitors.addresses import Proxies, network_of

FAILED_SIGN_INS = "20/minute"
_WRONG_PASSWORDS_PER_SHARE = "300 per 10 minutes"


class Peer(NamedTuple):
    """The other end of a request."""

    address: str
    headers: MultiMapping[str]


class Authenticator:
    def __init__(self, stores: Stores, keys: Keys, limiter: Limiter, proxies: Proxies) -> None:
        self._database, self._secret = stores.database, stores.secret
        self._keys, self._limiter, self._proxies = keys, limiter, proxies
        # A caller that has signed in is not locked out by a guesser at the same address.
        self._familiar: TTLCache[tuple[str, str], bool] = TTLCache(10_000, ttl=86_400)
        self._workspaces: TTLCache[str, bool] = TTLCache(1000, ttl=0.5)
        self._refills = Refills()

    def network(self, peer: Peer) -> str:
        forwarded = ",".join(peer.headers.getall(self._proxies.address_header, ()))
        return network_of(self._proxies.visitor(peer.address, forwarded))

    async def by_digest(self, digest: str) -> Caller | None:
        if not (key := await self._refills.read(digest, partial(self._keys.find, digest))):
            return None
        return Caller(
            name=key.name,
            roles={key.workspace or INSTALL: key.role},
            workspace=key.workspace or DEFAULT_WORKSPACE,
            create_rate=key.create_rate,
            key_digest=digest,
        )

    async def by_key(self, secret: str, peer: Peer) -> Caller:
        address, digest = self.network(peer), digest_of(secret)
        if (address, digest) in self._familiar and (caller := await self.by_digest(digest)):
            return caller
        async with self._limiter.attempt("failed sign-ins", (FAILED_SIGN_INS, address)) as fail:
            if caller := await self.by_digest(digest):
                self._familiar[address, digest] = True
                return caller
            await fail()
        raise Unauthorized("This key is unknown or revoked, or has expired.")

    async def by_session(self, cookie: str) -> Caller | None:
        """Nothing of a person is cached, so a removal holds at once."""
        if not (holder := await sessions.holder_of(self._database, cookie, datetime.now(UTC))):
            return None
        if holder.email is None:
            return await self.by_digest(holder.key_digest or "")
        if not (roles := await members.roles_of(self._database, holder.email)):
            return None
        first = DEFAULT_WORKSPACE if roles.keys() & {DEFAULT_WORKSPACE, INSTALL} else min(roles)
        return Caller(name=holder.email, roles=roles, workspace=first)

    async def enter(self, caller: Caller, slug: str) -> Caller:
        """The same caller, in the workspace that they have picked."""
        if slug != caller.workspace and caller.may("admin") and slug not in self._workspaces:
            if not await workspaces.exists(self._database, slug):
                raise no_workspace(slug)
            self._workspaces[slug] = True
        return caller.within(slug)

    async def beside_link(self, caller: Caller, link_id: int) -> Caller:
        """In the workspace of this link, if they may enter it."""
        link = (await catalog.by_id(self._database, [link_id])).get(link_id)
        return caller.within(link.workspace) if link and caller.reaches(link.workspace) else caller

    async def _share(self, token: str) -> Share:
        for share in await shares.find(self._database, token=token) if token.isascii() else ():
            return share
        raise NotFound("This report is not shared, or no longer is.")

    def _pass(self, share: Share) -> str:
        return self.signature("share", f"{share.token} {share.password_hash}")

    async def by_share(self, token: str, shown_pass: str) -> Caller:
        share = await self._share(token)
        shown = shown_pass.encode(errors="replace")
        if share.password_hash and not hmac.compare_digest(self._pass(share).encode(), shown):
            raise Unauthorized("This report needs its password.")
        return Caller(
            name="", roles={share.workspace: "guest"}, workspace=share.workspace, share=share
        )

    async def unlock_share(self, token: str, password: str, peer: Peer) -> str:
        """Trades the password for the pass that `by_share` takes."""
        share = await self._share(token)
        limits = (FAILED_SIGN_INS, self.network(peer)), (_WRONG_PASSWORDS_PER_SHARE, token)
        async with self._limiter.attempt("wrong passwords", *limits) as fail:
            if not share.password_hash or await verify_password(share.password_hash, password):
                return self._pass(share)
            await fail()
        raise Unauthorized("That password is wrong.", field="password")

    def signature(self, purpose: str, message: str = "") -> str:
        """What only this install can work out, for the tokens of forms."""
        signed = f"dashboard {purpose}:{message}".encode(errors="replace")
        return hmac.digest(self._secret, signed, "sha256").hex()
