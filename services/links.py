"""What a caller can do to links. The API, the dashboard and the importer all come through here."""

import hmac
from collections.abc import Callable, Collection, Sequence
from datetime import UTC, datetime, timedelta
from functools import partial
from typing import Any, TypeVar

import msgspec
from msgspec import UNSET
from msgspec.structs import asdict, replace

from links import aliases, catalog, codes, edits, sifted
from links.creation import Creator, Draft, IdempotencyKey
from links.passwords import hash_password
from links.routing import rules
from links.screening import abuse
from links.screening.screen import Screen, listed_destination
from links.validation import clean_link, clean_text
from resilience.batching import Refills
from resilience.limiter import Limiter
from resilience.rates import parse_rate
from schemas.caller import Caller
from schemas.link import (
    MAX_OTHER_CODES,
    Created,
    Link,
    LinkOptions,
    LinkPage,
    LinkPatch,
    LinkView,
    Listing,
    NewLink,
    Selection,
    Sifting,
    Trial,
)
from schemas.problems import FieldName, Invalid, NotFound, Problem, TooLarge
from services.reports.ranking import most_clicked
from services.stores import Stores

Which = TypeVar("Which", bound=Selection)

MOST_TAGS = 200  # In a menu.
_OPTIONS = LinkOptions.__struct_fields__
_LATER_OPTIONS = ("track_conversions", "card")  # Than release 0.1.
_DEFAULTS = asdict(LinkOptions(long_url=""))
_HIDDEN = set(Link.__struct_fields__) - set(LinkView.__struct_fields__)


def _expiry(date: datetime | None, ttl: int | None, now: datetime) -> datetime | None:
    if date and ttl:
        raise Invalid("Give expiration_date or ttl, not both.", field="ttl")
    return now + timedelta(seconds=ttl) if ttl else date


def _refuse_listed(link: Link, listed: dict[str, str]) -> None:
    for url in link.destinations():
        if url in listed:
            field = "fallback_url" if url == link.fallback_url else "rules"
            raise listed_destination(
                url, listed[url], "long_url" if url == link.long_url else field
            )


def _renamed(link: Link, alias: str) -> Link:
    if alias == link.code:
        return link
    others = (*(code for code in link.other_codes if code != alias), link.code)
    if len(others) > MAX_OTHER_CODES:
        raise Invalid(f"A link keeps at most {MAX_OTHER_CODES} codes.", field="custom_alias")
    return replace(link, code=alias, other_codes=others, custom=True)


