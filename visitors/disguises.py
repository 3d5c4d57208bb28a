"""Bots that send a browser's User-Agent, but add or leave out something that no browser would."""

import re

from visitors.bot_words import BROWSER_WORDS, DEVICES, words

# The patterns read lower-case text. None may rescan it without bound from each position.

_BROWSER_NAMES = words("safari chrome firefox version msie konqueror opera browser navigator")
_DESKTOPS = words("windows win macintosh mac macos linux x unix os")
# A name inside "(KHTML, like Gecko)", or a list with a browser's string as one item.
_SPLICED = re.compile(
    r"\(khtml, like gecko[;, ] ?(?!safari)[a-z]|(?<!mobile )safari/537\.36;|[,|] ?mozilla/"
)
# Chrome and Firefox have a fixed wording for the platform. Only older browsers say "U" there.
_PLATFORM = re.compile(
    r"mozilla/5\.0 \((?!wayland|[^()]{0,80}; ?u;)([^()]{1,120})\)"
    r" (?:applewebkit/537\.36|gecko/20100101)"
)
# A name and version that end the string of Chrome or Firefox, or stand before Chrome's own.
_ADDED_NAME = re.compile(
    r"(?: safari/537\.36 \(?| gecko/20100101 firefox/[\d.]{1,20} |537\.36 \(khtml, like gecko\) )"
    r"([a-z][\w.-]{0,60})(?:[/ ]v?(\d[\w.]{0,30}))?(?=\)?$| \(| chrome/| safari/)"
)
_ADDED_ON_LINUX = re.compile(r"\(x11; linux x86_64\).{0,80} safari/537\.36 \(?([a-z][\w-]*)")
# Offshoots of a browser follow its long version numbers. A bot's own version is like 0.3 or 1.0.
_EARLY_VERSION = re.compile(r"[012](?:\.\d{1,2}){0,2}")


def is_disguised(text: str, found: frozenset[str]) -> bool:
    """Judge a lower-case header that names a browser's engine. `found` holds its words."""
    if _SPLICED.search(text):
        return True
    if not found.isdisjoint(DEVICES) or "mobile" in found:
        return False  # Phone browsers and apps add what they like.
    if found.isdisjoint(_DESKTOPS):
        return found.isdisjoint(_BROWSER_NAMES) or found.isdisjoint(("mozilla", "gecko"))
    if text.find(" mozilla/") > 0 and not text.startswith("mozilla"):
        return True
    if "electron" in found or "qtwebengine" in found or "brows" in text:
        return False  # Desktop apps and small browsers add their own names.
    return _has_odd_platform(text) or _has_added_name(text)


def _has_odd_platform(text: str) -> bool:
    if not text.isascii():
        return False  # Bots name themselves in ASCII. Other bytes are damage, or a local label.
    platform = _PLATFORM.match(text)
    return platform is not None and " edge/" not in text and _is_unknown(platform[1])


def _has_added_name(text: str) -> bool:
    # Few offshoots are made for Linux, where most bots run.
    if (added := _ADDED_ON_LINUX.search(text)) and _is_unknown(added[1]):
        return True
    return any(
        _is_unknown(name) and (not version or _EARLY_VERSION.fullmatch(version))
        for name, version in _ADDED_NAME.findall(text)
    )


def _is_unknown(phrase: str) -> bool:
    # Two letters are a language or a country.
    return any(len(word) > 2 for word in words(phrase) - BROWSER_WORDS)
