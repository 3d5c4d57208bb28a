"""What a line of a blocklist file lists, in any of the formats that such lists come in."""

import csv
import re

from links.screening.canonical import Canonical, canonical

_PLAIN_HOST = re.compile(r"(?:[a-z0-9_-]+\.)+[a-z][a-z0-9-]*")
_HOST = re.compile(r"[a-z0-9_.-]+|\[[0-9a-f:]+\]")
_HOSTS_LINE = re.compile(r"(?:\d+(?:\.\d+){3}|0|[0-9a-f]*:[0-9a-f:]*(?:%\w+)?)\s.*")
_NOWHERE = re.compile(r"0|0\.0\.0\.0|127\..*|255\..*|::1?|f[ef].*")
_BARE_IPV6 = re.compile(r"[0-9a-f]*:[0-9a-f]*:[0-9a-f:.]*")
_NETWORK = re.compile(r"[0-9a-f:.]*[:.][0-9]*/[0-9]+")
_CSV_ROW = re.compile(r'"?\d+"?,')
_TRAILING_COMMENT = re.compile(r"\s+[#;!].*|^([^/#]*)#.*")
# Comments, Adblock's header, its exceptions and its rules for hiding parts of a page.
_NO_ENTRY = re.compile(r"[#;!]|//(\s|$)|\[adblock|@@|[^/\s#]*#[@?$%]?#\S")
# Any other option narrows an Adblock rule to something that following a link is not.
_WHOLE_PAGE_OPTIONS = frozenset({"", "all", "doc", "document", "important"})
_OWN_NAMES = frozenset({"localhost.localdomain", "0.0.0.0"})


def entries(line: str) -> list[Canonical]:
    """Raises ValueError for a line that cannot be read."""
    line = line.strip(" \t\r\n\ufeff\xa0").lower()
    if _PLAIN_HOST.fullmatch(line):
        return [Canonical(line, "/", None, "")]
    if not line or _NO_ENTRY.match(line):
        return []
    if _CSV_ROW.match(line):
        return _csv_row(line)
    line = _TRAILING_COMMENT.sub(r"\1", line).strip()
    if _HOSTS_LINE.fullmatch(line):
        address, *names = line.split()
        # A real address with a note after it is not a hosts file's line.
        if not _NOWHERE.fullmatch(address) and not any("." in name for name in names):
            raise ValueError(line)
        return [_entry(name) for name in names if "." in name and name not in _OWN_NAMES]
    if line.startswith("||"):
        pattern, _, options = line[2:].partition("$")
        if not _WHOLE_PAGE_OPTIONS.issuperset(options.split(",")):
            return []
        return [_entry(pattern.rstrip("^|*").removeprefix("*."))]
    if line.startswith(("*.", ".")):
        return [_entry(line.partition(".")[2])]
    if _BARE_IPV6.fullmatch(line):
        return [_entry(f"[{line}]")]
    # A lone word is a heading, and would otherwise list a whole top-level domain.
    if line.isalnum() or _NETWORK.fullmatch(line):
        raise ValueError(line)
    return [_entry(line)]


def _csv_row(line: str) -> list[Canonical]:
    """URLhaus and PhishTank give a number, and then the URL before any other."""
    try:
        return [_entry(next(cell for cell in next(csv.reader([line])) if "://" in cell))]
    except (StopIteration, csv.Error):
        raise ValueError(line) from None


def _entry(text: str) -> Canonical:
    if _PLAIN_HOST.fullmatch(text):
        return Canonical(text, "/", None, "")
    has_scheme = text.partition("/")[0].endswith(":")
    entry = canonical(text if has_scheme else f"http://{text}")
    if not entry or not _HOST.fullmatch(entry.host):
        raise ValueError(text)
    return entry
