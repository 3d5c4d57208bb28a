"""Changing many links at once: by a filter, or by a tag."""

from typing import Annotated

from msgspec import Meta, Struct

from api.endpoints import Call, Routes
from schemas.link import Batch, Changed, SearchText, TagPatch

routes = Routes()


class TagPaging(Struct, frozen=True, forbid_unknown_fields=True):
    cursor: SearchText = ""
    limit: Annotated[int, Meta(ge=1, le=1000)] = 200


class TagPage(Struct, frozen=True):
    items: list[str]
    next: str | None


@routes.add("POST /urls/batch", "write")
async def change_links(call: Call, body: Batch) -> Changed:
    """Tag, expire, move, delete or restore up to 100,000 links."""
    return await call.services.batches.change(call.caller, body)


@routes.add("GET /tags", "read")
async def list_tags(call: Call, query: TagPaging) -> TagPage:
    """The tags that are in use, in order."""
    tags = await call.services.links.tags(call.caller, query.cursor, query.limit + 1)
    return TagPage(tags[: query.limit], next(iter(tags[query.limit :]), None))


@routes.add("PATCH /tags/{tag}", "edit")
async def rename_tag(call: Call, tag: str, body: TagPatch) -> Changed:
    """Rename a tag, or merge it into another."""
    return await call.services.batches.rename_tag(call.caller, tag, body.name)


@routes.add("DELETE /tags/{tag}", "edit")
async def delete_tag(call: Call, tag: str) -> Changed:
    """Take a tag off every link."""
    return await call.services.batches.rename_tag(call.caller, tag, None)
