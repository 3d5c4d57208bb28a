"""Referrers, languages and campaigns, and what holds for any string at all."""

from urllib.parse import urlencode

import msgspec
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from schemas.dimensions import CHANNELS
from visitors import agents, campaigns, languages, referrers
from visitors.places import Locator


@pytest.mark.parametrize(
    ("referrer", "source", "channel"),
    [
        ("", "", "direct"),
        ("-", "", "direct"),
        ("about:blank", "", "direct"),
        ("https://example.org/50%-off", "example.org", "other"),
        ("android-app://com.example.mail/", "com.example.mail", "other"),
        ("HTTPS://user:pw@WWW.Example.ORG.:8443?a=b", "example.org", "other"),
        ("https://example.org/" + "x" * 4000, "example.org", "other"),
        ("https://example.org/?next=a@google.com", "example.org", "other"),
        ("example.org/page", "example.org", "other"),
        ("http://[2001:db8::1]:80/", "[2001:db8::1]", "other"),
        ("http://[broken/", "", "direct"),
        ("https://www.google.co.uk/", "google.co.uk", "search"),
        ("https://www.google.com.au/", "google.com.au", "search"),
        ("https://r.search.yahoo.com/", "r.search.yahoo.com", "search"),
        ("https://m.baidu.com/", "m.baidu.com", "search"),
        ("https://docs.google.com/", "docs.google.com", "other"),
        ("https://finance.yahoo.com/", "finance.yahoo.com", "other"),
        ("https://google.example.org/", "google.example.org", "other"),
        ("https://mail.google.com/", "mail.google.com", "mail"),
        ("https://webmail.example.org/", "webmail.example.org", "mail"),
        ("android-app://com.google.android.gm/", "com.google.android.gm", "mail"),
        ("https://gemini.google.com/", "gemini.google.com", "ai"),
        ("https://www.perplexity.ai/", "perplexity.ai", "ai"),
        ("https://l.facebook.com/l.php", "l.facebook.com", "social"),
        ("https://t.co/abc", "t.co", "social"),
        ("https://not.co/", "not.co", "other"),
    ],
    ids=lambda value: value[:40],
)
def test_source_and_channel(referrer, source, channel):
    assert referrers.source(referrer) == source
    assert referrers.channel(source, "", "") == channel


DECLARED = [
    ("", "", "", "direct"),
    ("", "E-Mail", "", "mail"),
    ("", "", "E-Mail", "mail"),
    ("google.com", "email", "", "mail"),
    ("", "", "chatgpt.com", "ai"),
    ("", "organic", "google", "search"),
    ("", "cpc", "Google", "paid_search"),
    ("bing.com", "PPC", "", "paid_search"),
    ("", "paid", "duckduckgo.com", "paid_search"),
    ("", "Paid Search", "", "paid_search"),
    ("google.com", "", "google_ads", "paid_search"),
    ("", "cpc", "facebook", "social"),
    ("google.com", "cpc", "linkedin", "social"),
    ("", "cpm", "instagram", "social"),
    ("", "cpc", "partner", "other"),
    ("", "paid_social", "x", "social"),
    ("t.co", "launch", "partner", "social"),
    ("", "SMS", "", "sms"),
    ("", "", "sms", "sms"),
    ("", "print", "poster", "print"),
    ("", "direct-mail", "", "print"),
    ("", "QR_Code", "flyer", "qr"),
    ("blog.example", "affiliate", "", "affiliate"),
    ("", "push", "", "push"),
    ("", "web_push", "", "push"),
    ("", "display", "google", "display"),
    ("", "banner", "", "display"),
    ("", "cpm", "google", "display"),
]


@pytest.mark.parametrize(("source", "medium", "utm_source", "channel"), DECLARED)
def test_declared_channel(source, medium, utm_source, channel):
    assert referrers.channel(source, medium, utm_source) == channel


@pytest.mark.parametrize(("source", "medium", "utm_source", "channel"), DECLARED)
def test_a_scan_is_qr_unless_something_known_says_otherwise(source, medium, utm_source, channel):
    expected = "qr" if channel in ("direct", "other") else channel
    assert referrers.channel(source, medium, utm_source, scan=True) == expected


def test_a_scan_from_an_unknown_app_is_qr():
    assert referrers.channel("com.example.scanner", "", "", scan=True) == "qr"


def test_the_list_of_channels_is_complete():
    tables = {*referrers._SITES, *referrers._SOURCE_WORDS, *referrers._MEDIUM_WORDS}
    assert sorted(CHANNELS) == sorted(tables | {row[-1] for row in DECLARED})


@pytest.mark.parametrize(
    ("header", "tag"),
    [
        ("", ""),
        ("*", ""),
        ("pt-BR,pt;q=0.9,en;q=0.8", "pt-br"),
        ("en;q=0.5, de ; Q=0.8, fr;q=0.8", "de"),
        ("*, fr;q=0.1", "fr"),
        ("de;q=0", ""),
        ("de;q=nan,<b>,zh-Hant-TW;q=.3", "zh-hant-tw"),
        ("en_US", "en-us"),
        ("de;q=0.5," + " " * 245 + "fr;q=0.1", "de"),
    ],
)
def test_language(header, tag):
    assert languages.preferred_tag(header) == tag
    assert languages.preferred(header) == tag.split("-")[0]


@pytest.mark.parametrize(
    ("campaign", "fields"),
    [
        ("", ("", "", "", "", "")),
        ("utm_source=&utm_source=a&utm_source=b&x=1&utm_term", ("a", "", "", "", "")),
        ("utm_content=a+b%2Bc%26&utm_medium=caf%C3%A9", ("", "café", "", "", "a b+c&")),
        ("utm_campaign=50%-off%00&utm_term=%E9", ("", "", "50%-off", "\ufffd", "")),
        ("utm_source==1%2B1&utm_term=" + "%C3%A9" * 300, ("=1+1", "", "", "é" * 200, "")),
    ],
    ids=range(5),
)
def test_campaign(campaign, fields):
    assert campaigns.parse(campaign) == fields


@settings(derandomize=True, deadline=None)
@given(st.lists(st.text(st.characters(codec="utf-8", min_codepoint=1)), min_size=5, max_size=5))
def test_campaign_round_trip(values):
    keys = [f"utm_{field}" for field in ("source", "medium", "campaign", "term", "content")]
    parsed = campaigns.parse(urlencode(dict(zip(keys, values, strict=True))))
    assert parsed == tuple(value.strip()[:200] for value in values)


PIECES = [
    *("Mozilla/5.0 (", "Linux; Android 14; ", "iPhone", ") ", " CFNetwork/1", "bot", "/1.0 "),
    *("https://", "utm_source=", "%", "\udce9", "\0", "İ", ";q=", "::ffff:", "1.2.3.4", "@", "["),
]


@settings(derandomize=True, deadline=None, max_examples=400)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=8)).map("".join))
def test_any_string_gives_short_storable_text(text):
    values = [
        *msgspec.structs.astuple(agents.describe(text)),
        *msgspec.structs.astuple(Locator(None).locate(text)),
        *campaigns.parse(text),
        languages.preferred_tag(text),
        referrers.source(text),
        referrers.channel(text, text, text),
    ]
    assert all(len(value) <= 253 and b"\0" not in value.encode() for value in values)
