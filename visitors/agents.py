"""What a User-Agent header says: a person's browser, system and device, or a bot."""

import re
from collections.abc import Sequence
from functools import cache, lru_cache

from msgspec import Struct
from ua_parser import load_lazy_builtins
from ua_parser.regex import Resolver
from user_agents.parsers import Browser, Device, OperatingSystem, UserAgent

from visitors import bots, devices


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

# Facebook's apps may send their own details alone, with the system only in the app's code name.
_FACEBOOK_SYSTEMS = {
    "Android": re.compile(r"FBAN/(?:FB4A|EMA|\w{1,20}-Android|\w{1,20}ForAndroid)|FBPN/com\."),
    "iOS": re.compile(r"FBAN/(?:FBIOS|\w{1,20}ForiOS)|FBSN/i"),
}
_UNPRINTABLE = re.compile(r"[^ -~]")
_LONGEST_NAME = 40


def describe(agent: str) -> ParsedAgent:
    return _describe(agent[: bots.MAX_LENGTH])


def describe_all(agents: Sequence[str]) -> list[ParsedAgent]:
    are_short = max(map(len, agents), default=0) <= bots.MAX_LENGTH
    return list(map(_describe if are_short else describe, agents))


@lru_cache(maxsize=20_000)
def _describe(agent: str) -> ParsedAgent:
    if bot := bots.identify(agent):
        return ParsedAgent(bot_name=bot.name, bot_kind=bot.kind)
    printable = agent if agent.isascii() and agent.isprintable() else _UNPRINTABLE.sub("?", agent)
    text = printable.replace("Andr0id", "Android")
    program, platform = _resolver().ua.extract(text), _resolver().os.extract(text)
    browser_family = program.family if program else ""
    system_family, version = (platform.family, platform.major or "") if platform else ("", "")
    browser = _browser(text, browser_family)
    # An iPad asks for desktop pages as a Mac, but browsers other than Safari give it away.
    if "Macintosh" in agent and ("iOS/" in agent or " Mobile/" in agent):
        return ParsedAgent(browser, "iOS", "mobile" if "iPhone" in agent else "tablet")
    system = _system(text, system_family)
    device = devices.kind(agent, system) or _device_by_system(
        _LibraryAgent(text, browser_family, system_family, version)
    )
    return ParsedAgent(browser, system, device)


class _LibraryAgent(UserAgent):  # type: ignore[misc]
    """user-agents' view of a string, filled by ua-parser's Rust engine in place of its own."""

    def __init__(self, agent: str, browser: str, system: str, version: str) -> None:
        self.ua_string = agent
        self.browser = Browser(browser, (), "")
        self.os = OperatingSystem(system, (), version)
        self.device = Device("", None, None)


@cache
def _resolver() -> Resolver:
    # Makes and models are not reported, and their patterns cost the most time and memory.
    browsers, systems, _ = load_lazy_builtins()
    return Resolver((browsers, systems, []))


def _browser(text: str, family: str) -> str:
    for mark, app in _APPS.items():
        if mark in text:
            return app
    # Some of ua-parser's names are copied from the string, so they may be of any length.
    family = family[:_LONGEST_NAME].strip()
    return _BROWSERS.get(family, family)


def _system(text: str, family: str) -> str:
    family = family[:_LONGEST_NAME].strip()
    if system := _SYSTEMS.get(family, family):
        return system
    signs = _FACEBOOK_SYSTEMS.items()
    return next((name for name, sign in signs if sign.search(text)), "")


def _device_by_system(parsed: _LibraryAgent) -> str:
    if parsed.is_tablet:
        return "tablet"
    if parsed.is_mobile:
        return "mobile"
    on_computer = parsed.os.family in ("Windows", "Mac OS X") or "X11" in parsed.ua_string
    return "desktop" if on_computer or parsed.is_pc else ""
