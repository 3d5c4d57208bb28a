"""The catalogue of settings. Each is read from HOPCOUNT_ plus its name in capitals."""

import math
import os
import re
from collections.abc import Callable, Mapping
from dataclasses import dataclass, field, fields
from datetime import timedelta
from ipaddress import IPv4Network, IPv6Network, ip_network
from pathlib import Path
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from ada_url import URL
from platformdirs import user_data_dir

from database.url import PostgresUrl
from hopcount.sentinel_url import SentinelUrl, each_node
from links.destinations import UNSAFE_SCHEMES
from schemas.cdn import CdnUrl
from schemas.problems import Invalid
from schemas.single_sign_on import EVERYBODY, Grant, SingleSignOn
from streams.kafka_url import KafkaUrl

PREFIX = "HOPCOUNT_"

T = TypeVar("T")


class Listen(NamedTuple):
    host: str
    port: int

    def __str__(self) -> str:
        return f"[{self.host}]:{self.port}" if ":" in self.host else f"{self.host}:{self.port}"

    @property
    def is_wildcard(self) -> bool:
        return self.host in ("0.0.0.0", "::")

    @property
    def local_url(self) -> str:
        loopback = {"0.0.0.0": "127.0.0.1", "::": "::1"}
        return f"http://{Listen(loopback.get(self.host, self.host), self.port)}"


def _listen(text: str) -> Listen:
    found = re.fullmatch(r"(?:\[([0-9a-fA-F:.]+)\]|([\w.-]+)):([0-9]{1,5})", text)
    if not found or not 0 < int(found[3]) < 65536:
        raise ValueError("must be a host and a port, such as 127.0.0.1:8080")
    return Listen(found[1] or found[2], int(found[3]))


def _origin(text: str) -> str:
    url = URL(text) if URL.can_parse(text) else None
    if not url or url.protocol not in ("http:", "https:") or url.href != f"{url.origin}/":
        raise ValueError("must be an address with no path, such as https://go.example.com")
    return url.origin


def _url(*schemes: str) -> Callable[[str], str]:
    def parse(text: str) -> str:
        try:
            url = urlsplit(text)
            # PostgreSQL's URL may list several hosts, which `port` cannot read.
            valid = url.scheme in schemes and ("," in url.netloc or url.port != 0)
            if url.scheme.startswith("http"):
                valid &= bool(url.hostname) and url.port != 0
        except ValueError:
            valid = False
        if not valid:
            raise ValueError(f"must be a URL that starts with {':// or '.join(schemes)}://")
        return text

    return parse


def _postgres(text: str) -> str:
    PostgresUrl.parse(_url("postgresql", "postgres")(text))
    return text


def _redis(text: str) -> str | SentinelUrl:
    if "sentinel" in text.partition(":")[0]:
        return SentinelUrl.parse(text)
    nodes = [urlsplit(_url("redis", "rediss", "unix")(node)) for node in each_node(text)]
    if len(nodes) > 1 and nodes[0].path not in ("", "/", "/0"):
        raise ValueError("lists the nodes of a cluster, which has only the database 0")
    return text


def _number(most: int) -> Callable[[str], int]:
    def parse(text: str) -> int:
        if not re.fullmatch("[0-9]{1,9}", text) or not 1 <= int(text) <= most:
            raise ValueError(f"must be a whole number from 1 to {most}")
        return int(text)

    return parse


def _days(text: str) -> timedelta:
    return timedelta(_number(18_000)(text))


def _each(parse: Callable[[str], T]) -> Callable[[str], tuple[T, ...]]:
    return lambda text: tuple(parse(item.strip()) for item in text.split(",") if item.strip())


def _networks(text: str) -> tuple[IPv4Network | IPv6Network, ...]:
    try:
        return () if text == "none" else _each(lambda net: ip_network(net, strict=False))(text)
    except ValueError:
        raise ValueError("must be networks such as 10.0.0.0/8,::1, or none") from None


