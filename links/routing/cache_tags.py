"""The tags on a redirect that may be cached, by which a CDN is told to drop it."""

from functools import lru_cache
from hashlib import blake2b

EVERY_LINK = "hopcount"


@lru_cache(4096)
def link_tag(key: bytes, link_id: int) -> str:
    """Keyed, as visitors may see it and an id tells when a link was made."""
    return "hc-" + blake2b(b"%d" % link_id, key=key, digest_size=8, person=b"tag").hexdigest()
