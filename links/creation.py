"""Storing new links. Callers that arrive together share one synced commit."""

from collections.abc import Sequence
from datetime import UTC, datetime
from itertools import chain, islice

from msgspec import Struct
from msgspec.structs import replace
from sqlalchemy import func, select, update

from accounts import workspaces
from database.bulk import among
from database.connection import Database, Write
from database.tables import destinations, idempotency_keys, install, link_tags, links, routes
from links import changes, codes, history
from links.code_holders import case_rivals, holders, rival_taken, taken
from links.domains import unknown_domain, unusable_domains
from links.rows import SELECT_LINKS, link_of, link_row, reuse_key, route_rows, tag_rows
from resilience.batching import Batcher
from schemas.caller import no_workspace
from schemas.link import Created, Link, ShortName
from schemas.problems import Conflict, Invalid, Problem, Taken, Unavailable

LEASE = 10_000
MAX_BATCH = 4000
# Turns of the event loop: enough for those just answered to ask again and join the next commit.
_LINGER = 12

Outcome = Created | Problem


class IdempotencyKey(Struct, frozen=True):
    """Makes a retried request return the first one's link."""

    token: str
    fingerprint: str


class Draft(Struct, frozen=True, gc=False):
    """A checked link that is not stored yet."""

    link: Link
    reuse: bool = False
    idempotency: IdempotencyKey | None = None
    # False for a generated code, and for an admin's import, which must keep every printed code.
    yields_to_rivals: bool = True


class Creator:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._numbers = iter(range(0))
        self._key = b""
        self._batcher = Batcher(self._commit_calls, MAX_BATCH, len, _LINGER)

    async def create(self, drafts: Sequence[Draft]) -> list[Outcome]:
        """One result for each draft, once it is on disk."""
        results = []
        for start in range(0, len(drafts), MAX_BATCH):
            results += await self._batcher.submit(drafts[start : start + MAX_BATCH])
        return results

    async def _commit_calls(self, calls: list[Sequence[Draft]]) -> list[list[Outcome]]:
        results = iter(await self._commit([draft for call in calls for draft in call]))
        return [list(islice(results, len(call))) for call in calls]

    async def _coded(self, draft: Draft) -> Draft:
        while (number := next(self._numbers, None)) is None:
            lease = update(install).values(next_number=install.c.next_number + LEASE)
            async with self._database.write() as write:
                leased = await write.execute(
                    lease.returning(install.c.next_number, install.c.code_key)
                )
                end, self._key = leased.one()
            self._numbers = iter(range(end - LEASE, end))
        link = replace(draft.link, code=codes.code_for(number, self._key))
        return replace(draft, link=link, yields_to_rivals=False)

    async def _commit(self, drafts: list[Draft]) -> list[Outcome]:
        results: dict[int, Outcome] = {}
        while todo := {i: draft for i, draft in enumerate(drafts) if i not in results}:
            coded = [d if d.link.code else await self._coded(d) for d in todo.values()]
            async with self._database.write(len(coded)) as write:
                stored = await _store(write, coded)
            for (i, draft), result in zip(todo.items(), stored, strict=True):
                # A generated code that an alias already holds is skipped.
                if draft.link.code or not isinstance(result, Taken):
                    results[i] = result
        return [results[i] for i in range(len(drafts))]


async def _earlier_requests(write: Write, drafts: list[Draft]) -> dict[str, tuple[str, Link]]:
    tokens = [draft.idempotency.token for draft in drafts if draft.idempotency]
    if not tokens:
        return {}
    query = select(idempotency_keys).where(idempotency_keys.c.token.in_(tokens))
    if not (receipts := (await write.execute(query)).all()):
        return {}
    rows = await write.execute(SELECT_LINKS.where(links.c.id.in_([r.link_id for r in receipts])))
    made = {row.id: link_of(row) for row in rows}
    if not all(receipt.link_id in made for receipt in receipts):
        raise Unavailable("A shard has not yet committed the link of an earlier request.")
    return {receipt.token: (receipt.fingerprint, made[receipt.link_id]) for receipt in receipts}