def _path(text: str) -> Path:
    return Path(text).expanduser().absolute()


def _scheme(text: str) -> str:
    scheme = text.lower().rstrip(":/")
    if not re.fullmatch("[a-z][a-z0-9+.-]*", scheme) or scheme in UNSAFE_SCHEMES:
        raise ValueError(f"cannot hold {text!r}")
    return scheme


def _key(text: str) -> str:
    if not re.fullmatch("[!-~]{8,256}", text):
        raise ValueError("must have 8 to 256 visible ASCII characters")
    return text


def _rate(text: str) -> str:
    from resilience.rates import parse_rate  # Slow to load, and most commands set no rate.

    try:
        parse_rate(text)
    except Invalid:
        raise ValueError("must be a rate such as 6000/minute") from None
    return text


def _header(text: str) -> str:
    if not re.fullmatch("[A-Za-z0-9_-]{1,64}", text) or text.lower() == "forwarded":
        raise ValueError("must name a header that holds only the value, such as X-Real-IP")
    return text


def _level(text: str) -> str:
    if text.upper() not in ("DEBUG", "INFO", "WARNING", "ERROR"):
        raise ValueError("must be debug, info, warning or error")
    return text.upper()


def _setting(
    parse: Callable[[str], object], default: str | None = None, secret: bool = False
) -> Any:
    value = None if default is None else parse(default)
    return field(default=value, repr=not secret, metadata={"parse": parse, "secret": secret})


_web = _url("http", "https")


@dataclass(frozen=True)
class Settings:
    data_dir: Path = _setting(_path, user_data_dir("hopcount"))
    listen: Listen = _setting(_listen, "127.0.0.1:8080")
    api_listen: Listen = _setting(_listen, "127.0.0.1:8081")
    probe_listen: Listen | None = _setting(_listen)
    base_url: str | None = _setting(_origin)
    api_url: str | None = _setting(_web)
    api_key: str | None = _setting(_key, secret=True)
    dashboard_url: str | None = _setting(_origin)
    workspace: str | None = _setting(str)
    workers: int | None = _setting(_number(256))
    trusted_proxies: tuple[IPv4Network | IPv6Network, ...] = _setting(_networks, "127.0.0.0/8,::1")
    address_header: str = _setting(_header, "X-Forwarded-For")
    country_header: str | None = _setting(_header)
    log_level: str = _setting(_level, "INFO")

    database_url: str | None = _setting(_postgres, secret=True)
    database_replica_url: str | None = _setting(_postgres, secret=True)
    redis_url: str | SentinelUrl | None = _setting(_redis, secret=True)
    kafka_url: KafkaUrl | None = _setting(KafkaUrl.parse, secret=True)
    clickhouse_url: str | None = _setting(_web, secret=True)
    cdn_urls: tuple[CdnUrl, ...] = _setting(_each(CdnUrl.parse), "", secret=True)
    kafka_partitions: int = _setting(_number(1000), "6")
    cache_mb: int = _setting(_number(1_000_000), "300")
    spool_mb: int | None = _setting(_number(100_000_000))

    address_days: timedelta = _setting(_days, "7")
    history_days: timedelta | None = _setting(_days)
    purge_expired_days: timedelta | None = _setting(_days)

    create_rate: str = field(default="60000/10minutes", metadata={"parse": _rate, "secret": False})
    allowed_schemes: tuple[str, ...] = _setting(_each(_scheme), "")
    blocklists: tuple[Path, ...] = _setting(_each(_path), "")
    safe_browsing_key: str | None = _setting(str, secret=True)
    safe_browsing_url: str | None = _setting(_web)

    outbound_networks: tuple[IPv4Network | IPv6Network, ...] = _setting(_networks, "none")
    check_seconds: int = _setting(_number(366 * 86_400), "86400")

    oidc_issuer: str | None = _setting(_web)
    oidc_client_id: str | None = _setting(str)
    oidc_client_secret: str | None = _setting(str, secret=True)
    oidc_domains: tuple[str, ...] = _setting(_each(lambda name: name.lstrip("@").lower()), "")
    oidc_claim: str = _setting(str, "groups")
    oidc_roles: tuple[Grant, ...] = _setting(_each(Grant.parse), "")

    geoip_db: Path | None = _setting(_path)
    geo_mirror: str | None = _setting(_web)
    maxmind_account: str | None = _setting(str)
    maxmind_key: str | None = _setting(str, secret=True)

    def __post_init__(self) -> None:
        if self.database_replica_url and not self.database_url:
            raise Invalid("HOPCOUNT_DATABASE_REPLICA_URL needs HOPCOUNT_DATABASE_URL.")
        if self.kafka_url and not self.clickhouse_url:
            raise Invalid(
                "HOPCOUNT_KAFKA_URL needs HOPCOUNT_CLICKHOUSE_URL: "
                "the embedded history cannot be shared with the store agent."
            )
        if bool(self.oidc_issuer) != bool(self.oidc_client_id):
            raise Invalid("HOPCOUNT_OIDC_ISSUER and HOPCOUNT_OIDC_CLIENT_ID go together.")
        if not self.oidc_domains and any(grant.value == EVERYBODY for grant in self.oidc_roles):
            raise Invalid(
                "* in HOPCOUNT_OIDC_ROLES needs HOPCOUNT_OIDC_DOMAINS: "
                "at a public provider it would let everybody in."
            )

    @property
    def sso(self) -> SingleSignOn | None:
        if not (self.oidc_issuer and self.oidc_client_id):
            return None
        return SingleSignOn(
            *(self.oidc_issuer, self.oidc_client_id, self.oidc_client_secret),
            *(self.oidc_domains, self.oidc_claim, self.oidc_roles),
        )

    @property
    def short_base(self) -> str:
        if not self.base_url and self.listen.is_wildcard:
            raise Invalid(f"HOPCOUNT_BASE_URL is required, as HOPCOUNT_LISTEN is {self.listen}.")
        return self.base_url or f"http://{self.listen}"

    @property
    def geo_file(self) -> Path:
        return self.geoip_db or self.data_dir / "geo" / "city.mmdb"


