"""Made-up visits. Their addresses are only ever data: nothing is sent to them."""

import math
import random
import re
from collections import defaultdict
from collections.abc import Mapping
from datetime import datetime, timedelta
from ipaddress import IPv4Address
from typing import TypeVar
from zlib import crc32

from msgspec.structs import replace

from hopcount.demo.sample_links import Sample
from links.routing import rules
from schemas.click import Hit
from schemas.link import Link
from visitors.agents import describe
from visitors.places import Locator

T = TypeVar("T")

_BOT_SHARE = 0.13
_RETURN_SHARE = 0.16
# Each country, its language and its weight.
_COUNTRIES = """
    US en-US 260  DE de-DE 115  GB en-GB 100  IN en-IN 70  FR fr-FR 58  CA en-CA 48  BR pt-BR 44
    JP ja-JP 36  NL nl-NL 32  AU en-AU 30  ES es-ES 26  IT it-IT 22  SE sv-SE 18  MX es-MX 17
    PL pl-PL 15  KR ko-KR 13  CH de-CH 12  ID id-ID 11  SG en-SG 10  ZA en-ZA 9  TR tr-TR 8
    AR es-AR 8  NO nb-NO 7  NG en-NG 6  VN vi-VN 6  CO es-CO 5  EG ar-EG 5  NZ en-NZ 5  FI fi-FI 4
    CL es-CL 4  TH th-TH 4  KE en-KE 3  UA uk-UA 3  CN zh-CN 3  MA fr-MA 2  SA ar-SA 2
"""
_WEBKIT = "AppleWebKit/537.36 (KHTML, like Gecko)"
_APPLE = "AppleWebKit/605.1.15 (KHTML, like Gecko) Version/18.1"
_WINDOWS = "Windows NT 10.0; Win64; x64"
_MAC = "Macintosh; Intel Mac OS X 10_15_7"
_PHONES = {
    f"(iPhone; CPU iPhone OS 18_1 like Mac OS X) {_APPLE} Mobile/15E148 Safari/604.1": 30,
    f"(Linux; Android 10; K) {_WEBKIT} Chrome/131.0.0.0 Mobile Safari/537.36": 22,
    f"(Linux; Android 14; SM-S921B) {_WEBKIT} SamsungBrowser/27.0 Chrome/125.0.0.0 "
    "Mobile Safari/537.36": 4,
}
_BROWSERS = _PHONES | {
    f"({_WINDOWS}) {_WEBKIT} Chrome/131.0.0.0 Safari/537.36": 16,
    f"({_WINDOWS}) {_WEBKIT} Chrome/131.0.0.0 Safari/537.36 Edg/131.0.0.0": 5,
    f"({_WINDOWS}; rv:133.0) Gecko/20100101 Firefox/133.0": 3,
    f"({_MAC}) {_WEBKIT} Chrome/131.0.0.0 Safari/537.36": 8,
    f"({_MAC}) {_APPLE} Safari/605.1.15": 6,
    "(X11; Linux x86_64; rv:133.0) Gecko/20100101 Firefox/133.0": 2,
    f"(iPad; CPU OS 18_1 like Mac OS X) {_APPLE} Mobile/15E148 Safari/604.1": 4,
}
_BOTS = {
    "facebookexternalhit/1.1": 24,
    "Slackbot-LinkExpanding 1.0": 17,
    "WhatsApp/2.24.1 A": 14,
    "Mozilla/5.0 (compatible; Googlebot/2.1)": 12,
    "LinkedInBot/1.0": 9,
    "Twitterbot/1.0": 8,
    "Mozilla/5.0 (compatible; GPTBot/1.2)": 7,
    "Mozilla/5.0 (compatible; UptimeRobot/2.0)": 5,
    "curl/8.5.0": 4,
}


class Crowd:
    def __init__(self, chance: random.Random) -> None:
        self._chance = chance
        locator, addresses = Locator(None), defaultdict(list)
        for _ in range(60_000):
            address = str(IPv4Address(chance.getrandbits(32)))
            addresses[locator.locate(address).country].append(address)
        rows = re.findall(r"(\S+) (\S+) (\d+)", _COUNTRIES)
        self._addresses = addresses
        self._places = {(code, tongue): int(n) for code, tongue, n in rows if addresses[code]}

    def _pick(self, weights: Mapping[T, int]) -> T:
        return self._chance.choices(list(weights), list(weights.values()))[0]

    def hit(self, link: Link, sample: Sample, moment: datetime) -> Hit:
        country, language = self._pick(self._places)
        address, time = self._chance.choice(self._addresses[country]), int(moment.timestamp() * 1e3)
        if self._chance.random() < _BOT_SHARE:
            return Hit(link.id, time, address, self._pick(_BOTS))
        source = self._pick(sample.sources)
        agent = "Mozilla/5.0 " + self._pick(_PHONES if source.qr else _BROWSERS)
        seen = describe(agent)
        visitor = rules.Visitor(f"{address} {agent}".encode(), country, seen.device, seen.os)
        url, variant = rules.choose(link.rules, visitor, moment.timestamp()) or (link.long_url, "")
        return Hit(
            *(link.id, time, address, agent, source.referrer, language, source.campaign, variant),
            qr=source.qr,
            destination=crc32(url.encode()),
            token=self._chance.randrange(1, 2**32) if link.track_conversions else 0,
        )

    def history(self, link: Link, sample: Sample, now: datetime) -> list[Hit]:
        hits: list[Hit] = []
        hour, end = link.created_at, min(now, link.expiration_date or now)
        while hour < end:
            expected = _rate(sample, hour, now) * self._chance.uniform(0.6, 1.4)
            for _ in range(int(expected + self._chance.random())):
                moment = hour + timedelta(hours=self._chance.random())
                hit = self.hit(link, sample, moment)
                if hits and self._chance.random() < _RETURN_SHARE:
                    hit = replace(hits[-1], time=hit.time)
                hits.append(hit)
            hour += timedelta(hours=1)
        return hits


def _rate(sample: Sample, hour: datetime, now: datetime) -> float:
    """Visits in this hour: slow growth, quiet nights and weekends, and bursts that fade."""
    days_ago = (now - hour) / timedelta(1)
    growth = 1 / (1 + days_ago / 70)
    daylight = 1 + 0.6 * math.cos((hour.hour - 15) / 24 * math.tau)
    weekend = 0.72 if hour.weekday() >= 5 else 1
    bursts = sum(1.6 * math.exp((days_ago - day) / 2) for day in sample.bursts if days_ago <= day)
    return sample.daily / 24 * daylight * weekend * (growth + bursts)
