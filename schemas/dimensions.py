"""The one table of dimensions. Reports, filters, SQL views, exports and the dashboard follow it.

A new one also needs its value in `streams/labels.py`, and a column from a migration of the
history.
"""

from typing import Literal

from msgspec import Struct

CHANNELS = (
    *("direct", "search", "paid_search", "social", "mail", "ai", "sms", "print", "qr"),
    *("affiliate", "push", "display", "other"),
)
DEVICES = ("desktop", "mobile", "tablet", "tv", "console")
BOT_KINDS = ("preview", "search", "ai", "monitor", "script", "other")

Panel = Literal["Places", "Sources", "Devices", "UTM", "Top links", "Bots", "When"]


class Dimension(Struct, frozen=True):
    name: str
    label: str  # Of one value.
    title: str  # Of a list of values.
    panel: Panel  # Where the dashboard shows that list.
    meaning: str
    kind: type[str | int | bool] = str  # Empty text means unknown.
    stored_as: str = ""  # The column and the field of `Click`, if not `name`.
    shown_first: bool = False  # In its panel.
    # What every value looks like, and an example. A filter that cannot match is then refused.
    form: tuple[str, str] | None = None

    @property
    def column(self) -> str:
        return self.stored_as or self.name

    @property
    def of_bots(self) -> bool:
        """A breakdown by it counts bots, and adds up to `bots`."""
        return self.panel == "Bots"


def _one_of(values: tuple[str, ...]) -> tuple[str, str]:
    return "|".join(values), ", ".join(values)


_UTM = "From the short URL, or else the destination"
_TABLE = (
    Dimension(
        "country",
        "Country",
        "Countries",
        "Places",
        "ISO 3166-1 code",
        form=("(?!UK)[A-Z]{2}", "GB"),
    ),
    Dimension("region", "Region", "Regions", "Places", "State or province"),
    Dimension("city", "City", "Cities", "Places", "City"),
    Dimension(
        "referrer",
        "Referrer",
        "Referrers",
        "Sources",
        "Host without www., or an app id",
        form=(r"(?!www\.)[\w.:\[\]-]+", "example.com"),
    ),
    Dimension(
        "channel", "Channel", "Channels", "Sources", "The kind of source", form=_one_of(CHANNELS)
    ),
    Dimension("browser", "Browser", "Browsers", "Devices", "Browser family"),
    Dimension("os", "System", "Systems", "Devices", "Operating system family"),
    Dimension("device", "Device", "Types", "Devices", "Kind of device", form=_one_of(DEVICES)),
    Dimension(
        "language",
        "Language",
        "Languages",
        "Devices",
        "The browser's first language",
        form=("[a-z]{2,3}", "de"),
    ),
    Dimension("utm_source", "UTM source", "Source", "UTM", _UTM),
    Dimension("utm_medium", "UTM medium", "Medium", "UTM", _UTM),
    Dimension("utm_campaign", "UTM campaign", "Campaign", "UTM", _UTM, shown_first=True),
    Dimension("utm_term", "UTM term", "Term", "UTM", _UTM),
    Dimension("utm_content", "UTM content", "Content", "UTM", _UTM),
    Dimension("qr", "Opened by", "QR scans", "Sources", "The visit came from a QR code", bool),
    Dimension("variant", "Variant", "Variants", "Sources", "The rule or variant that was served"),
    Dimension("link", "Link", "Links", "Top links", "Joins to links.id", int, "link_id"),
    Dimension("bot", "Bot", "Names", "Bots", "The name of the bot", stored_as="bot_name"),
    Dimension(
        "bot_kind", "Kind of bot", "Kinds", "Bots", "What the bot is for", form=_one_of(BOT_KINDS)
    ),
)

DIMENSIONS = {dimension.name: dimension for dimension in _TABLE}
BOT_DIMENSIONS = tuple(name for name, dimension in DIMENSIONS.items() if dimension.of_bots)
# What is known of a hit. Its link is a part of its identity instead.
LABELS = tuple(dimension for dimension in _TABLE if dimension.name != "link")

# No hit stores these. The first two are its link's as that is now, and the others follow the zone.
TRAITS = {
    "tag": Dimension("tag", "Tag", "Tags", "Top links", "A hit counts under each"),
    "created_by": Dimension("created_by", "Owner", "Owners", "Top links", "The link's owner"),
}
CLOCK = {
    "weekday": Dimension("weekday", "Weekday", "Weekdays", "When", "1 is Monday", int),
    "hour": Dimension("hour", "Hour", "Hours", "When", "From 0 to 23", int),
}
FILTERS = DIMENSIONS | TRAITS
BREAKDOWNS = FILTERS | CLOCK

NOT = "!"  # After a filter's name, so that a query reads country!=US.
FILTER_PARAMETERS = (*FILTERS, *(name + NOT for name in FILTERS))


def crossed(breakdown: str) -> list[str]:
    """Its one or two dimensions."""
    return breakdown.split(":")
