"""The id that a click carries to its destination. It names the click, and nothing of the visitor.

It is signed, so a conversion can be checked before its click is stored, or with the history down.
"""

import hmac
import re
from base64 import urlsafe_b64decode, urlsafe_b64encode
from functools import lru_cache
from hashlib import blake2b
from typing import NamedTuple

PARAMETER = "hop_id"

_FORM = re.compile(r"[A-Za-z0-9_-]{40}")
_BODY_BYTES = 18


class Tracked(NamedTuple):
    link_id: int
    time: int  # Milliseconds since the epoch.
    token: int  # 32 random bits, and never 0.


@lru_cache(maxsize=4)
def _keyed(key: bytes) -> blake2b:
    return blake2b(key=key, person=b"hop_id", digest_size=12)


def hop_id(key: bytes, link_id: int, time: int, token: int) -> str:
    body = ((token << 48 | time) << 64 | link_id).to_bytes(_BODY_BYTES)
    signature = _keyed(key).copy()  # Faster than to begin one.
    signature.update(body)
    return urlsafe_b64encode(signature.digest() + body).decode()


def read_hop_id(key: bytes, text: str) -> Tracked | None:
    if not _FORM.fullmatch(text):
        return None
    body = int.from_bytes(urlsafe_b64decode(text)[-_BODY_BYTES:])
    click = Tracked(body % 2**64, (body >> 64) % 2**48, body >> 112)
    return click if hmac.compare_digest(hop_id(key, *click), text) else None
