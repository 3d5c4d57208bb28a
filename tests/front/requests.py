"""Requests of every kind, as bytes, from a seeded source of chance."""

from itertools import pairwise

from tests.install import CHROME

PATHS = (
    *(b"/plain", b"/plain", b"/PLAIN.", b"/%C3%BC", b"/forward", b"/any-method", b"/ruled"),
    *(b"/capped", b"/gone", b"/locked", b"/plain+", b"/unknown", b"/", b"/robots.txt", b"//plain"),
    *(b"/plain#x", b"http://s.example/plain", b"/a/../plain", b"/%ff", b"/" + b"x" * 20_000),
)
QUERIES = (b"", b"", b"?", b"?qr", b"?utm_source=a&amp;utm_medium=b", b"?a=%zz|^{}", b"?a=1#b")
AGENTS = (b"User-Agent: " + CHROME.encode(), b"user-agent:curl/8 \t", b"USER-AGENT: \xff\xc3")
HEADERS = (
    *(b"X-Forwarded-For: 81.2.69.142", b"x-forwarded-for: 1.1.1.1, [2001:db8::1]:80", b"DNT: 1"),
    *(b"Referer: https://t.co/a", b"Referer:", b"Accept-Language:  de, en;q=0.5 ", b"Sec-GPC: 1 "),
    *(b"Accept: */*", b"Cookie: " + b"c" * 9000, b"Cookie: " + b"c" * 40_000, b"TE: trailers"),
    *(b"Connection: keep-alive", b"Connection: TE", b"Sec-Purpose: prefetch", b"Content-Length: 0"),
)
CLOSING = (b"Connection: close", b"Connection: CLOSE", b"Proxy-Connection: close")
_DAMAGE = (b"", b" ", b"\t", b"\r", b"\n", b"\r\n", b"\r\n\r\n", b":", b"\0", b"\x7f", "é".encode())
FORM = b"password=open&referrer=https://a.example/"
# Each of these bodies would be a request of its own if its length were misread.
SMUGGLED = b"GET /plain HTTP/1.1\r\nHost: a\r\n\r\n"
MALFORMED = (
    *(
        b"Content-Length: 1\r\nContent-Length: 2",
        b"Content-Length: 0\r\nTransfer-Encoding: chunked",
    ),
    b"User-Agent: a\r\nuser-agent: b",
    *(b"Content-Length: -1", b"Name : value", b"A: b\r\n folded", b"A: b\nC: d", b"A: \0", b": b"),
    *(b"Cookie: " + b"c" * 70_000, b"\r\n".join(b"H%d: v" % n for n in range(200)), b"Host: twice"),
)


def _head(chance, method, *more, version=b"1.1"):
    host = chance.choice([b"Host: s.example", b"host: Second.Example.:443"])
    lines = [host, *chance.sample(HEADERS[: -1 if more else None], chance.randrange(5)), *more]
    if chance.random() < 0.8:
        lines.append(chance.choice(AGENTS))
    chance.shuffle(lines)
    target = chance.choice(PATHS) + chance.choice(QUERIES)
    return b"\r\n".join([b"%s %s HTTP/%s" % (method, target, version), *lines, b"", b""])


def simple(chance):
    return _head(chance, chance.choice([b"GET", b"GET", b"HEAD"]))


def with_body(chance):
    body = chance.choice([FORM, SMUGGLED, SMUGGLED * 3000])
    method = chance.choice([b"POST", b"POST", b"GET", b"PUT"])
    return _head(chance, method, b"Content-Length: %d" % len(body)) + body


def old_version(chance):
    return b"GET /plain HTTP/1.0\r\nHost: a\r\nConnection: keep-alive\r\n\r\n"


def after_an_empty_line(chance):
    return b"\r\n" + simple(chance)


def chunked(chance):
    body = chance.choice([FORM, SMUGGLED])
    head = _head(chance, chance.choice([b"POST", b"GET"]), b"Transfer-Encoding: chunked")
    return head + b"%x\r\n%s\r\n0\r\n\r\n" % (len(body), body)


def upgrade(chance):
    protocol = chance.choice([b"h2c", b"websocket"])
    return _head(chance, b"GET", b"Connection: Upgrade", b"Upgrade: " + protocol)


def closing(chance):
    if chance.random() < 0.5:
        return _head(chance, b"GET", version=b"1.0")
    return _head(chance, chance.choice([b"GET", b"HEAD", b"OPTIONS"]), chance.choice(CLOSING))


def malformed(chance):
    lines = (
        b"GET /plain HTTP/1.1",
        b"GET /a b HTTP/1.1\r\nHost: a",
        b"GET /plain HTTP/2.7\r\nHost: a",
    )
    if chance.random() < 0.2:
        return chance.choice(lines) + b"\r\n\r\n"
    return _head(chance, b"GET", chance.choice(MALFORMED))


def conversation(chance):
    """It ends with one more visit, which shows whether the connection was still open."""
    usual = [simple] * 5 + [with_body, with_body, old_version, after_an_empty_line]
    kinds = chance.choices(usual, k=chance.randrange(6))
    if chance.random() < 0.3:
        # aiohttp keeps such a connection, and drops good requests that come along with a bad one.
        kinds += [chance.choice([chunked, upgrade]), *chance.choices(usual, k=2)]
    else:
        kinds.append(chance.choice([simple, closing, malformed]))
    return [*(kind(chance) for kind in kinds), SMUGGLED]


def damaged(chance, head):
    """With a byte or a few put in, changed or taken out, most often at a line's or name's end."""
    marks = [at for at, byte in enumerate(head) if byte in b"\r\n: "]
    at = chance.choice(marks) + chance.randrange(2) if chance.random() < 0.6 else None
    at = chance.randrange(len(head)) if at is None else at
    new = chance.choice([bytes([chance.randrange(256)]), chance.choice(_DAMAGE)])
    return head[:at] + new + head[at + chance.randrange(3) :]


def cut(chance, requests):
    """Split anywhere, and most often near the end of a head."""
    stream = b"".join(requests)
    ends = [at for at in range(min(len(stream), 3000)) if stream.startswith(b"\r\n\r\n", at)]
    places = {chance.randrange(len(stream)) for _ in range(chance.randrange(5))}
    places |= {at + chance.randrange(6) for at in ends if chance.random() < 0.4}
    bounds = sorted({0, len(stream), *(min(place, len(stream)) for place in places)})
    return [stream[start:end] for start, end in pairwise(bounds)]
