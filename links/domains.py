"""The short domains: which there are, and what their links' addresses look like."""

import re
import time
from collections.abc import AsyncIterator, Callable, Collection, Iterable
from contextlib import asynccontextmanager
from functools import partial
from typing import Any
from urllib.parse import quote

from ada_url import URL
from msgspec.structs import asdict, replace
from sqlalchemy import bindparam, delete, insert, select, update

from accounts import audit, workspaces
from database.connection import Database, Write
from database.tables import domains, install, links, routes
from links import catalog, changes
from links.destinations import clean_destination, site_of
from schemas.caller import Caller
from schemas.domain import APP_FILES, TARGETS, Domain, DomainView
from schemas.link import DEFAULT_DOMAIN, Link, ShortName
from schemas.problems import Conflict, Forbidden, Invalid, NotFound, Problem, Taken, UsageHint
from schemas.short_url import split_short_url
from schemas.workspace import INSTALL

Targets = dict[str, Any]  # By field of a domain.

_FRESH_SECONDS = 0.5
_HOST_NAME = re.compile(r"([a-z0-9_-]{1,63}\.)*[a-z0-9_-]{1,63}")


def unknown_domain(name: str) -> Invalid:
    return Invalid(f"The domain {name} is not configured.", field="domain", code="unknown_domain")


def cannot_move(name: str, workspace: str) -> Conflict:
    return Conflict(f"{workspace} cannot have links on {name}. An admin can share that domain.")


async def load_domains(database: Database) -> dict[str, Domain]:
    rows = await database.rows(select(domains).order_by(domains.c.name))
    return {row.name: Domain(*row) for row in rows}


async def _stored(write: Write, name: str) -> Domain | None:
    row = (await write.execute(select(domains).filter_by(name=name))).first()
    return Domain(*row) if row else None


async def unusable_domains(write: Write, places: set[tuple[str, str]]) -> set[tuple[str, str]]:
    """The pairs of a domain and a workspace in which no link can be."""
    if not (names := {name for name, _ in places} - {DEFAULT_DOMAIN}):
        return set()
    rows = await write.execute(select(domains).where(domains.c.name.in_(names)))
    known = {row.name: Domain(*row) for row in rows}
    return {(n, w) for n, w in places if n and not (n in known and known[n].serves(w))}


def _audited(domain: Domain | None) -> audit.Fields:
    if not domain:
        return {}
    return {name: getattr(domain, name) for name in (*TARGETS, *APP_FILES)} | {
        "shared": not domain.workspace
    }


