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

from collections import Counter
from collections.abc import Mapping, Sequence
from hashlib import blake2b
from typing import NamedTuple

from clickhouse.lookup import StoredId
from schemas.click import Hit
from services.transfer.disk_map import DiskMap
from streams.labels import DAY, without_address
from visitors.addresses import without_addresses

_IMPORTED = 1 << 31


class Line(NamedTuple):
    hit: Hit
    content: str  # The same however the file was saved.


class Numbered(NamedTuple):
    """A hit with the id that its click will have."""

    segment: int
    position: int
    hit: Hit


def salts_of_key(salts: Mapping[int, bytes], name: str) -> dict[int, bytes]:
    """Visitors too are hashed under these, or a key could import guesses and look for a match."""
    person = name.encode()
    return {day: blake2b(person, key=salt, digest_size=16).digest() for day, salt in salts.items()}


def _hash(key: bytes, text: str, bits: int) -> int:
    return int.from_bytes(blake2b(text.encode(), key=key, digest_size=8).digest()) >> 64 - bits


class ClickIds:
    """For one pass over one file. `seen` counts what its earlier batches held."""

    def __init__(self, secret: bytes, seen: DiskMap[int, int]) -> None:
        self._secret, self._seen = secret, seen

    def new_hits(
        self, lines: Sequence[Line], salts: Mapping[int, bytes], stored: Sequence[StoredId]
    ) -> dict[int, Numbered]:
        """Those that are not among `stored` yet, by their place in `lines`."""
        salt_tags = {day: _hash(salt, "tag", 24) for day, salt in salts.items()}
        present = {(each.segment, each.position) for each in stored}
        unclaimed = Counter(self._kind_of(each, salt_tags) for each in stored)
        texts = [f"{hit.link_id} {content}" for hit, content in lines]
        wholes = [_hash(self._secret, text, 63) for text in texts]
        counts = Counter(self._seen.read({*wholes, *unclaimed}))
        new = {}
        for place, ((hit, _), text, whole) in enumerate(zip(lines, texts, wholes, strict=True)):
            day, agent = hit.time // DAY, without_address(hit).agent
            # The agent apart, as a version such as 126.0.0.0 looks like an address too.
            masked = without_addresses(text.replace(hit.address or "\0", ""))
            outline = _hash(self._secret, agent + masked, 24)
            exact = _hash(salts[day], f"{counts[whole]} {text}", 47)
            counts[whole] += 1
            segment = outline << 40 | salt_tags[day] << 16 | exact >> 31
            position = _IMPORTED | exact % _IMPORTED
            if (segment, position) in present:
                continue
            kinds = (
                (self._kind(hit.link_id, hit.time, x) for x in (outline, agent)) if stored else ()
            )
            if kind := next((k for k in kinds if counts[k] < unclaimed[k]), None):
                counts[kind] += 1
            else:
                new[place] = Numbered(segment, position, hit)
        self._seen.write(counts)
        return new

    def _kind_of(self, click: StoredId, salt_tags: Mapping[int, int]) -> int:
        """What a line must agree in to claim it. 0 if only its own line can."""
        if not click.position & _IMPORTED:
            # The first release gave imported clicks ids like those of live ones.
            return self._kind(click.link_id, click.time, click.agent)
        if (click.segment >> 16) % 2**24 == salt_tags[click.time // DAY]:
            return 0
        return self._kind(click.link_id, click.time, click.segment >> 40)

    def _kind(self, link_id: int, time: int, mark: int | str) -> int:
        return _hash(self._secret, f"kind {link_id} {time} {mark!r}", 63)
