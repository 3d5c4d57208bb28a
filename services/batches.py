"""Changing many links at once, and renaming a tag on all that have it."""

from datetime import UTC, datetime

from msgspec import UNSET
from msgspec.structs import replace
from sqlalchemy import update

from database.tables import shares
from links import edits
from links.validation import clean_link, clean_text
from schemas.caller import Caller
from schemas.link import MAX_TAGS, Batch, Changed, Link, Selection
from schemas.problems import Invalid, NotFound, Problem
from services.handovers import MOST_LINKS, HandoverService
from services.links import LinkService
from services.stores import Stores
from services.webhooks import store as webhooks


class BatchService:
    def __init__(self, stores: Stores, links: LinkService, handovers: HandoverService) -> None:
        self._database, self._domains = stores.database, stores.domains
        self._links, self._handovers = links, handovers

    async def change(self, caller: Caller, batch: Batch) -> Changed:
        """If one link refuses, none is changed. A call that is cut short can be repeated."""
        caller.require("write")
        which = replace(batch.links, q=batch.links.q.strip(), domain=batch.links.domain or None)
        if which.is_everything and not batch.all:
            raise Invalid("Choose some links, or set `all` to change every one.", field="links")
        if batch == Batch(batch.links, batch.all):
            raise Invalid("Give at least one change.")
        handed = await self._handovers.change(caller, batch.to_owner, batch.to_workspace)
        links, now = await self._links.chosen(caller, batch.links, MOST_LINKS), datetime.now(UTC)
        if batch.deleted is False:
            await self._links.restorable(caller, links)

        def changed(old: Link) -> Link:
            tags = (*(tag for tag in old.tags if tag not in batch.remove_tags), *batch.add_tags)
            new = replace(old, tags=tags)
            if batch.expiration_date is not UNSET:
                new = replace(new, expiration_date=batch.expiration_date)
            if batch.deleted is not UNSET:
                new = replace(new, deleted_at=old.deleted_at or now if batch.deleted else None)
            try:
                if len((new := handed(clean_link(new, lambda url, _: url))).tags) > MAX_TAGS:
                    raise Invalid(f"A link has at most {MAX_TAGS} tags.", field="add_tags")
            except Problem as problem:
                words = f"{self._domains.short_url(old)} cannot be changed. "
                raise type(problem)(words, *problem.parts, field=problem.field) from None
            return new

        return Changed(await edits.edit_all(self._database, links, changed, caller.name))

    async def rename_tag(self, caller: Caller, tag: str, name: str | None) -> Changed:
        """None takes it off every link."""
        caller.require("edit")
        if name is not None and not (name := clean_text(name.strip(), "name")):
            raise Invalid("Give the tag a name.", field="name")
        links = await self._links.chosen(caller, Selection(tag=tag), MOST_LINKS)
        links += await self._links.chosen(caller, Selection(tag=tag, state="deleted"), MOST_LINKS)
        if not (tag and links):
            raise NotFound("No link has that tag.")
        is_new = name and await self._links.tags(caller, name, 1) != [name]

        def renamed(link: Link) -> Link:
            caller.require_owner(link)
            tags = filter(None, (name if each == tag else each for each in link.tags))
            return replace(link, tags=tuple(dict.fromkeys(tags)))

        # First, as a rename that is cut short and repeated looks like a merge. After a merge,
        # they would give away other links.
        if is_new:
            theirs = {"workspace": caller.workspace, "tag": tag}
            async with self._database.write() as write:
                await write.execute(update(shares).filter_by(**theirs).values(tag=name))
            for hook in await webhooks.find(self._database, **theirs):
                async with self._database.write() as write:
                    for old in await webhooks.locked(write, id=hook.id):
                        new = replace(old, tag=name)
                        await webhooks.save(write, old, new, caller.name, "webhook.updated")
        return Changed(await edits.edit_all(self._database, links, renamed, caller.name))
