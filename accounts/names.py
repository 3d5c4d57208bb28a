"""The names of keys, people and workspaces, in any script."""

import unicodedata

from schemas.problems import FieldName, Invalid

_JOINERS = "\u200c\u200d"  # Persian and Indic scripts need them within words.


def _is_made_of(text: str, signs: str) -> bool:
    """Letters, marks and digits, and after the first also `signs`."""
    return bool(text) and all(
        unicodedata.category(each)[0] in "LMN"
        or each == "_"
        or (place and each in signs + _JOINERS)
        for place, each in enumerate(text)
    )


def normal(text: str) -> str:
    return unicodedata.normalize("NFC", text.strip())


def key_name(text: str) -> str:
    if not _is_made_of(name := normal(text), " .@-"):
        raise Invalid("A key's name has letters, digits, spaces and . @ - _", field="name")
    return name


def slug(text: str) -> str:
    if not _is_made_of(name := normal(text.lower()), "-"):
        raise Invalid(
            "A slug has letters, digits and hyphens, such as north-america.", field="slug"
        )
    return name


def display_name(text: str) -> str:
    name = " ".join(normal(text).split())
    if any(unicodedata.category(each) in ("Cc", "Cs") for each in name):
        raise Invalid(FieldName("name"), " holds a control character.", field="name")
    return name


def email(text: str) -> str:
    # Not `lower`, which would turn a Kelvin sign into somebody else's k.
    address = "".join(c.lower() if c.lower().upper() == c else c for c in text.strip())
    user, _, host = address.rpartition("@")
    valid = _is_made_of(user, ".!#$%&'*+=?^{|}~-") and _is_made_of(host, ".-")
    if not valid or len(address) > 254:
        raise Invalid("That is not an email address.", field="email")
    return address
