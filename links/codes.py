"""Generated codes: a number, sent through a keyed permutation, in base 62."""

import secrets
import string
from hashlib import blake2b

ALPHABET = string.digits + string.ascii_uppercase + string.ascii_lowercase
LENGTH = 7
SPACE = 62**LENGTH

_HALF_BITS = 21  # 2**42 is the least even power of two that holds SPACE.
_HALF_MASK = (1 << _HALF_BITS) - 1
_ROUNDS = 8
_PLACES = [62**power for power in reversed(range(LENGTH))]


def permute(number: int, key: bytes) -> int:
    """A Feistel network over 42 bits, walked until the result is back inside SPACE."""
    keyed = blake2b(key=key, digest_size=4)  # Copying it is faster than making another.
    while True:
        left, right = number >> _HALF_BITS, number & _HALF_MASK
        for turn in range(_ROUNDS):
            hashed = keyed.copy()
            hashed.update((right << 8 | turn).to_bytes(4))
            left, right = right, left ^ (int.from_bytes(hashed.digest()) & _HALF_MASK)
        number = left << _HALF_BITS | right
        if number < SPACE:
            return number


def code_for(number: int, key: bytes) -> str:
    value = permute(number % SPACE, key)  # Each start skips numbers, so they can run out.
    return "".join([ALPHABET[value // place % 62] for place in _PLACES])


def random_code(length: int) -> str:
    return "".join(secrets.choice(ALPHABET) for _ in range(length))
