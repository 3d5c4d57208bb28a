"""Routing rules: checking them, and choosing a visitor's destination."""

import re
import string
from collections.abc import Callable, Sequence
from datetime import UTC, datetime
from functools import cache
from hashlib import blake2b
from operator import attrgetter
from typing import get_args
from zoneinfo import ZoneInfo

from msgspec import Struct
from msgspec.structs import replace

from schemas.link import SYSTEMS, YEARS, Rule, Variant, Weekday, for_everyone
from schemas.problems import FieldName, Invalid
from schemas.stats import zone_names

_WEEKDAYS = get_args(Weekday)
_CLOCK = r"(?:[01][0-9]|2[0-3]):[0-5][0-9]"
_HOURS = re.compile(rf"({_CLOCK})-({_CLOCK}|24:00)")
_COUNTRY = re.compile("[A-Za-z]{2}")
_LANGUAGE = re.compile("[A-Za-z]{2,3}(-[A-Za-z0-9]{2,8})*")
_zones = cache(lambda: set(zone_names()))
_weight = attrgetter("weight")


class Visitor(Struct, frozen=True, gc=False):
    identity: bytes  # The same for one visitor's visits to one link.
    country: str = ""
    device: str = ""
    os: str = ""
    language: str = ""


def _objection(rule: Rule) -> str | None:
    if (rule.url is None) == (not rule.split):
        return "needs a destination: either url or split"
    if len(rule.split) == 1:
        return "needs at least two variants in split"
    for country in rule.countries:
        if not _COUNTRY.fullmatch(country) or country.upper() == "UK":
            return f"has the country {country!r}; use ISO codes such as DE or GB"
    for language in rule.languages:
        if not _LANGUAGE.fullmatch(language):
            return f"has the language {language!r}; use tags such as de or pt-BR"
    if rule.hours is not None:
        hours = _HOURS.fullmatch(rule.hours)
        if not hours or hours[1] == hours[2]:
            return f"has the hours {rule.hours!r}; write a span such as 09:00-17:00"
    if rule.tz != "UTC" and rule.tz not in _zones():
        return f"has the time zone {rule.tz!r}; use an IANA name such as Europe/Berlin"
    if any(moment and moment.year not in YEARS for moment in (rule.after, rule.before)):
        return f"has a time outside the years {YEARS[0]} to {YEARS[-1]}"
    if rule.after and rule.before and rule.after >= rule.before:
        return "ends before it starts"
    return None


def clean_rules(rules: Sequence[Rule], clean_url: Callable[[str, str], str]) -> tuple[Rule, ...]:
    cleaned = []
    for index, rule in enumerate(rules):
        field = f"rules[{index}]"
        if reason := _objection(rule):
            raise Invalid(FieldName(field), f" {reason}.", field=field, code="invalid_rule")
        split = tuple(
            replace(variant, url=clean_url(variant.url, f"{field}.split[{place}].url"))
            for place, variant in enumerate(rule.split)
        )
        url = None if rule.url is None else clean_url(rule.url, f"{field}.url")
        countries = tuple(country.upper() for country in rule.countries)
        cleaned.append(replace(rule, url=url, split=split, countries=countries))
    return tuple(cleaned)


def refuse_idle(rules: Sequence[Rule]) -> None:
    """Those that nobody can meet. One that is stored or imported stays, as it does no harm."""
    import pycountry  # It loads a table, which a redirector never needs.

    last = for_everyone(rules)
    for index, rule in enumerate(rules):
        reasons = [
            f"has the country {code!r}; use ISO codes such as DE or GB"
            for code in rule.countries
            if code.upper() != "XK" and not pycountry.countries.get(alpha_2=code)
        ]
        reasons += (
            f"has the system {name!r}; use one of {', '.join(SYSTEMS)}"
            for name in rule.os
            if name.lower() not in map(str.lower, SYSTEMS)
        )
        if last and index > rules.index(last):
            reasons.append("comes after one for everyone, so it would never apply; move it up")
        if reasons:
            field = f"rules[{index}]"
            raise Invalid(FieldName(field), f" {reasons[0]}.", field=field, code="invalid_rule")


def _in_time(rule: Rule, moment: float) -> bool:
    now = datetime.fromtimestamp(moment, UTC)
    if (rule.after and now < rule.after) or (rule.before and now >= rule.before):
        return False
    if not (rule.weekdays or rule.hours):
        return True
    local = now.astimezone(ZoneInfo(rule.tz))
    if rule.weekdays and _WEEKDAYS[local.weekday()] not in rule.weekdays:
        return False
    if not rule.hours:
        return True
    start, end = rule.hours.split("-")
    clock = f"{local:%H:%M}"
    return start <= clock < end if start < end else not end <= clock < start


def _speaks(visitor: Visitor, languages: Sequence[str]) -> bool:
    return any(f"{visitor.language}-".startswith(f"{tag.lower()}-") for tag in languages)


def _arm(split: Sequence[Variant], visitor: Visitor) -> int:
    # A share of the whole, so that a change of weights moves as few visitors as it can.
    share = int.from_bytes(blake2b(visitor.identity, digest_size=8).digest())
    point, place = share * sum(map(_weight, split)) >> 64, 0
    while (point := point - split[place].weight) >= 0:
        place += 1
    return place


def _label(rules: Sequence[Rule], number: int, arm: int | None = None) -> str:
    rule = rules[number - 1]
    if arm is None:
        return rule.name or f"rule {number}"
    name = rule.split[arm].name or string.ascii_uppercase[arm]
    return f"{_label(rules, number)}: {name}" if rule.name or len(rules) > 1 else name


def splits(rules: Sequence[Rule]) -> list[list[str]]:
    """The labels of each split's arms."""
    return [
        list(dict.fromkeys(_label(rules, number, arm) for arm in range(len(rule.split))))
        for number, rule in enumerate(rules, 1)
        if rule.split
    ]


def outcomes(rules: Sequence[Rule], visitor: Visitor, now: float) -> list[tuple[str, str, float]]:
    """Where such a visitor may be sent, under which label and with what chance."""
    for number, rule in enumerate(rules, 1):
        if choose([rule], visitor, now):
            if rule.url:
                return [(rule.url, _label(rules, number), 1)]
            whole = sum(map(_weight, rule.split))
            arms = enumerate(rule.split)
            return [(arm.url, _label(rules, number, n), arm.weight / whole) for n, arm in arms]
    return []


def choose(rules: Sequence[Rule], visitor: Visitor, now: float) -> tuple[str, str] | None:
    """The first matching rule's destination, and its label in reports."""
    for number, rule in enumerate(rules, 1):
        timed = rule.after or rule.before or rule.weekdays or rule.hours
        if (
            (rule.countries and visitor.country not in rule.countries)
            or (rule.devices and visitor.device not in rule.devices)
            or (rule.os and visitor.os.lower() not in map(str.lower, rule.os))
            or (rule.languages and not _speaks(visitor, rule.languages))
            or (timed and not _in_time(rule, now))
        ):
            continue
        if rule.url:
            return rule.url, _label(rules, number)
        arm = _arm(rule.split, visitor)
        return rule.split[arm].url, _label(rules, number, arm)
    return None
