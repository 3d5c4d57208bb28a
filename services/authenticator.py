"""Who is calling: by a key or a dashboard session. Those who guess are slowed down."""

import hmac
from datetime import UTC, datetime
from functools import partial

from cachetools import TTLCache
from multidict import MultiMapping

from accounts import sessions
from accounts.keys import Keys, digest_of
from resilience.batching import Refills
from resilience.limiter import Limiter
from schemas.key import Key
from schemas.problems import Unauthorized
from services.stores import Stores
from visitors.addresses import Proxies, network_of

FAILED_SIGN_INS = "20/minute"
SESSION_SECONDS = int(sessions.LIFETIME.total_seconds())


class Authenticator:
    def __init__(self, stores: Stores, keys: Keys, limiter: Limiter, proxies: Proxies) -> None:
        self._stores, self._keys, self._limiter, self._proxies = stores, keys, limiter, proxies
        # A caller that has signed in is not locked out by a guesser at the same address.
        self._familiar: TTLCache[tuple[str, str], bool] = TTLCache(10_000, ttl=86_400)
        self._refills = Refills()

    async def _find(self, digest: str) -> Key | None:
        return await self._refills.read(digest, partial(self._keys.find, digest))

    async def by_key(self, secret: str, peer: str, headers: MultiMapping[str]) -> Key:
        forwarded = ",".join(headers.getall(self._proxies.address_header, ()))
        address = network_of(self._proxies.visitor(peer, forwarded))
        digest = digest_of(secret)
        if (address, digest) in self._familiar and (key := await self._find(digest)):
            return key
        async with self._limiter.attempt("failed sign-ins", (FAILED_SIGN_INS, address)) as fail:
            if key := await self._find(digest):
                self._familiar[address, digest] = True
                return key
            await fail()
        raise Unauthorized("This key is unknown or revoked.")

    async def begin_session(self, secret: str, peer: str, headers: MultiMapping[str]) -> str:
        """Trades a key for the value of a cookie."""
        (await self.by_key(secret, peer, headers)).require("read")
        return await sessions.begin(self._stores.database, secret, datetime.now(UTC))

    async def by_session(self, cookie: str) -> Key | None:
        digest = await sessions.key_digest(self._stores.database, cookie, datetime.now(UTC))
        return await self._find(digest) if digest else None

    async def end_session(self, cookie: str) -> None:
        await sessions.end(self._stores.database, cookie)

    def signature(self, purpose: str, message: str = "") -> str:
        """What only this install can work out, for the tokens of forms."""
        signed = f"dashboard {purpose}:{message}".encode(errors="replace")
        return hmac.digest(self._stores.secret, signed, "sha256").hex()
