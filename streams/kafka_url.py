"""HOPCOUNT_KAFKA_URL: kafka[s]://[user:password@]host:port[,host:port]?option=value"""

import re
import ssl
from typing import Any
from urllib.parse import parse_qsl, unquote, urlsplit

from msgspec import Struct

MECHANISMS = ("PLAIN", "SCRAM-SHA-256", "SCRAM-SHA-512")

_SERVER = re.compile(r"([\w.-]+|\[[0-9a-fA-F:]+\])(:\d{1,5})?")
_TLS_OPTIONS = ("ca", "cert", "key", "key_password")
_OPTIONS = ("mechanism", "prefix", *_TLS_OPTIONS)
_TOPIC = "topic."


def _tls(options: dict[str, str]) -> ssl.SSLContext:
    try:
        context = ssl.create_default_context(cafile=options.get("ca"))
    except OSError:
        raise ValueError("needs for ca a readable PEM file of certificates") from None
    if options.keys() & {"cert", "key", "key_password"}:
        try:
            # With no password at all, OpenSSL would ask for one at the terminal.
            password = options.get("key_password", "")
            context.load_cert_chain(options.get("cert", ""), options.get("key"), password)
        except OSError:
            raise ValueError(
                "needs for cert and key readable PEM files that belong together, "
                "and key_password if the key is encrypted"
            ) from None
    return context


class KafkaUrl(Struct, frozen=True):
    servers: tuple[str, ...]
    tls: ssl.SSLContext | None
    user: str
    password: str
    mechanism: str
    prefix: str  # Of topics and groups, so that installs can share a cluster.
    replicas: int | None
    topic_settings: dict[str, str]

    @classmethod
    def parse(cls, text: str) -> "KafkaUrl":
        url = urlsplit(text if "://" in text else f"kafka://{text}")
        given = dict(parse_qsl(url.query, keep_blank_values=True))
        topic = {k.removeprefix(_TOPIC): v for k, v in given.items() if k.startswith(_TOPIC)}
        options = {k: v for k, v in given.items() if v and not k.startswith(_TOPIC)}
        servers = tuple(url.netloc.rpartition("@")[2].split(","))
        if url.scheme not in ("kafka", "kafkas") or not all(map(_SERVER.fullmatch, servers)):
            raise ValueError("must look like kafka://host:9092, or kafkas:// for TLS")
        if options.keys() - set(_OPTIONS):
            raise ValueError(f"takes only the options {', '.join(_OPTIONS)} and {_TOPIC}SETTING")
        mechanism = options.get("mechanism", "PLAIN").upper()
        if mechanism not in MECHANISMS:
            raise ValueError(f"needs a mechanism among {', '.join(MECHANISMS)}")
        secure = url.scheme == "kafkas"
        if not secure and options.keys() & set(_TLS_OPTIONS):
            raise ValueError(f"must start with kafkas:// to use {', '.join(_TLS_OPTIONS)}")
        replicas = topic.pop("replication.factor", None)
        if replicas is not None and not re.fullmatch("[1-9][0-9]?", replicas):
            raise ValueError(f"needs a number from 1 to 99 for {_TOPIC}replication.factor")
        return cls(
            servers,
            _tls(options) if secure else None,
            unquote(url.username or ""),
            unquote(url.password or ""),
            mechanism,
            options.get("prefix", ""),
            int(replicas) if replicas else None,
            topic,
        )

    def client_options(self) -> dict[str, Any]:
        transport = "SSL" if self.tls else "PLAINTEXT"
        return {
            "bootstrap_servers": list(self.servers),
            "client_id": "hopcount",
            "security_protocol": f"SASL_{transport}" if self.user else transport,
            "ssl_context": self.tls,
            "sasl_mechanism": self.mechanism,
            "sasl_plain_username": self.user,
            "sasl_plain_password": self.password,
        }
