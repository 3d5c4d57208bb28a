"""What a User-Agent header says: a person's browser, system and device, or a bot."""

import re
from functools import cache, lru_cache

from msgspec import Struct
from ua_parser import load_lazy_builtins
from ua_parser.regex import Resolver
from user_agents.parsers import Browser, Device, OperatingSystem, UserAgent

from visitors import bots


class ParsedAgent(Struct, frozen=True, gc=False):
    browser: str = ""
    os: str = ""
    device: str = ""  # desktop, mobile, tablet, tv or console.
    bot_name: str = ""
    bot_kind: str = ""  # Empty for a person.


# The device has its own field, so a browser keeps one name on all of them.
_BROWSERS = {
    "Chrome Mobile": "Chrome",
    "Chrome Mobile iOS": "Chrome",
    "Chrome Mobile WebView": "Android WebView",
    "Mobile Safari": "Safari",
    "Mobile Safari UI/WKWebView": "iOS WebView",
    "Firefox Mobile": "Firefox",
    "Firefox iOS": "Firefox",
    "Edge Mobile": "Edge",
    "Opera Mobile": "Opera",
    "DuckDuckGo Mobile": "DuckDuckGo",
    "IE": "Internet Explorer",
    "IE Mobile": "Internet Explorer",
    "Android": "Android Browser",
    "MobileSafari": "Safari",
    "Google": "Google app",
    "Other": "",
}
_DISTRIBUTIONS = (
    *("Ubuntu", "Kubuntu", "Lubuntu", "Debian", "Fedora", "Red Hat", "CentOS", "Linux Mint"),
    *("Arch Linux", "Gentoo", "SUSE", "openSUSE", "Mageia", "Mandriva", "Slackware", "PCLinuxOS"),
)
_SYSTEMS = {
    "Mac OS X": "macOS",
    "Mac OS": "macOS",
    "Chrome OS": "ChromeOS",
    "Web0S": "webOS",
    "ATV OS X": "tvOS",
    "Other": "",
    **dict.fromkeys(_DISTRIBUTIONS, "Linux"),
}
# In-app browsers that ua-parser takes for a plain web view.
_APPS = {"MicroMessenger/": "WeChat", "trill_": "TikTok", "Telegram-Android/": "Telegram"}

_CONSOLE = re.compile(r"PlayStation|PLAYSTATION|Xbox|Nintendo")
_TELEVISION = re.compile(r"TV(?![A-Za-z]|\d{3})|tvOS|Roku|CrKey|BRAVIA|Web0S|NetCast|; AFT[A-Z]")
_UNPRINTABLE = re.compile(r"[^ -~]")


def describe(agent: str) -> ParsedAgent:
    return _describe(agent[: bots.MAX_LENGTH])


@lru_cache(maxsize=20_000)
def _describe(agent: str) -> ParsedAgent:
    if bot := bots.identify(agent):
        return ParsedAgent(bot_name=bot.name, bot_kind=bot.kind)
    parsed = _Parsed(_UNPRINTABLE.sub("?", agent))
    # Some of ua-parser's names are copied from the string.
    browser, system = parsed.browser.family[:40].strip(), parsed.os.family[:40].strip()
    for mark, app in _APPS.items():
        if mark in agent:
            browser = app
    browser, system = _BROWSERS.get(browser, browser), _SYSTEMS.get(system, system)
    # An iPad asks for desktop pages as a Mac, but browsers other than Safari give it away.
    if "Macintosh" in agent and ("iOS/" in agent or " Mobile/" in agent):
        return ParsedAgent(browser, "iOS", "mobile" if "iPhone" in agent else "tablet")
    return ParsedAgent(browser, system, _device(parsed, system))


class _Parsed(UserAgent):  # type: ignore[misc]
    """user-agents' view of a string, filled by ua-parser's Rust engine in place of its own."""

    def __init__(self, agent: str) -> None:
        browser, system = _resolver().ua.extract(agent), _resolver().os.extract(agent)
        self.ua_string = agent
        self.browser = Browser(browser.family if browser else "", (), "")
        self.os = OperatingSystem(
            system.family if system else "", (), (system and system.major) or ""
        )
        self.device = Device("", None, None)


@cache
def _resolver() -> Resolver:
    # Makes and models are not reported, and their patterns cost the most time and memory.
    browsers, systems, _ = load_lazy_builtins()
    return Resolver((browsers, systems, []))


def _device(parsed: _Parsed, system: str) -> str:
    agent = parsed.ua_string
    if _CONSOLE.search(agent):
        return "console"
    if system in ("Windows", "macOS") and "Phone" not in agent and "Mobi" not in agent:
        return "tablet" if parsed.is_tablet else "desktop"
    if "Mobile" not in agent and _TELEVISION.search(agent):
        return "tv"
    if "iPad" in agent or "Kindle" in agent or "; Tablet;" in agent:
        return "tablet"
    # user-agents takes any Android without the very words "Mobile Safari" for a tablet.
    if system == "iOS" or (system == "Android" and ("Mobi" in agent or "Safari" not in agent)):
        return "mobile"
    if parsed.is_tablet:
        return "tablet"
    if parsed.is_mobile or "Mobi" in agent:
        return "mobile"
    return "desktop" if parsed.is_pc or "X11" in agent else ""
