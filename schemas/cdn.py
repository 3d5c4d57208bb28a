"""One of HOPCOUNT_CDN_URLS: the kind of CDN, a plus, and the URL of its purge call."""

from urllib.parse import unquote, urlsplit

from msgspec import Struct

_KINDS = ("varnish", "cloudflare", "fastly")


class CdnUrl(Struct, frozen=True):
    kind: str
    url: str
    token: str

    @classmethod
    def parse(cls, text: str) -> "CdnUrl":
        kind, _, rest = text.partition("+")
        try:
            url = urlsplit(rest)
            valid = url.scheme in ("http", "https") and url.hostname and url.port != 0
        except ValueError:
            valid = False
        if kind not in _KINDS or not valid:
            raise ValueError("must be URLs after varnish+, cloudflare+ or fastly+")
        token, _, host = url.netloc.rpartition("@")
        if bool(token) == (kind == "varnish") or not unquote(token).isprintable():
            raise ValueError("needs a token, as in https://TOKEN@host, but for Varnish none")
        return cls(kind, url._replace(netloc=host).geturl(), unquote(token))
