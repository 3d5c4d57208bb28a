"""Redirectors note here that a proxy hides visitors' addresses, so that the API can say so."""

from datetime import datetime, timedelta

from sqlalchemy import select, update

from database.connection import Database
from database.tables import install

TEXT = (
    "Visits come with X-Forwarded-For or its like from a peer that is not trusted, or through a "
    "proxy that does not send the header named in HOPCOUNT_ADDRESS_HEADER. If you use a proxy, "
    "have it send that header and add it to HOPCOUNT_TRUSTED_PROXIES now: until then places and "
    "visitors are recorded wrongly, and that cannot be repaired."
)
_SHOWN_FOR = timedelta(hours=1)


async def raise_warning(database: Database, now: datetime) -> None:
    await database.rows(update(install).values(untrusted_proxy_at=now).returning(install.c.id))


async def is_raised(database: Database, now: datetime) -> bool:
    recent = install.c.untrusted_proxy_at > now - _SHOWN_FOR
    return bool(await database.rows(select(install.c.id).where(recent)))
