"""API keys. Each belongs to a workspace, or with the role admin or edge to the install."""

from collections.abc import Collection
from datetime import UTC, datetime
from itertools import count
from typing import Any

from cachetools import TTLCache
from msgspec import UNSET
from msgspec.structs import asdict, replace
from sqlalchemy import ColumnElement, Row, insert, select, update

from accounts import audit, names, tickets, workspaces
from accounts.secrets import digest_of, new_secret
from database.connection import Database, Write
from database.tables import keys
from resilience.rates import parse_rate
from schemas.caller import home_of
from schemas.key import IssuedKey, Key, NewKey, Rotation
from schemas.problems import Conflict, Invalid, NotFound, Taken
from schemas.workspace import DEFAULT_WORKSPACE, INSTALL

FIRST_KEY = "admin"

_SELECT = select(*(keys.c[name] for name in Key.__struct_fields__), keys.c.digest)
_ACTIVE = keys.c.revoked_at.is_(None)
_AUDITED = ("role", "create_rate", "expires_at")


def _key_of(row: Row[*tuple[Any, ...]]) -> Key:
    key = Key(**{name: getattr(row, name) for name in Key.__struct_fields__})
    return replace(key, workspace=key.workspace or None)


def _is(key: Key) -> ColumnElement[bool]:
    return (keys.c.workspace == (key.workspace or INSTALL)) & (keys.c.name == key.name)


def _audited(key: Key) -> audit.Fields:
    return {name: getattr(key, name) for name in _AUDITED}


def works(key: Key, now: datetime) -> bool:
    return not key.revoked_at and not (key.expires_at and key.expires_at <= now)


def future_expiry(moment: datetime | None) -> datetime | None:
    if moment and not (datetime.now(UTC) < moment and moment.year < 2200):
        raise Invalid("The expiry must lie in the future, and before 2200.", field="expires_at")
    return moment and moment.astimezone(UTC)


class Keys:
    def __init__(self, database: Database, configured: str | None = None) -> None:
        """`configured` is the secret that the settings give the first key."""
        self._database = database
        self._configured = configured and digest_of(configured)
        # A revocation reaches other API processes when their entry runs out.
        self._recent: TTLCache[str, Key] = TTLCache(1000, ttl=0.5)

    async def find(self, digest: str) -> Key | None:
        """The key with this digest, unless it is revoked or has expired."""
        if not (key := self._recent.get(digest)):
            for row in await self._database.rows(_SELECT.where(keys.c.digest == digest, _ACTIVE)):
                key = self._recent[digest] = _key_of(row)
        return key if key and (not key.expires_at or works(key, datetime.now(UTC))) else None

    async def all(self, homes: Collection[str] | None = None) -> list[Key]:
        query = _SELECT if homes is None else _SELECT.where(keys.c.workspace.in_(homes))
        return list(map(_key_of, await self._database.rows(query.order_by(keys.c.created_at))))

    async def issue(self, new: NewKey, actor: str | None = None) -> IssuedKey:
        if new.create_rate is not None:
            parse_rate(new.create_rate, "create_rate")
        home, secret = home_of(new.role, new.workspace or DEFAULT_WORKSPACE), "hc_" + new_secret()
        key = Key(
            name=names.key_name(new.name),
            role=new.role,
            workspace=home or None,
            create_rate=new.create_rate,
            created_at=datetime.now(UTC),
            expires_at=future_expiry(new.expires_at),
        )
        # The install's keys act in every workspace, so their names are taken in all.
        rivals = _SELECT.where(keys.c.name == key.name)
        rivals = rivals.where(keys.c.workspace.in_([home, INSTALL])) if home else rivals
        async with self._database.write() as write:
            await workspaces.require(write, home)
            if (await write.execute(rivals)).first():
                raise Taken(f"A key named {key.name!r} exists or once existed.", field="name")
            await _insert(write, key, digest_of(secret), actor)
        return IssuedKey(**asdict(key), key=secret)

    async def set_first(self, secret: str) -> None:
        """A new secret for the first admin key replaces the old one, even a revoked one."""
        digest = digest_of(secret)
        first = Key(name=FIRST_KEY, role="admin", created_at=datetime.now(UTC))
        async with self._database.write() as write:
            if (await write.execute(_SELECT.where(keys.c.digest == digest))).first():
                return
            values = {"digest": digest, "revoked_at": None, "expires_at": None}
            if (await write.execute(update(keys).where(_is(first)), values)).rowcount:
                await audit.record(write, INSTALL, None, "key.rotated", FIRST_KEY)
            else:
                await _insert(write, first, digest, None)

    async def issue_local(self) -> str:
        """An admin key for this machine's command line. Other machines' keys keep working."""
        taken = {key.name for key in await self.all()}
        free = (name for n in count(2) if (name := f"{FIRST_KEY}-{n}") not in taken)
        return (await self.issue(NewKey(next(free) if taken else FIRST_KEY, "admin"))).key

    async def rotate(self, which: Key, rotation: Rotation, actor: str) -> IssuedKey:
        """The name stays, and with it the links."""
        secret = "hc_" + new_secret()
        async with self._database.write() as write:
            row = await _active(write, which)
            if row.digest == self._configured:  # The next start would bring the old secret back.
                raise Conflict("HOPCOUNT_API_KEY gives this key its secret. Change it there.")
            old = _key_of(row)
            expiry = old.expires_at if rotation.expires_at is UNSET else rotation.expires_at
            new = replace(old, expires_at=future_expiry(expiry))
            values = {"digest": digest_of(secret), "expires_at": new.expires_at}
            await write.execute(update(keys).where(_is(old)), values)
            await tickets.withdraw_by(write, old.name, row.workspace)
            await audit.record(
                write, row.workspace, actor, "key.rotated", old.name, _audited(old), _audited(new)
            )
        self._recent.clear()
        return IssuedKey(**asdict(new), key=secret)

    async def revoke(self, which: Key, actor: str) -> None:
        now = datetime.now(UTC)
        async with self._database.write() as write:
            row = await _active(write, which)
            admins = map(_key_of, await write.execute(_SELECT.where(keys.c.role == "admin")))
            if [key for key in admins if works(key, now)] == [_key_of(row)]:
                raise Invalid("Make another admin key before you revoke the last one.")
            await write.execute(update(keys).where(_is(which)).values(revoked_at=now))
            await tickets.withdraw_by(write, row.name, row.workspace)
            await audit.record(write, row.workspace, actor, "key.revoked", row.name)
        self._recent.clear()


def no_key(name: str) -> NotFound:
    return NotFound(f"There is no active key named {name[:64]!r}.")


async def _active(write: Write, which: Key) -> Row[*tuple[Any, ...]]:
    if not (row := (await write.execute(_SELECT.where(_is(which), _ACTIVE))).first()):
        raise no_key(which.name)
    return row


async def _insert(write: Write, key: Key, digest: str, actor: str | None) -> None:
    home = key.workspace or INSTALL
    await write.execute(insert(keys), {**asdict(key), "workspace": home, "digest": digest})
    await audit.record(write, home, actor, "key.created", key.name, new=_audited(key))
