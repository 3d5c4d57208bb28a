"""The API's reference, drawn from its OpenAPI document."""

from collections.abc import Mapping
from typing import Any

from aiohttp import web

from api.app import openapi_document
from dashboard.pages import Pages
from dashboard.rendering import html

pages = Pages()

_LIMITS = {"minimum": "from", "maximum": "to", "maxLength": "up to", "maxItems": "up to"}


def _words(schema: Mapping[str, Any]) -> list[tuple[str, bool]]:
    """A type in words, each with whether it names a record."""
    if "$ref" in schema:
        return [(schema["$ref"].rpartition("/")[2], True)]
    if choices := schema.get("anyOf"):
        return [word for each in choices for word in [("or", False), *_words(each)]][1:]
    if values := schema.get("enum"):
        return [(", ".join(map(str, values)), False)]
    if schema.get("type") == "array":
        return [("list of", False), *_words(schema.get("items") or {})]
    limits = [f"{word} {schema[name]:,}" for name, word in _LIMITS.items() if name in schema]
    return [(" ".join([schema.get("format") or schema.get("type") or "anything", *limits]), False)]


@pages.open("GET /reference")
async def reference(request: web.Request) -> web.Response:
    return html("reference", 200, spec=openapi_document(), words=_words, viewer=None)
