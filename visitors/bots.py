"""Whether a User-Agent header belongs to a bot.

Lists of names go stale, so most of the judgement rests on what browsers have in common: they
name the platform that they run on, and give neither a purpose nor a way to reach their owner.
"""

import re

from visitors import bot_names, devices
from visitors.bot_names import Bot
from visitors.bot_words import (
    BROWSER_WORDS,
    DEVICES,
    SMALL_BROWSERS,
    names_service,
    states_purpose,
    words,
)
from visitors.disguises import is_disguised

__all__ = ["MAX_LENGTH", "Bot", "identify"]

MAX_LENGTH = 512

# The patterns read lower-case text. None may rescan it without bound from each position.

# Most visits end here: a leading browser, with nothing added.
_STOCK_BROWSER = re.compile(
    r"mozilla/5\.0 \((?:windows nt [\d.]+(?:; win64; x64|; wow64)?|linux; android [\d.]+; k"
    r"|macintosh; intel mac os x [\d_.]+|x11;(?: ubuntu;)? linux x86_64|x11; cros \w+ [\d.]+"
    r"|ip(?:hone|ad); cpu (?:iphone )?os [\d_]+ like mac os x)(?:; rv:[\d.]+)?\)"
    r"(?: applewebkit/[\d.]+ \(khtml, like gecko\)| gecko/\d+)"
    r"(?: (?:chrome|crios|firefox|fxios|version|safari|edg|edga|opr|samsungbrowser)/[\d.]+"
    r"| mobile(?:/\d\d[a-z]\d+)?)+"
)
_CERTAIN_SIGNS = ("http:/", "https:/", "www.", "spider", "crawl")
# Makers call their phones anything, and apps repeat that name and the carrier's after their own.
_PHONE_MODEL = re.compile(
    r"android[ \d.]{0,12};(?: ?[a-z]{2}(?:[-_][a-z]{2})?;)?(?! ?compatible)([^;():@]{1,64})"
)
_BUILD = re.compile(r"build/[^;) ]*")
# Where an app starts to list the phone, its maker and its carrier.
_APP_DETAILS = re.compile(
    r" (?:\[fb|instagram \d|barcelona \d|snapchat/|naver\(|telegram-android/|musical_ly|trill_"
    r"|kakaotalk)"
)
# A mail address, a domain, or the "+" that goes before a contact.
_CONTACT = re.compile(
    r"@[a-z0-9-]{1,63}\.[a-z]{2}|\[at\]|\(at\)|\+(?<=[ (;]\+)[a-z]"
    r"|\.(?:(?<=[a-z]\.)|(?<=[a-z]\d\.))(?:com|org|net|io|ai|co|info|de|fr|ru|uk|eu|ly)(?![\w.-])"
)
# "compatible" is how a bot introduces itself. Only old browsers and devices did the same.
_COMPATIBLE_NON_BROWSER = re.compile(
    r"compatible(?![;,] ?(?:u; )?(?:msie ?\d|konqueror|opera|netfront|icab|omniweb|ms-?office"
    r"|webpositive|[\w ]{0,24}browse))"
)
_ENGINES = words("applewebkit webkit gecko khtml trident msie presto opera chrome firefox safari")
# On a television or a feature phone, these name a feature or a maker and not a purpose.
_APPLIANCE_WORDS = words("index proxy test testing testingdevice discover reeder")
# Programs that show a page to a person, but name no engine or no platform.
_TERSE_PROGRAM = re.compile(
    r"(?:e?links|lynx|w3m|ncsa[_ ]mosaic|emacs-w3m?|amiga\w*|ibrowse|opera|ucweb\d*|macoutlook"
    r"|roku\w*|googleapp|mozacfetch|outlook[\w-]*|microsoft (?:office(?=/)|outlook)|docomo|kddi"
    r"|softbank|mobilesafari|thunderbird|itunes|quicktime|vlc|nsplayer|windows-media-player)\b"
    r"|mozilla/4\.0 \(compatible; ms-?office"
    r"|mozilla/[1-4]\.\w+ (?:\[[a-z-]+\] )?\([^()]*; [iun][;)]"  # Netscape, by its cipher grade.
)
# These name the platform too, though no person sees what they get. Office and DuckDuckGo open a
# page under another string than the one with which they probe its address or fetch its icon.
_FETCHER = re.compile(
    r"(?:(?:ns)?curl|wget|okhttp|dart|java|node|php|ruby|axios|grpc|git|svn|whatsapp"
    r"|ddg[-_]android|duckduckgo(?=/)|microsoft office [a-z]+ 20\d\d)\b"
)
# Google names its fetchers Google-This and That-Google.
_GOOGLE_FETCHER = re.compile(r"(?:^|[ (;])google-[a-z]|[a-z]-google\b")


def identify(agent: str) -> Bot | None:
    """The bot that sent this header, or None for a person."""
    agent = agent[:MAX_LENGTH]
    text = agent.lower().strip(" \t\"'")
    if _STOCK_BROWSER.fullmatch(text) or not _is_bot(text):
        return None
    return bot_names.name(agent)


def _is_bot(text: str) -> bool:
    for sign in _CERTAIN_SIGNS:
        if sign in text:
            return True
    in_app = "; wv)" in text or (" mobile/" in text and "safari/" not in text)
    if text.startswith("[fban/"):
        return False  # Facebook's app sometimes sends its own details alone.
    if details := _APP_DETAILS.search(text):
        text = text[: details.start()].rstrip(";")
    model = ""
    if "android" in text and (phone := _PHONE_MODEL.search(text)):
        model, text = phone[1], _BUILD.sub("", text[: phone.start(1)] + text[phone.end() :])
    found = words(text)
    unusual = found - BROWSER_WORDS - words(model)
    if any(map(names_service, unusual)) or ("google" in found and _GOOGLE_FETCHER.search(text)):
        return True
    if devices.is_appliance(text, found):
        # Their strings keep to no form, and list features as "+DRM" or "INDEX/004".
        return "@" in text or any(map(states_purpose, unusual - _APPLIANCE_WORDS))
    is_old_device = "applewebkit" not in found and not found.isdisjoint(DEVICES)
    if not is_old_device and _COMPATIBLE_NON_BROWSER.search(text):
        return True
    if in_app:
        return False  # An app may be called anything: Check24, Feedly, Booking.com.
    if unusual and (any(map(states_purpose, unusual)) or _CONTACT.search(text)):
        return True
    if _TERSE_PROGRAM.match(text) or not found.isdisjoint(SMALL_BROWSERS):
        return False
    if found.isdisjoint(_ENGINES):
        return not _is_app(text, found)
    return is_disguised(text, found)


def _is_app(text: str, found: frozenset[str]) -> bool:
    """With no engine named, a person's program still says what it runs on."""
    if _FETCHER.match(text) or len(found) < 2:
        return False
    if not found.isdisjoint(DEVICES) or ("(" in text and ("brows" in text or "navigator" in text)):
        return True
    # Servers run Linux, and a script's "Mozilla/5.0 (Windows NT 10.0)" stops short.
    on_computer = "windows" in found or "macintosh" in found or "(mac os/" in text
    return on_computer and "mozilla" not in found and "(" in text
