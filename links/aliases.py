"""Which texts can be a code, and which codes a mistyped one may mean."""

import re
import unicodedata
from typing import NamedTuple

from schemas.problems import Invalid

MAX_LENGTH = 128
RESERVED = frozenset({"api", "robots.txt", "favicon.ico", ".well-known"})

# What sticks to a link at the end of a sentence, in Latin and in CJK text.
_TRAILING = "/.,;:!?)]}>'\"*\u2019\u201d\u2026\u3001\u3002\uff01\uff09\uff0c"
# What a document or a mail program puts in and around a link. No code can hold any of it.
_SPACES = " \t\r\n\xa0\u1680\u2028\u2029\u202f\u205f\u3000" + "".join(
    map(chr, range(0x2000, 0x200B))
)
_INVISIBLE = re.compile("[\xad\u200b\u200c\u200e\u200f\u202a-\u202e\u2060-\u2069\ufeff]")
_ASCII = re.compile(r"[A-Za-z0-9_.~@/-]*")
# Emoji are put together with the zero-width joiner and with tag characters.
_EMOJI_GLUE = re.compile("[\u200d\U000e0020-\U000e007f]")


def _allowed(character: str) -> bool:
    if character.isascii():
        return bool(_ASCII.fullmatch(character))
    category = unicodedata.category(character)
    # Emoji newer than this Python's tables count as unassigned.
    return category[0] in "LMNS" or category == "Cn" or bool(_EMOJI_GLUE.match(character))


def objection(code: str) -> str | None:
    """Why no link can have this code."""
    if not 0 < len(code) <= MAX_LENGTH:
        return f"An alias has 1 to {MAX_LENGTH} characters."
    if not _ASCII.fullmatch(code):
        for character in code:
            if not _allowed(character):
                return f"An alias cannot hold {character!r}. Use letters, digits, emoji and -_.~@/"
    if code.endswith("."):
        return "An alias cannot end with a full stop, which reads as the end of a sentence."
    if "/" in code and {"", ".", ".."} & {*code.split("/")}:
        return "An alias needs a name before and after each slash."
    if code.lower().partition("/")[0] in RESERVED:
        return f"The alias {code!r} is reserved."
    return None


def normalize(code: str) -> str:
    return unicodedata.normalize("NFC", code)


def clean_alias(text: str) -> str:
    alias = normalize(text.strip())
    if reason := objection(alias):
        raise Invalid(reason, field="custom_alias", code="invalid_alias")
    return alias


class Reading(NamedTuple):
    """A code that a visitor may have meant."""

    code: str
    exact: bool

    def fits(self, *, is_alias: bool) -> bool:
        """Only an alias answers to capitals: generated codes may differ by case alone."""
        return self.exact or is_alias


def readings(typed: str) -> list[Reading]:
    """The codes to try, in turn."""
    # No code ends in one of these, so the exact reading need not be tried with them.
    code = typed if typed.isascii() else normalize(_INVISIBLE.sub("", typed))
    code = code.lstrip(_SPACES).rstrip(_TRAILING + _SPACES)
    if objection(code):
        return []
    if (lower := code.lower()) == code:
        return [Reading(code, True)]
    return [Reading(code, True), Reading(lower, False)]
