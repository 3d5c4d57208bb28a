"""HOPCOUNT_REDIS_URL with several hosts: the nodes of a cluster, or Sentinels.

redis[s]://[user:password@]host[:port],host[:port]
redis[s]+sentinel://[user:password@]host[:port][,host[:port]]/service[/database]?sentinel_password=
"""

import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, unquote, urlencode

_SERVER = re.compile(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+))(?::([0-9]{1,5}))?")
_PARTS = re.compile(r"(rediss?)\+sentinel://([^/?#]*@)?([^/?#]+)/([^/?#]+)(?:/([0-9]*))?(\?[^#]*)?")
_TLS_OPTIONS = (
    *("ssl_ca_certs", "ssl_certfile", "ssl_keyfile", "ssl_cert_reqs", "ssl_check_hostname"),
)
_FORM = "must look like redis+sentinel://:password@host:26379,host2:26379/service/0"


def each_node(url: str) -> list[str]:
    """A URL for each of its hosts."""
    found = re.fullmatch(r"(rediss?://(?:[^/?#]*@)?)([^/?#]*)(.*)", url, re.DOTALL)
    return [found[1] + host + found[3] for host in found[2].split(",")] if found else [url]


def _server(text: str) -> tuple[str, int]:
    found = _SERVER.fullmatch(text)
    if not found or not 0 < (port := int(found[3] or 26379)) < 65536:
        raise ValueError(_FORM)
    return found[1] or found[2], port


@dataclass(frozen=True, repr=False)
class SentinelUrl:
    sentinels: tuple[tuple[str, int], ...]
    service: str
    redis_url: str  # A plain URL with no host: the login, the database and the TLS options.
    sentinel_username: str | None
    sentinel_password: str | None

    @classmethod
    def parse(cls, text: str) -> "SentinelUrl":
        if not (found := _PARTS.fullmatch(text)):
            raise ValueError(_FORM)
        scheme, login, servers, service, database, query = found.groups("")
        options = dict(parse_qsl(query[1:]))
        user, password = (options.pop(f"sentinel_{n}", None) for n in ("username", "password"))
        if options.keys() - set(_TLS_OPTIONS if scheme == "rediss" else ()):
            raise ValueError(
                "takes only the options sentinel_username, sentinel_password and, "
                f"with rediss+sentinel://, {', '.join(_TLS_OPTIONS)}"
            )
        sentinels = tuple(map(_server, servers.split(",")))
        plain = f"{scheme}://{login}/{database}?{urlencode(options)}"
        return cls(sentinels, unquote(service), plain, user, password)