def _value(name: str, secret: bool, environ: Mapping[str, str]) -> str:
    text, file = environ.get(name, ""), environ.get(f"{name}_FILE") if secret else None
    if text and file:
        raise ValueError(f"and {name}_FILE are both set")
    return (Path(file).read_text() if file else text).strip()


def load(environ: Mapping[str, str] = os.environ) -> Settings:
    """An empty value means the default. No message quotes a secret."""
    values = {}
    for setting in fields(Settings):
        name = PREFIX + setting.name.upper()
        try:
            if text := _value(name, setting.metadata["secret"], environ):
                values[setting.name] = setting.metadata["parse"](text)
        except OSError as error:
            raise Invalid(f"{name} names a file that cannot be read: {error.strerror}.") from None
        except ValueError as error:
            raise Invalid(f"{name} {error}.") from None
    return Settings(**values)


def unknown_names(environ: Mapping[str, str] = os.environ) -> list[str]:
    known = {PREFIX + setting.name.upper() for setting in fields(Settings)}
    ours = (name for name in environ if name.startswith(PREFIX) and "_TEST_" not in name)
    return sorted(name for name in ours if name.removesuffix("_FILE") not in known)


def usable_cores() -> int:
    """The cores that this process may run on, within its container's quota."""
    affinity = getattr(os, "sched_getaffinity", None)
    cores = len(affinity(0)) if affinity else os.cpu_count() or 1
    try:
        quota, period = Path("/sys/fs/cgroup/cpu.max").read_text().split()
        return min(cores, math.ceil(int(quota) / int(period)))
    except (OSError, ValueError):  # No such file, or the quota is "max".
        return cores