async def _refuse_to_unshare(write: Write, name: str, home: str) -> None:
    if name == DEFAULT_DOMAIN:
        raise Invalid("The default domain is always shared.", field="shared")
    others = select(links.c.workspace).where(catalog.on_domain(name), links.c.workspace != home)
    if other := (await write.execute(others.where(~links.c.purged).limit(1))).scalar():
        raise Conflict(f"The workspace {other} has links on {name}.", code="domain_in_use")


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

    async def _usable(self, workspace: str) -> dict[str, Domain]:
        return {name: d for name, d in (await self._load()).items() if d.serves(workspace)}

    async def resolve(self, typed: str | None, workspace: str) -> str:
        """The name that this domain's links are stored under."""
        name = self._stored_name(typed)
        if name != DEFAULT_DOMAIN and name not in await self._usable(workspace):
            self._stale_at = 0  # Another API process may have just added it.
            if name not in await self._usable(workspace):
                raise unknown_domain(name)
        return name

    async def url_cleaner(self, workspace: str, *also_ours: str) -> Callable[[str, str], str]:
        # The redirector ignores the port of a request, so a host is ours on any port. Only a base
        # URL that names its own port may share its host with another site.
        # Not other workspaces' domains, or adding one would bar everybody from linking to a site.
        return self.cleaner_for([*await self._usable(workspace), *also_ours])

    def cleaner_for(self, domains: Iterable[str]) -> Callable[[str, str], str]:
        own = {site_of(self._base), *domains}
        return partial(clean_destination, schemes=self._schemes, own_sites=own)

    async def own_code(self, text: str, workspace: str) -> ShortName | None:
        """Of a short URL on one of the workspace's domains, with or without its scheme."""
        host, code = split_short_url(text)
        name = DEFAULT_DOMAIN if host.lower() == self._base.host else host.lower()
        code = code.rstrip("/+")
        return (name, code) if host and code and name in await self._usable(workspace) else None

    def short_url(self, link: Link) -> str:
        return self.address(link.domain, link.code)

    def address(self, domain: str, code: str) -> str:
        origin = f"https://{domain}" if domain else self.base_url
        return f"{origin}/{quote(code, safe='@/')}"

    def _view(self, domain: Domain) -> DomainView:
        return DomainView(
            *(domain.name or self._base.host, domain.root_url, domain.not_found_url),
            *(domain.apple_app_site_association, domain.asset_links),
            default=not domain.name,
            shared=not domain.workspace,
        )

    async def all(self, workspace: str | None) -> list[DomainView]:
        """None stands for all workspaces."""
        found = await (self._usable(workspace) if workspace else self._load())
        return [self._view(domain) for domain in found.values()]

    async def clean_targets(self, typed: str, targets: Targets, workspace: str) -> Targets:
        """Each target in its stored spelling. One that is empty becomes None."""
        clean_url = await self.url_cleaner(workspace, self._stored_name(typed))
        return {field: clean_url(url, field) if url else None for field, url in targets.items()}

    async def add(
        self, typed: str, targets: Targets, caller: Caller, *, shared: bool
    ) -> DomainView:
        if not typed:
            raise Invalid("name is empty.", field="name")
        home = INSTALL if shared else caller.workspace
        domain = Domain(self._stored_name(typed), **targets, workspace=home)
        if re.search(r"(^|\.)-|-(\.|$)", domain.name):
            raise Invalid("No part of a host name begins or ends with a hyphen.", field="name")
        async with self._changing() as write:
            await workspaces.require(write, home)
            if domain.name == DEFAULT_DOMAIN or await _stored(write, domain.name):
                raise Taken("That domain is already configured.", field="name")
            await self._save(write, caller, None, domain)
        return self._view(domain)

    async def edit(
        self, typed: str, targets: Targets, caller: Caller, *, shared: bool | None = None
    ) -> DomainView:
        """The other fields stay as they are under the write lock, so that no edit is lost."""
        async with self._changing() as write:
            old = await self._changeable(write, typed, caller)
            home = old.workspace if shared is None else INSTALL if shared else caller.workspace
            if home and home != old.workspace:
                await _refuse_to_unshare(write, old.name, home)
            await self._save(write, caller, old, domain := replace(old, **targets, workspace=home))
        return self._view(domain)

    async def remove(self, typed: str, caller: Caller, *, release_purged: bool = False) -> None:
        """A domain that has codes stays: its visitors would land on the default domain's links."""
        async with self._changing() as write:
            old = await self._changeable(write, typed, caller)
            if (name := old.name) == DEFAULT_DOMAIN:
                raise Invalid("The default domain follows HOPCOUNT_BASE_URL and cannot be removed.")
            in_use = select(links.c.code).where(catalog.on_domain(name), ~links.c.purged)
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
            await self._save(write, caller, old, None)

    @asynccontextmanager
    async def _changing(self) -> AsyncIterator[Write]:
        async with self._database.write() as write:
            yield write
        self._stale_at = 0

    async def _save(
        self, write: Write, caller: Caller, old: Domain | None, new: Domain | None
    ) -> None:
        either = [domain for domain in (old, new) if domain]
        await write.execute(delete(domains).filter_by(name=either[0].name))
        if new:
            await write.execute(insert(domains), asdict(new))
        action = "domain.added" if not old else "domain.updated" if new else "domain.removed"
        await changes.note(write, write.revision, caller.name, action, routes={})
        if old != new:
            home, name = max(domain.workspace for domain in either), self._view(either[0]).name
            await audit.record(write, home, caller.name, action, name, _audited(old), _audited(new))

    async def _changeable(self, write: Write, typed: str, caller: Caller) -> Domain:
        name = self._stored_name(typed)
        domain = await _stored(write, name) or (None if name else Domain(name))
        if not domain or not domain.serves(caller.workspace):
            raise NotFound(f"The domain {typed} is not configured.")
        if not (domain.workspace or caller.may("admin")):
            raise Forbidden("Only an admin can change a domain that all workspaces share.")
        return domain

    async def adopt_base(self) -> None:
        """When the base URL moves to a configured domain, that domain joins the default one."""
        name = self._base.hostname
        if name not in await load_domains(self._database):
            return
        ids = await self._database.rows(select(links.c.id).where(catalog.on_domain(name)))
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
            adopted = {"name": DEFAULT_DOMAIN, "workspace": INSTALL}
            await write.execute(update(domains).filter_by(name=name).values(adopted))
            # Each link has a new revision and no entry.
            await write.execute(update(install).values(trimmed=install.c.revision))
            await changes.empty_caches(write)
            last = write.revision + len(ids)
            await changes.note(write, last, None, "domain.removed", routes={}, cached=True)
        self._stale_at = 0
