"""Storing new links. Callers that arrive together share one synced commit."""

import asyncio
from collections.abc import Sequence
from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import delete, insert, select, update

from database.connection import Database, Write
from database.tables import domains, idempotency_keys, install, link_tags, links, routes
from links import codes
from links.code_holders import case_rivals, holders, rival_taken, taken
from links.domains import unknown_domain
from links.rows import SELECT_LINKS, link_of, link_row, reuse_key, route_rows, tag_rows
from resilience.batching import Batcher
from schemas.link import DEFAULT_DOMAIN, Created, Link, ShortName
from schemas.problems import Invalid, Problem, Taken

LEASE = 10_000
MAX_BATCH = 1000


class IdempotencyKey(Struct, frozen=True):
    """Makes a retried request return the first one's link."""

    token: str
    fingerprint: str


class Draft(Struct, frozen=True):
    """A checked link that is not stored yet."""

    link: Link
    reuse: bool = False
    idempotency: IdempotencyKey | None = None
    # False for a generated code, and for an admin's import, which must keep every printed code.
    yields_to_rivals: bool = True


class Creator:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._numbers = range(0)
        self._key = b""
        self._batcher = Batcher(self._commit, MAX_BATCH)

    async def create(self, drafts: Sequence[Draft]) -> list[Created | Problem]:
        """One result for each draft, once it is on disk."""
        return await asyncio.gather(*map(self._batcher.submit, drafts))

    async def _next_code(self) -> str:
        if not self._numbers:
            lease = update(install).values(next_number=install.c.next_number + LEASE)
            [(end, self._key)] = await self._database.rows(
                lease.returning(install.c.next_number, install.c.code_key)
            )
            self._numbers = range(end - LEASE, end)
        number, self._numbers = self._numbers[0], self._numbers[1:]
        return codes.code_for(number, self._key)

    async def _coded(self, draft: Draft) -> Draft:
        link = replace(draft.link, code=await self._next_code())
        return replace(draft, link=link, yields_to_rivals=False)

    async def _commit(self, drafts: list[Draft]) -> list[Created | Problem]:
        results: dict[int, Created | Problem] = {}
        while todo := {i: draft for i, draft in enumerate(drafts) if i not in results}:
            coded = {i: d if d.link.code else await self._coded(d) for i, d in todo.items()}
            async with self._database.write(len(coded)) as write:
                stored = await _store(write, list(coded.values()))
            for (i, draft), result in zip(todo.items(), stored, strict=True):
                # A generated code that an alias already holds is skipped.
                if draft.link.code or not isinstance(result, Taken):
                    results[i] = result
        return [results[i] for i in range(len(drafts))]


async def _earlier_requests(write: Write, drafts: list[Draft]) -> dict[str, tuple[str, Link]]:
    tokens = [draft.idempotency.token for draft in drafts if draft.idempotency]
    if not tokens:
        return {}
    query = SELECT_LINKS.add_columns(idempotency_keys.c.token, idempotency_keys.c.fingerprint)
    query = query.where(
        idempotency_keys.c.link_id == links.c.id, idempotency_keys.c.token.in_(tokens)
    )
    return {row.token: (row.fingerprint, link_of(row)) for row in await write.execute(query)}


async def _reusable(write: Write, drafts: list[Draft]) -> dict[int | None, Link]:
    found: dict[int | None, Link] = {}
    for key in {reuse_key(draft.link) for draft in drafts if draft.reuse} - {None}:
        oldest = SELECT_LINKS.where(links.c.reuse_key == key).order_by(links.c.id).limit(1)
        if row := (await write.execute(oldest)).first():
            found[key] = link_of(row)
    return found


async def _removed_domains(write: Write, names: set[str]) -> set[str]:
    """One may have gone since its drafts were checked."""
    if names := names - {DEFAULT_DOMAIN}:
        kept = await write.execute(select(domains.c.name).where(domains.c.name.in_(names)))
        return names - set(kept.scalars())
    return names


def _clash(
    draft: Draft, held: dict[ShortName, int | None], rivals: dict[ShortName, set[str]]
) -> Taken | None:
    for domain, code in draft.link.short_names():
        if held.get((domain, code)):
            return taken(code)
        if draft.yields_to_rivals and rivals[domain, code.lower()] - {draft.link.created_by}:
            return rival_taken(code)
    return None


async def _store(write: Write, drafts: list[Draft]) -> list[Created | Problem]:
    earlier = await _earlier_requests(write, drafts)
    reusable = await _reusable(write, drafts)
    held = await holders(write, (a for draft in drafts for a in draft.link.short_names()))
    released = {name for name, holder in held.items() if holder is None}
    rivals = await case_rivals(
        write, (name for d in drafts if d.yields_to_rivals for name in d.link.short_names())
    )
    removed = await _removed_domains(write, {draft.link.domain for draft in drafts})
    results: list[Created | Problem] = []
    new: list[Link] = []
    new_keys = []
    for revision, draft in enumerate(drafts, write.revision):
        idempotency = draft.idempotency
        if idempotency and idempotency.token in earlier:
            fingerprint, link = earlier[idempotency.token]
            results.append(Created(link) if fingerprint == idempotency.fingerprint else _mismatch())
            continue
        key = reuse_key(draft.link) if draft.reuse else None
        if key in reusable:
            results.append(Created(reusable[key], reused=True))
            continue
        if draft.link.domain in removed:
            results.append(unknown_domain(draft.link.domain))
            continue
        if refusal := _clash(draft, held, rivals):
            results.append(refusal)
            continue
        link = replace(draft.link, id=revision, revision=revision)
        held |= dict.fromkeys(link.short_names(), link.id)
        for domain, code in link.short_names() if link.custom else ():
            rivals[domain, code.lower()].add(link.created_by)
        if key is not None:
            reusable[key] = link
        if idempotency:
            earlier[idempotency.token] = (idempotency.fingerprint, link)
            new_keys.append(
                {
                    "token": idempotency.token,
                    "fingerprint": idempotency.fingerprint,
                    "link_id": link.id,
                }
            )
        new.append(link)
        results.append(Created(link))

    new_routes = [{**row, "edited": None} for link in new for row in route_rows(link)]
    for row in new_routes:
        if (row["domain"], row["code"]) in released:
            # The release stays in the change log, for workers that have not read it yet.
            old = delete(routes).filter_by(domain=row["domain"], code=row["code"])
            row["edited"] = (await write.execute(old.returning(routes.c.edited))).scalar_one()
    for statement, rows in (
        (insert(links), [link_row(link) for link in new]),
        (insert(routes), new_routes),
        (insert(link_tags), [row for link in new for row in tag_rows(link)]),
        (insert(idempotency_keys).values(created_at=datetime.now(UTC)), new_keys),
    ):
        if rows:
            await write.execute(statement, rows)
    return results


def _mismatch() -> Invalid:
    return Invalid(
        "This Idempotency-Key was used for a different request.", code="idempotency_key_reused"
    )
