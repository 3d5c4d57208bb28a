"""Reading a short URL as people paste it."""

import re
from urllib.parse import unquote

_PARTS = re.compile(r"(?:(?:https?:)?//)?([^/?#]*)/?([^?#]*)", re.IGNORECASE)


def split_short_url(text: str) -> tuple[str, str]:
    """Its host, as it is written, and its code. It needs no scheme."""
    found = _PARTS.match(text.strip())
    assert found  # Every part of the pattern is optional.
    return found[1], unquote(found[2].rstrip("/"))
