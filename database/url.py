"""A PostgreSQL URL's options, as libpq and providers write them, put so that asyncpg can use them.

asyncpg sends each option that it does not know to the server, as a setting.
"""

import os
import re
import socket
import ssl
from dataclasses import dataclass
from urllib.parse import parse_qsl, urlencode

import certifi

_PARTS = re.compile(r"(\w+://(?:[^/?]*@)?)([^/?]*)([^?]*)\??(.*)", re.DOTALL)
_CONNECT_SECONDS = 3
_CHOICES = {
    "sslmode": ("disable", "allow", "prefer", "require", "verify-ca", "verify-full"),
    "sslnegotiation": ("postgres", "direct"),
    "channel_binding": ("disable", "prefer", "require"),
    "gssencmode": ("disable", "prefer"),
    "target_session_attrs": (
        *("any", "primary", "standby", "prefer-standby", "read-write", "read-only"),
    ),
}
_FILES = ("sslrootcert", "sslcert", "sslkey", "sslcrl")
_SECURITY = re.compile("ssl|gss|require|hostaddr")
_SECURITY_IN_DRIVER = {
    *(*_FILES, "sslmode", "sslnegotiation", "sslpassword", "gsslib"),
    *("ssl_min_protocol_version", "ssl_max_protocol_version"),
}
_TCP = {
    "keepalives_idle": "TCP_KEEPIDLE",
    "keepalives_interval": "TCP_KEEPINTVL",
    "keepalives_count": "TCP_KEEPCNT",
    "tcp_user_timeout": "TCP_USER_TIMEOUT",
}
# Hints for other clients and their pools. None makes a connection safer.
_IGNORED = (
    *("pgbouncer", "connection_limit", "pool_timeout", "statement_cache_size", "supa"),
    *("workaround", "load_balance_hosts", "gssencmode", "sslsni", "sslcompression"),
    *("client_encoding", "fallback_application_name"),
)


@dataclass(frozen=True, repr=False)
class PostgresUrl:
    hosts: tuple[str, ...]  # A whole URL for each, with only what asyncpg should see.
    role: str | None
    connect_seconds: int
    socket_options: tuple[tuple[int, int, int], ...]
    wants_binding: bool

    @classmethod
    def parse(cls, text: str) -> "PostgresUrl":
        if not (found := _PARTS.fullmatch(text)):
            raise ValueError("must look like postgresql://user:password@host/database")
        start, hosts, path, query = found.groups()
        options = dict(parse_qsl(query))
        for name, choices in _CHOICES.items():
            if options.get(name, choices[0]) not in choices:
                raise ValueError(f"takes for {name} only {', '.join(choices)}")
        options = {name: value for name, value in options.items() if name not in _IGNORED}
        if options.get("schema") == "public":  # Prisma's way to name the default.
            del options["schema"]
        seconds = _take_number(options, "connect_timeout") or _CONNECT_SECONDS
        socket_options = _take_socket_options(options)
        wants_binding = options.pop("channel_binding", None) == "require"
        if wants_binding:
            # asyncpg cannot bind. A verified certificate keeps out the same man in the middle.
            _verify_fully(options, "channel_binding=require", ("prefer", "require", "verify-ca"))
        if options.get("sslrootcert") == "system":
            _verify_fully(options, "sslrootcert=system", ("require",))
        _check_security(options)
        urls = tuple(f"{start}{host}{path}?{urlencode(options)}" for host in hosts.split(","))
        return cls(
            urls, options.get("target_session_attrs"), seconds, socket_options, wants_binding
        )


def _take_number(options: dict[str, str], name: str, default: int = 0) -> int:
    if not re.fullmatch("[0-9]{1,9}", text := options.pop(name, str(default))):
        raise ValueError(f"needs a whole number for {name}")
    return int(text)


def _take_socket_options(options: dict[str, str]) -> tuple[tuple[int, int, int], ...]:
    """As in libpq, 0 means the system's default, and what the system lacks is left out."""
    alive = _take_number(options, "keepalives", 1)
    given = {constant: _take_number(options, name) for name, constant in _TCP.items()}
    return (
        (socket.SOL_SOCKET, socket.SO_KEEPALIVE, alive),
        *(
            (socket.IPPROTO_TCP, getattr(socket, constant), value)
            for constant, value in given.items()
            if value and hasattr(socket, constant)
        ),
    )


def _verify_fully(options: dict[str, str], reason: str, raised: tuple[str, ...]) -> None:
    if (mode := options.get("sslmode", "verify-full")) not in (*raised, "verify-full"):
        raise ValueError(f"cannot have both {reason} and sslmode={mode}")
    options["sslmode"] = "verify-full"
    if options.get("sslrootcert", "system") == "system":
        options["sslrootcert"] = ssl.get_default_verify_paths().cafile or certifi.where()


def _check_security(options: dict[str, str]) -> None:
    """Before connecting, as the server would refuse such an option only after the password."""
    for name, value in options.items():
        if _SECURITY.match(name) and name not in _SECURITY_IN_DRIVER:
            raise ValueError(
                f"has the option {name}, which Hopcount cannot honour. "
                "To make sure of the server, use sslmode=verify-full"
            )
        if name in _FILES and not os.access(value, os.R_OK):
            raise ValueError(f"names a file for {name} that cannot be read")