class LinkService:
    def __init__(self, stores: Stores, screen: Screen, limiter: Limiter, create_rate: str) -> None:
        self._database, self._domains, self._secret = stores.database, stores.domains, stores.secret
        self._screen, self._limiter, self._create_rate = screen, limiter, create_rate
        self._stores, self._creator = stores, Creator(stores.database)
        self._refills = Refills()

    def view(self, link: Link) -> LinkView:
        shown = asdict(link)
        for name in _HIDDEN:
            del shown[name]
        shown["domain"] = link.domain or None
        return LinkView(
            **shown,
            short_url=self._domains.short_url(link),
            custom_alias=link.code if link.custom else None,
            status=link.status(datetime.now(UTC)),
            protected=link.password_hash is not None,
        )

    async def get(
        self,
        caller: Caller,
        code: str,
        domain: str | None = None,
        *,
        deleted: bool = False,
        purged: bool = False,
    ) -> Link:
        caller.require("read")
        code = aliases.normalize(code)
        stored_domain = await self._domains.resolve(domain, caller.workspace)
        found = await catalog.find_many(self._database, stored_domain, [code])
        link = found.get(code)
        if not link or not caller.sees(link) or (link.purged and not purged):
            raise NotFound(f"There is no link with the code {code[:128]!r}.")
        if link.deleted_at and not deleted:
            raise NotFound(f"The link {code!r} is deleted. It can be restored.", code="deleted")
        return link

    async def by_ids(self, caller: Caller, ids: Collection[int]) -> dict[int, Link]:
        """Those that exist, deleted and purged ones too."""
        caller.require("read")
        found = await catalog.by_id(self._database, ids)
        return {link_id: link for link_id, link in found.items() if caller.sees(link)}

    async def page(self, caller: Caller, listing: Listing) -> LinkPage:
        caller.require("read")
        workspace, listing = caller.workspace, await self.as_stored(caller, listing)
        if listing.sort == "clicks":
            ranked, cursor = await most_clicked(self._stores, workspace, listing)
            return LinkPage([replace(self.view(link), clicks=n) for link, n in ranked], cursor)
        links, cursor = await catalog.page(self._database, workspace, listing)
        return LinkPage([self.view(link) for link in links], cursor)

    async def as_stored(self, caller: Caller, which: Which) -> Which:
        """With the domain's stored name. A search for a short URL becomes one for its link."""
        caller.require("read")
        domains, workspace = self._domains, caller.workspace
        domain = await domains.resolve(which.domain, workspace) if which.domain else None
        if not which.ids and (name := await domains.own_code(which.q, workspace)):
            found = await catalog.find_many(self._database, name[0], [aliases.normalize(name[1])])
            ids = ",".join(str(link.id) for link in found.values() if caller.sees(link))
            which = replace(which, q="" if ids else name[1], ids=ids)
        return replace(which, domain=domain)

    async def stored_url(self, caller: Caller, url: str) -> str:
        caller.require("write")
        return (await self._domains.url_cleaner(caller.workspace))(url, "long_url")

    async def count(self, caller: Caller, which: Selection) -> int:
        listing = Listing(**(await self.as_stored(caller, which)).filters)
        return await sifted.count(self._database, caller.workspace, listing, Sifting())

    async def chosen(self, caller: Caller, which: Selection, most: int) -> list[Link]:
        found: list[Link] = []
        which = await self.as_stored(caller, which)
        async for batch in catalog.selected(self._database, caller.workspace, which):
            if len(found := found + batch) > most:
                raise TooLarge(f"That is more than {most:,} links. Take a part of them at a time.")
        return found

    async def tags(self, caller: Caller, start: str = "", limit: int = MOST_TAGS) -> list[str]:
        caller.require("read")
        return await catalog.tags(self._database, caller.workspace, start, limit)

    async def try_rules(
        self, caller: Caller, new: NewLink, trial: Trial
    ) -> list[tuple[str, str, float]]:
        """Where this visitor would be sent, under which label and with what chance."""
        caller.require("write")
        clean_url = await self._domains.url_cleaner(caller.workspace)
        rules.refuse_idle(cleaned := rules.clean_rules(new.rules, clean_url))
        country, language = trial.country.upper(), trial.language.lower()
        visitor = rules.Visitor(b"", country, trial.device, trial.os, language)
        found = rules.outcomes(cleaned, visitor, (trial.time or datetime.now(UTC)).timestamp())
        return found or [(clean_url(new.long_url, "long_url"), "", 1)]

    async def create(
        self, caller: Caller, new: NewLink, idempotency_key: str | None = None
    ) -> Created:
        [result] = await self.create_many(caller, [new], idempotency_key)
        if isinstance(result, Problem):
            raise result
        return result

    async def create_many(
        self,
        caller: Caller,
        requests: Sequence[NewLink | Problem],
        idempotency_key: str | None = None,
    ) -> list[Created | Problem]:
        """One result for each request. One that could not be read keeps its place."""
        caller.require("write")
        rate = caller.create_rate or self._create_rate
        if len(requests) > parse_rate(rate).amount:
            raise Invalid(f"This key may create {rate}, which is fewer than this call holds.")
        await self._limiter.spend(rate, "new links", caller.id, len(requests))
        drafts: list[Draft | Problem] = []
        for place, new in enumerate(requests):
            token = idempotency_key and f"{caller.id}/{place}/{idempotency_key}"
            try:
                drafts.append(
                    new if isinstance(new, Problem) else await self._draft(caller, new, token)
                )
            except Invalid as problem:
                drafts.append(problem)
        checked = await self.check(caller, drafts)
        stored = iter(await self.store(caller, [d for d in checked if isinstance(d, Draft)]))
        return [next(stored) if isinstance(draft, Draft) else draft for draft in checked]

    async def _draft(self, caller: Caller, new: NewLink, token: str | None) -> Draft:
        now = datetime.now(UTC)
        if new.expiration_date and new.expiration_date <= now:
            raise Invalid(FieldName("expiration_date"), " is in the past.", field="expiration_date")
        if new.custom_alias is not None and new.code_length:
            raise Invalid(
                *(
                    "Give ",
                    FieldName("custom_alias"),
                    " or ",
                    FieldName("code_length"),
                    ", not both.",
                ),
                field="code_length",
            )
        if new.rules:
            rules.refuse_idle(new.rules)
        code = ""
        if new.custom_alias is not None:
            code = aliases.clean_alias(new.custom_alias)
        elif new.code_length and new.code_length > codes.LENGTH:
            code = codes.random_code(new.code_length)
        options = {name: getattr(new, name) for name in _OPTIONS}
        options["expiration_date"] = _expiry(new.expiration_date, new.ttl, now)
        link = Link(
            **options,
            domain=await self._domains.resolve(new.domain, caller.workspace),
            code=code,
            custom=new.custom_alias is not None,
            password_hash=new.password and await hash_password(new.password),
            created_at=now,
            created_by=caller.name,
            workspace=caller.workspace,
        )
        if not token:
            return Draft(link, new.reuse)
        # Stored fingerprints must still match, so a later option counts only when it is set.
        asked = {n: value for n, value in asdict(new).items() if value or n not in _LATER_OPTIONS}
        # Keyed, since the request may hold a password.
        fingerprint = hmac.digest(self._secret, msgspec.json.encode(asked), "sha256").hex()
        return Draft(link, new.reuse, IdempotencyKey(token, fingerprint))

    async def check(
        self, caller: Caller, drafts: Sequence[Draft | Problem], *, to_domains: bool = False
    ) -> list[Draft | Problem]:
        """Each draft in its stored spelling, or why it is refused. Writes nothing.

        `to_domains` lets a destination be on a domain that was added.
        """
        caller.require("write")
        cleaner = partial(self._domains.url_cleaner, caller.workspace)
        if to_domains:
            clean_url = self._domains.cleaner_for(())
        else:
            clean_url = await self._refills.read("domains", cleaner)
        clean = partial(clean_link, clean_url=clean_url)
        cleaned = [_attempt(draft, clean) for draft in drafts]
        if not (self._screen.blocklists or self._screen.google):
            return cleaned
        urls = {url for d in cleaned if isinstance(d, Draft) for url in d.link.destinations()}
        listed = await self._screen.listed(urls)

        def screened(link: Link) -> Link:
            if not link.blocked:
                _refuse_listed(link, listed)
            return link

        return [_attempt(draft, screened) for draft in cleaned] if listed else cleaned

    async def store(self, caller: Caller, checked: Sequence[Draft]) -> list[Created | Problem]:
        """Takes what `check` returned, with no rate limit. Its codes must be clean already."""
        caller.require("write")
        assert all(caller.sees(draft.link) for draft in checked)
        return await self._creator.create(checked)

    async def _change(self, caller: Caller, link: Link, change: Callable[[Link], Link]) -> Link:
        def unless_purged(current: Link) -> Link:
            caller.require_owner(current)
            if current.purged:
                raise NotFound("This link has been purged.")
            return change(current)

        return await edits.edit(self._database, link.id, unless_purged, caller.name)

    async def edit(self, caller: Caller, link: Link, patch: LinkPatch) -> Link:
        caller.require_owner(link)
        given = {name: value for name, value in asdict(patch).items() if value is not UNSET}
        changes: dict[str, Any] = {
            name: _DEFAULTS[name] if value is None else value
            for name, value in given.items()
            if name in _OPTIONS
        }
        if changes.get("rules", link.rules) != link.rules:
            rules.refuse_idle(changes["rules"])
        if "ttl" in given:
            date = given.get("expiration_date")
            changes["expiration_date"] = _expiry(date, given["ttl"], datetime.now(UTC))
        if "password" in given:
            changes["password_hash"] = given["password"] and await hash_password(given["password"])
        alias = None if patch.custom_alias is UNSET else aliases.clean_alias(patch.custom_alias)
        clean_url = await self._domains.url_cleaner(caller.workspace)

        def patched(old: Link) -> Link:
            # A destination that stays may be on a host that has become one of ours since.
            kept = old.destinations()
            return clean_link(
                _renamed(replace(old, **changes), alias or old.code),
                lambda url, field: url if url in kept else clean_url(url, field),
            )

        # Screening may call out, so it cannot wait for the write lock.
        preview = patched(link)
        _refuse_listed(preview, await self._screen.listed(preview.destinations()))
        return await self._change(caller, link, patched)

    async def delete(self, caller: Caller, link: Link) -> Link:
        caller.require_owner(link)
        now = datetime.now(UTC)
        return await self._change(caller, link, lambda old: replace(old, deleted_at=now))

    async def restore(self, caller: Caller, link: Link) -> Link:
        caller.require_owner(link)
        await self.restorable(caller, [link])
        return await self._change(caller, link, lambda old: replace(old, deleted_at=None))

    async def block(self, caller: Caller, link: Link, reason: str | None) -> Link:
        """A reason of None lifts the block."""
        caller.require("admin")
        reason = reason and clean_text(reason, "reason")
        link = await self._change(caller, link, lambda old: replace(old, blocked=reason))
        await abuse.settle_reports(self._database, link.id, is_blocked=bool(reason))
        return link

    async def restorable(self, caller: Caller, links: Sequence[Link]) -> None:
        """Raises unless all of them may come back."""
        caller.require("write")
        listed = await self._screen.listed({url for link in links for url in link.destinations()})
        for link in links:
            _refuse_listed(link, listed)

    async def release(self, caller: Caller, link: Link, code: str) -> None:
        caller.require_link(link, "admin")
        await edits.release(
            self._database, link.id, aliases.normalize(code), datetime.now(UTC), caller.name
        )


def _attempt(draft: Draft | Problem, step: Callable[[Link], Link]) -> Draft | Problem:
    try:
        return draft if isinstance(draft, Problem) else replace(draft, link=step(draft.link))
    except Invalid as problem:
        return problem
