"""The short domains: which there are, and what their links' addresses look like."""

import re
import time
from collections.abc import AsyncIterator, Callable, Collection
from contextlib import asynccontextmanager
from functools import partial
from urllib.parse import quote

from ada_url import URL
from msgspec.structs import asdict, replace
from sqlalchemy import bindparam, delete, insert, select, update

from database.connection import Database, Write
from database.tables import domains, install, links, routes
from links import changes
from links.destinations import clean_destination, site_of
from schemas.domain import Domain, DomainView
from schemas.link import DEFAULT_DOMAIN, Link
from schemas.problems import Conflict, Invalid, NotFound, Problem, Taken, UsageHint

Targets = dict[str, str | None]  # By field of a domain.

_FRESH_SECONDS = 0.5
_HOST_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")


def unknown_domain(name: str) -> Invalid:
    return Invalid(f"The domain {name} is not configured.", field="domain", code="unknown_domain")


async def load_domains(database: Database) -> dict[str, Domain]:
    rows = await database.rows(select(domains).order_by(domains.c.name))
    return {row.name: Domain(*row) for row in rows}


async def _stored(write: Write, name: str) -> Domain | None:
    row = (await write.execute(select(domains).filter_by(name=name))).first()
    return Domain(*row) if row else None


class Domains:
    """Takes names as users write them. The base URL's host is the default domain."""

    def __init__(self, database: Database, base_url: str, schemes: Collection[str] = ()) -> None:
        self.base_url = base_url
        self._base = URL(base_url)
        self._database = database
        self._schemes = schemes
        self._known: dict[str, Domain] = {}
        self._stale_at = 0.0

    async def _load(self) -> dict[str, Domain]:
        if time.monotonic() >= self._stale_at:
            stored = await load_domains(self._database)
            self._known = {DEFAULT_DOMAIN: Domain(DEFAULT_DOMAIN), **stored}
            self._stale_at = time.monotonic() + _FRESH_SECONDS
        return self._known

    def _stored_name(self, typed: str | None) -> str:
        if not typed or typed == self._base.host:
            return DEFAULT_DOMAIN
        try:
            url = URL(f"https://{typed.strip()}")
        except ValueError:
            url = None
        name = url.hostname.rstrip(".") if url and url.href == f"https://{url.hostname}/" else ""
        if not _HOST_NAME.fullmatch(name):
            raise Invalid(
                f"{typed[:80]!r} is not a host name such as go.example.com.", field="domain"
            )
        return DEFAULT_DOMAIN if name == self._base.hostname else name

    async def resolve(self, typed: str | None) -> str:
        """The name that this domain's links are stored under."""
        name = self._stored_name(typed)
        if name != DEFAULT_DOMAIN and name not in await self._load():
            self._stale_at = 0  # Another API process may have just added it.
            if name not in await self._load():
                raise unknown_domain(name)
        return name

    async def url_cleaner(self, *also_ours: str) -> Callable[[str, str], str]:
        # The redirector ignores the port of a request, so a host is ours on any port. Only a base
        # URL that names its own port may share its host with another site.
        own = {site_of(self._base), *await self._load(), *also_ours}
        return partial(clean_destination, schemes=self._schemes, own_sites=own)

    def short_url(self, link: Link) -> str:
        origin = f"https://{link.domain}" if link.domain else self.base_url
        return f"{origin}/{quote(link.code, safe='@')}"

    def _view(self, domain: Domain) -> DomainView:
        shown = replace(domain, name=domain.name or self._base.host)
        return DomainView(**asdict(shown), default=not domain.name)

    async def all(self) -> list[DomainView]:
        return [self._view(domain) for domain in (await self._load()).values()]

    async def clean_targets(self, typed: str, targets: Targets) -> Targets:
        """Each target in its stored spelling. One that is empty becomes None."""
        clean_url = await self.url_cleaner(self._stored_name(typed))
        return {field: clean_url(url, field) if url else None for field, url in targets.items()}

    async def add(self, typed: str, targets: Targets, actor: str | None = None) -> DomainView:
        if not typed:
            raise Invalid("name is empty.", field="name")
        domain = Domain(self._stored_name(typed), **targets)
        async with self._changing(actor, "domain.added") as write:
            if domain.name == DEFAULT_DOMAIN or await _stored(write, domain.name):
                raise Taken("That domain is already configured.", field="name")
            await write.execute(insert(domains), asdict(domain))
        return self._view(domain)

    async def edit(self, typed: str, targets: Targets, actor: str | None = None) -> DomainView:
        """The other fields stay as they are under the write lock, so that no edit is lost."""
        async with self._changing(actor, "domain.updated") as write:
            domain = replace(await self._existing(write, typed), **targets)
            await write.execute(delete(domains).filter_by(name=domain.name))
            await write.execute(insert(domains), asdict(domain))
        return self._view(domain)

    async def remove(
        self, typed: str, actor: str | None = None, *, release_purged: bool = False
    ) -> None:
        """A domain that has codes stays: its visitors would land on the default domain's links."""
        async with self._changing(actor, "domain.removed") as write:
            if (name := (await self._existing(write, typed)).name) == DEFAULT_DOMAIN:
                raise Invalid("The default domain follows HOPCOUNT_BASE_URL and cannot be removed.")
            in_use = select(links.c.code).filter_by(domain=name, purged=False)
            held = select(routes.c.code).filter_by(domain=name)
            if code := (await write.execute(in_use.limit(1))).scalar():
                raise Conflict(
                    f"{name} still has codes, such as {code}. Delete and release them first.",
                    code="domain_in_use",
                )
            if not release_purged and (code := (await write.execute(held.limit(1))).scalar()):
                raise Conflict(
                    f"{name} still has codes of purged links, such as {code}",
                    UsageHint(". Release them with release_purged=true"),
                    ".",
                    code="domain_in_use",
                    details={"only_purged": True},
                )
            if (await write.execute(delete(routes).filter_by(domain=name))).rowcount:
                await changes.empty_caches(write)
            await write.execute(delete(domains).filter_by(name=name))

    @asynccontextmanager
    async def _changing(self, actor: str | None, action: str) -> AsyncIterator[Write]:
        async with self._database.write() as write:
            yield write
            await changes.note(write, write.revision, actor, action, routes={})
        self._stale_at = 0

    async def _existing(self, write: Write, typed: str) -> Domain:
        name = self._stored_name(typed)
        if domain := await _stored(write, name):
            return domain
        if name != DEFAULT_DOMAIN:
            raise NotFound(f"The domain {typed} is not configured.")
        return Domain(name)

    async def adopt_base(self) -> None:
        """When the base URL moves to a configured domain, that domain joins the default one."""
        name = self._base.hostname
        if name not in await load_domains(self._database):
            return
        ids = await self._database.rows(select(links.c.id).filter_by(domain=name))
        theirs = select(routes.c.code).filter_by(domain=name)
        both = theirs.intersect(select(routes.c.code).filter_by(domain=DEFAULT_DOMAIN))
        async with self._database.write(len(ids) + 1, seconds=600) as write:
            if code := (await write.execute(both.limit(1))).scalar():
                raise Problem(
                    f"HOPCOUNT_BASE_URL cannot move to {name}: "
                    f"that domain and the default one both have the code {code}."
                )
            await write.execute(update(routes).filter_by(domain=name).values(domain=DEFAULT_DOMAIN))
            if ids:
                await write.execute(
                    update(links).where(links.c.id == bindparam("link")),
                    [
                        {"link": row.id, "domain": DEFAULT_DOMAIN, "revision": revision}
                        for revision, row in enumerate(ids, write.revision)
                    ],
                )
            await write.execute(delete(domains).filter_by(name=DEFAULT_DOMAIN))
            await write.execute(update(domains).filter_by(name=name).values(name=DEFAULT_DOMAIN))
            # Each link has a new revision and no entry.
            await write.execute(update(install).values(trimmed=install.c.revision))
            await changes.empty_caches(write)
            last = write.revision + len(ids)
            await changes.note(write, last, None, "domain.removed", routes={}, cached=True)
        self._stale_at = 0
