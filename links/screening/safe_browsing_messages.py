"""What goes to Google Safe Browsing v5 and what comes back."""

from functools import cache
from hashlib import sha256

import proto
from google.protobuf.duration_pb2 import Duration
from publicsuffixlist import PublicSuffixList

from links.screening.canonical import Canonical

PREFIX_BYTES = 4

# Google requires a hedge, a place to learn more, its credit, and a word that it can be wrong.
ADVISORY = "Advisory provided by Google"
_CREDIT = f"{ADVISORY}, which can be wrong: https://developers.google.com/safe-browsing/v4/advisory"
_THREATS = {
    1: "Suspected malware (https://developers.google.com/search/docs/monitor-debug/security/malware)",
    2: "Suspected phishing (https://www.antiphishing.org/)",
    3: "Suspected unwanted software (https://www.google.com/about/unwanted-software-policy.html)",
    4: "Potentially harmful application "
    "(https://developers.google.com/android/play-protect/potentially-harmful-applications)",
}


@cache
def _suffixes() -> PublicSuffixList:
    return PublicSuffixList(only_icann=True)


def expressions(url: Canonical) -> list[str]:
    """The at most 30 pairs of a host and a path under which Google may list this URL."""
    hosts = [url.host]
    if not url.is_numeric and (registered := _suffixes().privatesuffix(url.host)):
        labels, least = url.host.split("."), registered.count(".") + 1
        hosts += [".".join(labels[-count:]) for count in range(least, least + 4)]
    folders = url.path.split("/")[:-1][:4]
    paths = [url.path, *("/".join(folders[: n + 1]) + "/" for n in range(len(folders)))]
    if url.query is not None:
        paths.append(f"{url.path}?{url.query}")
    return list(dict.fromkeys(host + path for host in hosts for path in paths))


def full_hashes(url: Canonical) -> list[bytes]:
    return [sha256(expression.encode()).digest() for expression in expressions(url)]


# The fields that we read of SearchHashesResponse. The service speaks only protobuf.
class _Detail(proto.Message):  # type: ignore[misc]
    threat = proto.Field(proto.INT32, number=1)
    attributes = proto.RepeatedField(proto.INT32, number=2)


class _FullHash(proto.Message):  # type: ignore[misc]
    hash = proto.Field(proto.BYTES, number=1)
    details = proto.RepeatedField(_Detail, number=2)


class _Response(proto.Message):  # type: ignore[misc]
    full_hashes = proto.RepeatedField(_FullHash, number=1)
    cache_duration = proto.Field(Duration, number=2)


def read_response(body: bytes) -> tuple[dict[bytes, str], int]:
    """The reason for each listed hash, and the seconds for which the answer holds."""
    response = _Response.pb(_Response.deserialize(body))
    reasons = {}
    for listed in response.full_hashes:
        # Any attribute voids a detail: CANARY is not to be enforced, FRAME_ONLY does not
        # concern a redirect, and one that we do not know must be disregarded.
        threats = {detail.threat for detail in listed.details if not detail.attributes}
        if known := threats & _THREATS.keys():
            reasons[listed.hash] = f"{_THREATS[min(known)]}. {_CREDIT}"
    return reasons, response.cache_duration.seconds
