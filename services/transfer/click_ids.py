"""The ids of imported clicks: a line counts once, and no id can give its address away for good.

Of an id's 96 bits:

    24  the line without any address in it, under the install's secret
    24  the salt: the day's, mixed with the name of the importing key
     1  set, which no other click has
    47  the whole line and its number among its equals, under that salt

While the salt lasts, the same line gets the same id. Afterwards, and for any other key, nothing
stored can be held against an address. A line is then here already if a click under another salt
agrees with it in all but the address, and no earlier line of the file has claimed that click.
"""

import re
from collections import Counter
from collections.abc import Mapping, Sequence
from hashlib import blake2b

from msgspec import Struct

from clickhouse.lookup import StoredId
from schemas.click import Hit
from services.transfer.disk_map import DiskMap
from streams.labels import DAY, without_address
from visitors.addresses import without_addresses

_IMPORTED = 1 << 31
_EMPTY = blake2b(digest_size=8)  # To copy it costs less than to begin another.
_DOTTED = re.compile(r"\.\d{1,3}\.\d{1,3}\.\d")


class Line(Struct, gc=False):
    hit: Hit
    content: str  # All else that tells it from other lines, however the file was saved.


class Numbered(Struct, gc=False):
    """A hit with the id that its click will have."""

    segment: int
    position: int
    hit: Hit


def salts_of_key(salts: Mapping[int, bytes], name: str) -> dict[int, bytes]:
    """Visitors too are hashed under these, or a key could import guesses and look for a match."""
    person = name.encode()
    return {day: blake2b(person, key=salt, digest_size=16).digest() for day, salt in salts.items()}


def _hash(key: bytes, text: str) -> int:
    """Of 63 bits. A key in front is as safe with BLAKE2 as its own `key`, and costs less."""
    state = _EMPTY.copy()
    state.update(key + text.encode())
    return int.from_bytes(state.digest()) >> 1


def _masked(text: str, address: str) -> str:
    text = text.replace(address or "\0", "")
    # The search for addresses is slow, and few lines have the dots or the colons of a second one.
    if "::" in text or text.count(":") >= 7 or _DOTTED.search(text):
        return without_addresses(text)
    return text


class ClickIds:
    """For one pass over one file. `seen` counts what its earlier batches held."""

    def __init__(self, secret: bytes, seen: DiskMap[int, int]) -> None:
        self._secret, self._seen = secret, seen
        self._earliest, self._latest = 2**63, -1  # The times of those batches.

    def new_hits(
        self, lines: Sequence[Line], salts: Mapping[int, bytes], stored: Sequence[StoredId]
    ) -> dict[int, Numbered]:
        """Those that are not among `stored` yet, by their place in `lines`."""
        salt_tags = {day: _hash(salt, "tag") >> 39 for day, salt in salts.items()}
        present = {(each.segment, each.position) for each in stored}
        unclaimed = Counter(self._kind_of(each, salt_tags) for each in stored)
        taken = {(each.link_id, each.time) for each in stored}
        wholes = [
            _hash(salts[hit.time // DAY], f"{hit.link_id} {hit.address} {hit.agent}\n{x.content}")
            for x in lines
            for hit in [x.hit]
        ]
        counts = self._earlier(lines, wholes) | self._seen.read(unclaimed)
        new = {}
        for place, (line, whole) in enumerate(zip(lines, wholes, strict=True)):
            hit = line.hit
            day = hit.time // DAY
            agent = (without_address(hit) if hit.address in hit.agent else hit).agent
            # The agent apart, as a version such as 126.0.0.0 looks like an address too.
            masked = _masked(line.content, hit.address)
            outline = _hash(self._secret, f"{hit.link_id} {agent}\n{masked}") >> 39
            number = counts.get(whole, 0)
            counts[whole] = number + 1
            exact = (_hash(salts[day], f"again {number} {whole}") if number else whole) >> 16
            segment = outline << 40 | salt_tags[day] << 16 | exact >> 31
            position = _IMPORTED | exact % _IMPORTED
            if taken and (hit.link_id, hit.time) in taken:
                if (segment, position) in present:
                    continue
                kinds = (self._kind(hit.link_id, hit.time, mark) for mark in (outline, agent))
                if kind := next((k for k in kinds if counts.get(k, 0) < unclaimed[k]), None):
                    counts[kind] = counts.get(kind, 0) + 1
                    continue
            new[place] = Numbered(segment, position, hit)
        self._seen.write(counts)
        return new

    def _earlier(self, lines: Sequence[Line], wholes: Sequence[int]) -> dict[int, int]:
        """How often each line has come. Equal lines have one time, and most files are in order."""
        times = [line.hit.time for line in lines]
        first, last = self._earliest, self._latest
        self._earliest, self._latest = min([first, *times]), max([last, *times])
        return self._seen.read(
            {whole for whole, time in zip(wholes, times, strict=True) if first <= time <= last}
        )

    def _kind_of(self, click: StoredId, salt_tags: Mapping[int, int]) -> int:
        """What a line must agree in to claim it. 0 if only its own line can."""
        if not click.position & _IMPORTED:
            # The first release gave imported clicks ids like those of live ones.
            return self._kind(click.link_id, click.time, click.agent)
        if (click.segment >> 16) % 2**24 == salt_tags[click.time // DAY]:
            return 0
        return self._kind(click.link_id, click.time, click.segment >> 40)

    def _kind(self, link_id: int, time: int, mark: int | str) -> int:
        return _hash(self._secret, f"kind {link_id} {time} {mark!r}")
