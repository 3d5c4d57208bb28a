"""Storing new links. Callers that arrive together share one synced commit."""

import asyncio
from collections import defaultdict
from collections.abc import Iterable, Sequence
from datetime import UTC, datetime

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import bindparam, delete, insert, select, update

from database.connection import Database, Write
from database.tables import idempotency_keys, install, link_tags, links, routes
from links import codes
from links.rows import SELECT_LINKS, link_of, link_row, reuse_key, route_rows, tag_rows
from schemas.link import Created, Link, ShortName
from schemas.problems import Invalid, Problem, Taken

LEASE = 10_000
MAX_BATCH = 1000


_HOLDERS = select(routes.c.code, routes.c.link_id).where(
    routes.c.domain == bindparam("domain"), routes.c.code.in_(bindparam("codes", expanding=True))
)


class IdempotencyKey(Struct, frozen=True):
    """Makes a retried request return the first one's link."""

    token: str
    fingerprint: str


class Draft(Struct, frozen=True):
    """A checked link that is not stored yet."""

    link: Link
    reuse: bool = False
    idempotency: IdempotencyKey | None = None


def taken(code: str) -> Taken:
    return Taken(f"The alias {code!r} is taken.", field="custom_alias", code="alias_taken")


async def holders(write: Write, names: Iterable[ShortName]) -> dict[ShortName, int | None]:
    """The link that holds each code that was ever used: None for a released code."""
    by_domain = defaultdict(list)
    for domain, code in names:
        by_domain[domain].append(code)
    found = {}
    for domain, wanted in by_domain.items():
        for start in range(0, len(wanted), 10_000):
            values = {"domain": domain, "codes": wanted[start : start + 10_000]}
            for code, link_id in await write.execute(_HOLDERS, values):
                found[domain, code] = link_id
    return found


class Creator:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._numbers = range(0)
        self._key = b""
        self._waiting: list[tuple[Draft, asyncio.Future[Created | Problem]]] = []
        self._committer: asyncio.Task[None] | None = None

    async def create(self, drafts: Sequence[Draft]) -> list[Created | Problem]:
        """One result for each draft, once it is on disk."""
        futures = [asyncio.Future[Created | Problem]() for _ in drafts]
        self._waiting += zip(drafts, futures, strict=True)
        if not self._committer or self._committer.done():
            self._committer = asyncio.create_task(self._commit_waiting())
        return await asyncio.gather(*futures)

    async def _commit_waiting(self) -> None:
        while self._waiting:
            batch, self._waiting = self._waiting[:MAX_BATCH], self._waiting[MAX_BATCH:]
            try:
                results = await self._commit([draft for draft, _ in batch])
            except Exception as error:
                # Those who wait behind a failed batch would only time out in their turn.
                batch, self._waiting = batch + self._waiting, []
                for _, future in batch:
                    if not future.done():
                        future.set_exception(error)
            else:
                for (_, future), result in zip(batch, results, strict=True):
                    if not future.done():
                        future.set_result(result)

    async def _next_code(self) -> str:
        if not self._numbers:
            lease = update(install).values(next_number=install.c.next_number + LEASE)
            [(end, self._key)] = await self._database.rows(
                lease.returning(install.c.next_number, install.c.code_key)
            )
            self._numbers = range(end - LEASE, end)
        number, self._numbers = self._numbers[0], self._numbers[1:]
        return codes.code_for(number, self._key)

    async def _commit(self, drafts: list[Draft]) -> list[Created | Problem]:
        results: dict[int, Created | Problem] = {}
        while todo := {i: draft for i, draft in enumerate(drafts) if i not in results}:
            coded = {
                i: replace(d, link=replace(d.link, code=d.link.code or await self._next_code()))
                for i, d in todo.items()
            }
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


async def _store(write: Write, drafts: list[Draft]) -> list[Created | Problem]:
    earlier = await _earlier_requests(write, drafts)
    reusable = await _reusable(write, drafts)
    held = await holders(write, (a for draft in drafts for a in draft.link.short_names()))
    released = {name for name, holder in held.items() if holder is None}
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
        if clash := next((a for a in draft.link.short_names() if held.get(a)), None):
            results.append(taken(clash[1]))
            continue
        link = replace(draft.link, id=revision, revision=revision)
        held |= dict.fromkeys(link.short_names(), link.id)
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
