"""What a short domain serves besides its links."""

import asyncio
from collections.abc import Awaitable, Callable

import msgspec
from cachetools import TTLCache

from redirect import answers
from redirect.answers import Answer
from schemas.domain import APP_FILES, Domain
from schemas.image import Image

FindImage = Callable[[str], Awaitable[Image | None]]

_CACHED_BYTES = 8 * 1024 * 1024


def fixed_file(path: str, domain: Domain | None) -> Answer | None:
    if path == "robots.txt":
        return answers.robots()
    if path == ".well-known/hopcount.js":
        return answers.script()
    for field, place in APP_FILES.items():
        if path == place and (content := getattr(domain, field, None)) is not None:
            return answers.file("application/json", msgspec.json.encode(content), 300)
    return None


class Images:
    def __init__(self, find: FindImage) -> None:
        self._find = find
        self._known: TTLCache[str, Image] = TTLCache(
            _CACHED_BYTES, 60, getsizeof=lambda i: len(i.data)
        )
        self._one_at_a_time = asyncio.Lock()  # So that guesses cannot crowd out look-ups of links.

    async def answer(self, image_id: str) -> Answer:
        if not (image := self._known.get(image_id)):
            async with self._one_at_a_time:
                if not (image := self._known.get(image_id) or await self._find(image_id)):
                    return answers.not_found()
                self._known[image_id] = image
        return answers.file(image.media_type, image.data, 86_400)
