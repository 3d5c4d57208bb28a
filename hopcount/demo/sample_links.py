"""The demo's links, and the kind of audience that each has. All of it is made up."""

from datetime import datetime, timedelta
from typing import Any

from msgspec import Struct

from schemas.link import Link, Rule, Variant

MAKER = "sample data"
REPORTED = "giveaway"
PARTNER_LINK = "partner"
COMPLAINT = "A sample report: this link arrived in a message that I did not ask for."


class Source(Struct, frozen=True):
    referrer: str = ""
    campaign: str = ""
    qr: bool = False


def _utm(source: str, medium: str, campaign: str, more: str = "") -> str:
    return f"utm_source={source}&utm_medium={medium}&utm_campaign={campaign}{more}"


# How many in a hundred visits come each way.
_MIXED = {
    Source(): 14,
    Source("https://www.google.com/"): 11,
    Source("https://www.google.com/", _utm("google", "cpc", "brand", "&utm_term=trail+shoes")): 7,
    Source("https://www.bing.com/", _utm("bing", "cpc", "brand", "&utm_term=running+shoes")): 2,
    Source(
        "https://l.instagram.com/", _utm("instagram", "social", "launch", "&utm_content=story")
    ): 15,
    Source(
        "https://www.linkedin.com/", _utm("linkedin", "social", "launch", "&utm_content=post")
    ): 9,
    Source("https://t.co/", _utm("x", "social", "teaser")): 6,
    Source("https://www.youtube.com/", _utm("youtube", "video", "creators")): 5,
    Source(
        "https://mail.google.com/", _utm("newsletter", "email", "weekly", "&utm_content=header")
    ): 8,
    Source("", _utm("newsletter", "email", "win_back", "&utm_content=button")): 4,
    Source("https://www.reddit.com/"): 5,
    Source("https://chatgpt.com/"): 4,
    Source("https://blog.example.org/reviews", _utm("partner", "referral", "affiliates")): 3,
    Source("https://duckduckgo.com/"): 2,
    Source(qr=True): 5,
}
_MAIL = {
    Source("", _utm("newsletter", "email", "weekly", "&utm_content=button")): 60,
    Source("https://mail.google.com/", _utm("newsletter", "email", "weekly")): 30,
    Source("https://outlook.live.com/", _utm("newsletter", "email", "weekly")): 10,
}
_PRINT = {Source(qr=True): 88, Source(): 12}


class Sample(Struct, frozen=True):
    link: Link
    daily: float  # Visits on an ordinary day.
    sources: dict[Source, int]
    bursts: tuple[int, ...] = ()  # How many days ago it was promoted.
    live: int = 0  # Its share of the visits while the demo runs.


def samples(now: datetime) -> list[Sample]:
    """The last is listed first."""

    def link(code: str, title: str, url: str, age: int, *tags: str, **options: Any) -> Link:
        return Link(
            code=code,
            custom=True,
            title=f"{title} (sample)",
            long_url=url,
            tags=tags,
            created_at=now - timedelta(age),
            created_by=MAKER,
            **options,
        )

    shop = "https://shop.example.com"
    split = Rule(
        split=(
            Variant(f"{shop}/collections/trail?hero=video", 3, "Video hero"),
            Variant(f"{shop}/collections/trail?hero=photo", 2, "Photo hero"),
        )
    )
    stores = (
        Rule("iPhone", "https://apps.example.com/ios", os=("iOS",)),
        Rule("Android", "https://apps.example.com/android", os=("Android",)),
    )
    ended = now - timedelta(9)
    return [
        Sample(link(PARTNER_LINK, "Partner offer", f"{shop}/offer", 40, "ads"), 18, _MIXED),
        Sample(
            link("docs", "Help centre", "https://help.example.org/start", 75, "support"), 25, _MIXED
        ),
        Sample(
            link(
                "webinar",
                "Webinar sign-up",
                "https://events.example.net/webinar",
                48,
                "events",
                expiration_date=ended,
            ),
            40,
            _MIXED,
            (24, 12),
        ),
        Sample(
            link(REPORTED, "Giveaway", "https://prizes.example.net/enter", 6, "social"), 12, _MIXED
        ),
        Sample(
            link("jobs", "We are hiring", "https://example.com/careers", 66, "social"),
            14,
            _MIXED,
            (5,),
        ),
        Sample(
            link("menu", "Café table card", "https://cafe.example.com/menu.pdf", 70, "print"),
            35,
            _PRINT,
        ),
        Sample(
            link("app", "Get the app", "https://apps.example.com/", 64, "product", rules=stores),
            60,
            _MIXED,
            (33,),
            1,
        ),
        Sample(
            link("weekly", "Weekly newsletter", "https://example.com/blog/this-week", 62, "email"),
            22,
            _MAIL,
            tuple(range(2, 60, 7)),
            1,
        ),
        Sample(
            link(
                "launch",
                "Trail collection launch",
                f"{shop}/collections/trail",
                68,
                "product",
                "social",
                rules=(split,),
                track_conversions=True,
            ),
            520,
            _MIXED,
            (41, 19, 6),
            8,
        ),
    ]