async def _reusable(write: Write, drafts: list[Draft]) -> dict[int | None, Link]:
    if not (keys := {reuse_key(draft.link) for draft in drafts if draft.reuse} - {None}):
        return {}
    oldest = select(func.min(links.c.id)).where(among(links.c.reuse_key, "keys"))
    ids = (await write.execute(oldest.group_by(links.c.reuse_key), {"keys": [*keys]})).scalars()
    rows = await write.execute(SELECT_LINKS.where(among(links.c.id, "ids")), {"ids": [*ids]})
    return {reuse_key(link): link for link in map(link_of, rows)}


def _clash(
    draft: Draft,
    names: list[ShortName],
    held: dict[ShortName, int],
    rivals: dict[ShortName, set[str]],
) -> Taken | None:
    for domain, code in names:
        if held.get((domain, code)):
            return taken(code)
        if draft.yields_to_rivals and rivals[domain, code.lower()] - {draft.link.owner_id}:
            return rival_taken(code)
    return None


async def _store(write: Write, drafts: list[Draft]) -> list[Outcome]:
    earlier = await _earlier_requests(write, drafts)
    reusable = await _reusable(write, drafts)
    names_of = [draft.link.short_names() for draft in drafts]
    held = await holders(write, chain.from_iterable(names_of))
    yielding = [name for d in drafts if d.yields_to_rivals for name in d.link.short_names()]
    rivals = await case_rivals(write, yielding)
    # Either may have gone since these drafts were checked.
    places = {(draft.link.domain, draft.link.workspace) for draft in drafts}
    unusable = await unusable_domains(write, places)
    deleted = await workspaces.deleted(write, {workspace for _, workspace in places})
    results: list[Outcome] = []
    new: list[Link] = []
    new_keys, now = [], datetime.now(UTC)
    for revision, (draft, names) in enumerate(zip(drafts, names_of, strict=True), write.revision):
        idempotency = draft.idempotency
        if idempotency and idempotency.token in earlier:
            fingerprint, link = earlier[idempotency.token]
            if link.workspace != draft.link.workspace:
                results.append(Conflict("This request's link has since left the workspace."))
            else:
                same = fingerprint == idempotency.fingerprint
                results.append(Created(link) if same else _mismatch())
            continue
        key = reuse_key(draft.link) if draft.reuse else None
        if key in reusable:
            results.append(Created(reusable[key], reused=True))
            continue
        if draft.link.workspace in deleted:
            results.append(no_workspace(draft.link.workspace))
            continue
        if unusable and (draft.link.domain, draft.link.workspace) in unusable:
            results.append(unknown_domain(draft.link.domain))
            continue
        if refusal := _clash(draft, names, held, rivals):
            results.append(refusal)
            continue
        link = replace(draft.link, id=revision, revision=revision)
        for domain, code in names:
            held[domain, code] = link.id
            if yielding and link.custom:
                rivals[domain, code.lower()].add(link.owner_id)
        if key is not None:
            reusable[key] = link
        if idempotency:
            earlier[idempotency.token] = (idempotency.fingerprint, link)
            new_keys.append((idempotency.token, idempotency.fingerprint, link.id, now))
        new.append(link)
        results.append(Created(link))

    await write.insert(links, [link_row(link) for link in new])
    await write.insert(routes, [row for link in new for row in route_rows(link)])
    await write.insert(link_tags, [row for link in new for row in tag_rows(link)])
    await write.insert(destinations, history.destination_rows(new))
    await write.insert(idempotency_keys, new_keys)
    await changes.note_created(write, new)
    return results


def _mismatch() -> Invalid:
    return Invalid(
        "This Idempotency-Key was used for a different request.", code="idempotency_key_reused"
    )
