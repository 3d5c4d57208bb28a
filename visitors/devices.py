"""The kind of device that a person's User-Agent header names.

Android's browsers say only "Mobile" or nothing, and televisions and tablets send either. So the
model's name is read too, for the habits by which makers name each kind.
"""

import re
from functools import lru_cache

from msgspec import Struct

from visitors.bot_words import words

# Everything here reads lower-case text.


class _Signs(Struct, frozen=True):
    """Whole words and plain phrases, which cost far less to look for than one long pattern."""

    words: frozenset[str]
    phrases: tuple[str, ...]

    def occur(self, text: str, found: frozenset[str]) -> bool:
        for phrase in self.phrases:
            if phrase in text:
                return True
        return not found.isdisjoint(self.words)


_CONSOLE = _Signs(words("xbox ouya"), ("playstation", "nintendo", "(ps3)", "(ps4)", "(ps5)"))
# Software that only televisions, set-top boxes and signs run. Many spell Android and Chrome with
# a zero, so that sites do not take them for phones, and end with "(maker, model, wired)".
_TELEVISION = _Signs(
    words("""
        hbbtv googletv appletv tvos kreatv inettvbrowser sonydtv netcast roku crkey bravia viera
        vidaa tivo tivoos vstvb brightsign stb stbapp
    """),
    (
        *("smarttv", "smart-tv", "smart tv", "apple tv", "opera tv", "large screen", "ce-html"),
        *(" omi/", "web0s", "andr0id", "chr0me", "linux mips", "linux sh4"),
        *(", wired)", ",wired)", ", wireless)", ",wireless)"),
    ),
)
_TABLET = _Signs(
    words("ipad kindle apad playbook pocketbook"), ("; tablet;", "hp-tablet", "fbid/tablet")
)
_FEATURE_PHONE = _Signs(
    words("midp maui obigo teleca docomo"),
    ("up.browser", "wap browser", "wap-browser", "(brew ", "; brew "),
)
_APPLIANCE = _Signs(
    _TELEVISION.words | _CONSOLE.words | _FEATURE_PHONE.words,
    _TELEVISION.phrases + _CONSOLE.phrases + _FEATURE_PHONE.phrases,
)
# Other phones with neither Android nor iOS, some of which ask for desktop pages.
_OTHER_PHONE = _Signs(
    words("lumia wpdesktop palm palmos netfront iph"), ("windows ce", "(webos/", "nokia")
)


def _any_of(patterns: str) -> re.Pattern[str]:
    return re.compile("|".join(patterns.split()))


_ANDROID_MODEL = re.compile(r"a(?:ndroid|dr )[^;)]{0,12};([^)]{1,80}?)(?:build/|\)|$)")
_FACEBOOK_MODEL = re.compile(r"fbdv/([^;]{1,80})")
_CONSOLE_MODEL = _any_of(r"""
    retroid anbernic gamepad \brg(?:\d{3}[mpv]|cube) \b(?:shield|switch(?:\slite)?)\s?$
""")
_INCHES = "(?:24|28|32|39|40|42|43|48|49|50|55|58|65|70|75|85)"
_TELEVISION_MODEL = _any_of(
    # Amazon's, Google's and Yandex's players.
    r"\baft[a-z0-9] chromecast nexus\splayer \badt-\d \byndx-\d{5} "
    # The word TV, but not a phone's "DTV" tuner or the maker Letv.
    rf"tv(?<![\dd]tv)(?<!\bletv)(?![a-z\d]) mitv \btv[bs\d] tv{_INCHES}[a-z] "
    r"box(?<!turbox)(?<!runbox)(?![a-z]) stick(?![a-z]) dongle stream projector [\s_]shell[\s_] "
    r"uhd\b (?<![a-z])(?:ott|dvb)(?![a-z]) (?<![a-z\d])[48]k(?![a-z\d]) "
    # A screen's size in a product code, as in 43LF1210. Multilaser's phones are MS50A4000.
    rf"led[-_]?{_INCHES} \bl[det]-{_INCHES}[a-z] (?<![a-z\d]){_INCHES}[a-z]{{1,4}}[-_]?\d "
    rf"(?<![a-z\d])(?!ms)[a-z]{{1,3}}{_INCHES}(?:[a-z]\d{{3}}|[a-z]{{2,6}}\d) "
    # Families and makers of boxes.
    r"(?<![\w-])(?:[hx]96|x88|a95x|t95|mxq|hk1|tox\d|gt-?king|neo-[uxz]\d)(?!\d) ^\s?(?:m8s|km\d) "
    r"\btx[356]\s?(?:mini|max|pro) "
    r"beelink evpad formuler mecool mygica nexon orbsmart rombica tanix ugoos vontar zidoo"
)
_TABLET_MODEL = _any_of(r"""
    tab(?:let)?(?![a-z]) (?<![a-z])tab pad(?<!coolpad)(?<!evpad)(?![a-z]) \b(?:sm-[ptx]|gt-p)\d{3}
    \b(?:tb|yt)-?[a-z]?\d{3} mid-?\d{3} \bkf[a-z]{2,5}\b -w[01]9\b \bpmt\d iplay \bnook
    nexus\s(?:7|9|10) pixel\sc\b
""")


def is_appliance(text: str, found: frozenset[str]) -> bool:
    """Whether a header, with these words, is a television's, a console's or a feature phone's."""
    return _APPLIANCE.occur(text, found)


def kind(agent: str, system: str) -> str:
    """desktop, mobile, tablet, tv or console, or "" if the header shows no sign of any."""
    text = agent.lower()
    if text.startswith("mozilla/5.0 (iphone"):
        return "mobile"  # Whatever follows, such as the name of a television's or console's app.
    found = words(text)
    if _CONSOLE.occur(text, found):
        return "console"
    if _TELEVISION.occur(text, found):
        return "tv"
    model = _ANDROID_MODEL.search(text) or _FACEBOOK_MODEL.search(text)
    if model and (by_model := _kind_of_model(model[1])):
        return by_model
    # Some browsers add "TV" to the end of an ordinary Android string.
    if model and "mobile" not in found and "tv" in words(text.rpartition(")")[2]):
        return "tv"
    if _TABLET.occur(text, found):
        return "tablet"
    if system == "iOS" or "mobi" in text or _FEATURE_PHONE.occur(text, found):
        return "mobile"
    if system == "Android" or model:
        # A tablet's browser leaves out "Mobile". So does an app's own string, on any device.
        return "tablet" if "safari" in found else "mobile"
    if _OTHER_PHONE.occur(text, found):
        return "mobile"
    if system not in ("Windows", "macOS") and not found.isdisjoint(("tv", "dtv")):
        return "tv"
    return "desktop" if "wayland" in found else ""


@lru_cache(maxsize=4096)  # A model comes again with each new version of each app.
def _kind_of_model(model: str) -> str:
    if _CONSOLE_MODEL.search(model):
        return "console"
    if "chromebook" in model:
        return "desktop"
    if _TABLET_MODEL.search(model):
        return "tablet"
    return "tv" if _TELEVISION_MODEL.search(model) else ""
