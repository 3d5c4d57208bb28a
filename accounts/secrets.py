"""The random secrets of keys, sessions and one-time links. Only their digests are stored."""

from hashlib import sha256
from secrets import token_urlsafe


def new_secret() -> str:
    return token_urlsafe(32)


def digest_of(secret: str) -> str:
    # They are long and random, so a slow hash would add nothing.
    return sha256(secret.encode(errors="replace")).hexdigest()
