"""Shlink's redirect rules, to ours and back. One that has no equal is refused, never bent."""

from collections.abc import Sequence
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from schemas.decoding import convert
from schemas.link import SYSTEMS, Rule
from schemas.problems import Invalid

_SYSTEMS = {name.lower(): name for name in SYSTEMS[:6]}
_LISTS = {"language": "languages", "geolocation-country-code": "countries"}
_TIMES = {"before-date": "before", "after-date": "after"}


class Condition(Struct, rename="camel"):
    type: str
    match_key: str | None = None
    match_value: str | None = None


class ShlinkRule(Struct, rename="camel"):
    long_url: str
    conditions: list[Condition]
    priority: int = 0


def _field(condition: Condition) -> tuple[str, Any]:
    kind, value = condition.type, condition.match_value or ""
    if kind in _LISTS:
        return _LISTS[kind], [value.replace("_", "-")]
    if kind in _TIMES:
        return _TIMES[kind], value
    if kind == "device" and value in _SYSTEMS:
        return "os", [_SYSTEMS[value]]
    if kind == "device" and value in ("mobile", "desktop"):
        return "devices", ["desktop"] if value == "desktop" else ["mobile", "tablet"]
    raise Invalid(f"Hopcount's rules have no condition like {kind[:40]!r}.", field="conditions")


def from_shlink(rules: Sequence[ShlinkRule]) -> tuple[Rule, ...]:
    found = []
    for rule in sorted(rules, key=lambda rule: rule.priority):
        fields = dict(map(_field, rule.conditions))
        if len(fields) < len(rule.conditions):
            raise Invalid("A rule has two conditions of one kind.", field="conditions")
        if fields:  # In Shlink, a rule without any matches nobody.
            found.append(convert({"url": rule.long_url, **fields}, Rule))
    return tuple(found)


def _conditions(rule: Rule) -> list[Condition]:
    pairs = [("device", name.lower()) for name in rule.os[:1]]
    pairs += [("device", "desktop" if x == "desktop" else "mobile") for x in rule.devices[:1]]
    pairs += [(kind, x) for kind, field in _LISTS.items() for x in getattr(rule, field)[:1]]
    for kind, field in _TIMES.items():
        if moment := getattr(rule, field):
            pairs.append((kind, moment.isoformat()))
    return [Condition(kind, None, value) for kind, value in pairs]


def to_shlink(rules: Sequence[Rule]) -> list[ShlinkRule]:
    found = [ShlinkRule(x.url or "", _conditions(x), n) for n, x in enumerate(rules, 1)]
    if from_shlink(found) != tuple(replace(rule, name=None) for rule in rules):
        raise Invalid("This link has rules that Shlink's cannot express. Use the dashboard.")
    return found
