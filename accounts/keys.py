"""API keys. Only a digest of each is stored."""

import re
import secrets
from datetime import UTC, datetime
from hashlib import sha256
from itertools import count

from cachetools import TTLCache
from msgspec.structs import asdict
from sqlalchemy import insert, select, update

from database.connection import Database
from database.tables import keys
from resilience.rates import parse_rate
from schemas.key import IssuedKey, Key, NewKey
from schemas.problems import Invalid, NotFound, Taken

FIRST_KEY = "admin"

_NAME = re.compile(r"\w[\w .@-]*(?<! )")
_SELECT = select(*(keys.c[name] for name in Key.__struct_fields__))
_ACTIVE = keys.c.revoked_at.is_(None)


def new_secret() -> str:
    return "hc_" + secrets.token_urlsafe(32)


def digest_of(secret: str) -> str:
    # Keys are long and random, so a slow hash would add nothing.
    return sha256(secret.encode(errors="replace")).hexdigest()


class Keys:
    def __init__(self, database: Database) -> None:
        self._database = database
        # A revocation reaches other API processes when their entry runs out.
        self._recent: TTLCache[str, Key] = TTLCache(1000, ttl=0.5)

    async def find(self, digest: str) -> Key | None:
        """The key with this digest, unless it is revoked."""
        if key := self._recent.get(digest):
            return key
        for row in await self._database.rows(_SELECT.where(keys.c.digest == digest, _ACTIVE)):
            key = self._recent[digest] = Key(**row._asdict())
        return key

    async def all(self) -> list[Key]:
        rows = await self._database.rows(_SELECT.order_by(keys.c.created_at))
        return [Key(**row._asdict()) for row in rows]

    async def issue(self, new: NewKey) -> IssuedKey:
        if not _NAME.fullmatch(new.name):
            raise Invalid("A key's name has letters, digits, spaces and . @ - _", field="name")
        if new.create_rate is not None:
            parse_rate(new.create_rate, "create_rate")
        key, secret = Key(**asdict(new), created_at=datetime.now(UTC)), new_secret()
        async with self._database.write() as write:
            if (await write.execute(_SELECT.where(keys.c.name == key.name))).first():
                raise Taken(f"A key named {key.name!r} exists or once existed.", field="name")
            await write.execute(insert(keys), {**asdict(key), "digest": digest_of(secret)})
        return IssuedKey(**asdict(key), key=secret)

    async def set_first(self, secret: str) -> None:
        """A new secret for the first admin key replaces the old one, even a revoked one."""
        digest = digest_of(secret)
        async with self._database.write() as write:
            if (await write.execute(_SELECT.where(keys.c.digest == digest))).first():
                return
            values = {"digest": digest, "revoked_at": None}
            if not (await write.execute(update(keys).filter_by(name=FIRST_KEY), values)).rowcount:
                first = Key(name=FIRST_KEY, role="admin", created_at=datetime.now(UTC))
                await write.execute(insert(keys), {**asdict(first), **values})

    async def issue_local(self) -> str:
        """An admin key for this machine's command line. Other machines' keys keep working."""
        names = {key.name for key in await self.all()}
        free = (name for n in count(2) if (name := f"{FIRST_KEY}-{n}") not in names)
        return (await self.issue(NewKey(next(free) if names else FIRST_KEY, "admin"))).key

    async def revoke(self, name: str) -> None:
        async with self._database.write() as write:
            active = {row.name: row.role for row in await write.execute(_SELECT.where(_ACTIVE))}
            if name not in active:
                raise NotFound(f"There is no active key named {name!r}.")
            if [n for n, role in active.items() if role == "admin"] == [name]:
                raise Invalid("Make another admin key before you revoke the last one.")
            await write.execute(
                update(keys).filter_by(name=name).values(revoked_at=datetime.now(UTC))
            )
        self._recent.clear()
