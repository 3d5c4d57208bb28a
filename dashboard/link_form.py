"""A link as the text of a form, and back.

A form cannot show everything exactly: it drops seconds and line breaks, and a wall-clock time
may come twice. So a field is read only if its text differs from what was shown for it.
"""

import csv
import io
import re
from collections.abc import Mapping
from datetime import UTC, datetime
from typing import Any, TypeVar
from urllib.parse import unquote
from zoneinfo import ZoneInfo

import msgspec
from msgspec import Struct
from multidict import MultiDict

from schemas.decoding import bare_type, from_text, parse_id
from schemas.link import Card, LinkOptions, LinkPatch, LinkView, NewLink, Rule, leading_to
from schemas.problems import Invalid
from schemas.short_url import split_short_url

Record = TypeVar("Record")
Text = dict[str, Any]  # By field: a string, or a list of them for a group of checkboxes.

_OPTIONS = msgspec.structs.fields(LinkOptions)
_CARD_FIELDS = {f"card.{name}": name for name in Card.__struct_fields__}
_PLAIN_FIELDS = ("custom_alias", *(f.name for f in _OPTIONS if f.name not in ("rules", "card")))
_LINK_FIELDS = (*_PLAIN_FIELDS, *_CARD_FIELDS)
_UNSTORED_FIELDS = ("domain", "password", "remove_password", "reuse", "code_length")
_RULE_FIELDS = tuple(name for name in Rule.__struct_fields__ if name not in ("url", "split"))
_TYPES = {field.name: bare_type(field.type) for field in (*_OPTIONS, *msgspec.structs.fields(Rule))}
_TIMES = {name for name, kind in _TYPES.items() if kind is datetime}
_NUMBERS = {name for name, kind in _TYPES.items() if kind is int}
_LISTS = {"tags", "countries", "os", "languages"}
_CHOICES = {"devices", "weekdays"}
_ARM_FIELDS = ("url", "name", "weight")


class RuleForm(Struct, frozen=True):
    """One destination makes a plain rule, and several an A/B split."""

    text: Text
    arms: list[Text]
    origin: str = ""  # Its place among the rules that the form first showed.


class LinkForm(Struct, frozen=True):
    text: Text
    rules: list[RuleForm]


def _show(name: str, value: Any, zone: ZoneInfo) -> str | list[str]:
    if name in _CHOICES:
        return sorted(set(value))
    if value is None or value is False:
        return ""
    if name in _TIMES:
        return f"{value.astimezone(zone):%Y-%m-%dT%H:%M}"
    if name in _LISTS:
        value = ", ".join(_quoted(item) for item in value)
    return "true" if value is True else re.sub("[\r\n]", "", str(value))


def _quoted(item: str) -> str:
    return '"' + item.replace('"', '""') + '"' if re.search('[,"]', item) else item


def _read(name: str, text: Any, zone: ZoneInfo, field: str) -> Any:
    if name in _CHOICES:
        return text
    if name in _LISTS:
        return items_in(text, field)
    if name in _TIMES and text:
        return instant(text, zone, field)
    if name == "tz":
        return text.strip() or "UTC"
    return text.strip() or None


def items_in(text: str, field: str) -> list[str]:
    try:
        rows = list(csv.reader(io.StringIO(text, newline=""), skipinitialspace=True))
    except csv.Error:
        raise Invalid("This list is too long.", field=field) from None
    return [item.strip() for row in rows for item in row if item.strip()]


def instant(text: str, zone: ZoneInfo, field: str) -> datetime | None:
    """From a control of the type datetime-local."""
    if not text:
        return None
    try:
        wall = datetime.fromisoformat(text)
        moment = wall.replace(tzinfo=zone).astimezone(UTC)
        exists = moment.astimezone(zone).replace(tzinfo=None) == wall
    except (ValueError, OverflowError):
        raise Invalid("Give a date and a time.", field=field) from None
    if not exists:
        raise Invalid(f"The clocks skip this time in {zone.key}.", field=field)
    return moment


def show_rule(rule: Rule, zone: ZoneInfo, origin: str = "") -> RuleForm:
    arms = [
        {name: _show(name, getattr(arm, name), zone) for name in _ARM_FIELDS} for arm in rule.split
    ]
    text = {name: _show(name, getattr(rule, name), zone) for name in _RULE_FIELDS}
    return RuleForm(text, arms or [{"url": rule.url or "", "name": "", "weight": "1"}], origin)


def show(link: LinkView, zone: ZoneInfo) -> LinkForm:
    text = {name: _show(name, getattr(link, name), zone) for name in _PLAIN_FIELDS}
    text |= {n: _show(n, getattr(link.card, own, None), zone) for n, own in _CARD_FIELDS.items()}
    rules = [show_rule(rule, zone, str(place)) for place, rule in enumerate(link.rules)]
    return LinkForm(text | {"custom_alias": link.code}, rules)


def typed(form: MultiDict[str]) -> LinkForm:
    """Each `rule` field holds the prefix of one rule's fields, in the order of the page."""
    rules = []
    for prefix in dict.fromkeys(form.getall("rule", ())):
        text = {
            name: sorted(form.getall(prefix + name, ()))
            if name in _CHOICES
            else form.get(prefix + name, "")
            for name in _RULE_FIELDS
        }
        columns = (form.getall(f"{prefix}arm_{name}", ()) for name in _ARM_FIELDS)
        arms = [dict(zip(_ARM_FIELDS, row, strict=True)) for row in zip(*columns, strict=False)]
        rules.append(RuleForm(text, arms, form.get(prefix + "origin", "")))
    return LinkForm({name: form.get(name, "") for name in _LINK_FIELDS + _UNSTORED_FIELDS}, rules)


def _changes(text: Text, shown: Mapping[str, Any], zone: ZoneInfo, within: str = "") -> Text:
    return {
        name: _read(name, text[name], zone, within + name)
        for name, before in shown.items()
        if text[name] != before
    }


def _rules(form: LinkForm, originals: tuple[Rule, ...], zone: ZoneInfo) -> list[Text]:
    by_origin = {str(place): rule for place, rule in enumerate(originals)}
    rules = []
    for place, rule in enumerate(form.rules):
        original = by_origin.get(rule.origin, Rule())
        shown = show_rule(original, zone)
        fields = msgspec.to_builtins(original)
        fields |= _changes(rule.text, shown.text, zone, f"rules[{place}].")
        if rule.arms != shown.arms:
            arms = [
                {name: text.strip() for name, text in arm.items() if text.strip()}
                for arm in rule.arms
            ]
            if len(arms) == 1:
                fields |= {"url": arms[0].get("url"), "split": []}
            else:
                fields |= {"url": None, "split": arms}
        rules.append(fields)
    return rules


def new_link(form: LinkForm, zone: ZoneInfo) -> NewLink:
    blank = dict.fromkeys((*_LINK_FIELDS, "domain", "reuse", "code_length"), "")
    fields = {k: v for k, v in _changes(form.text, blank, zone).items() if v is not None}
    fields |= {"password": form.text["password"] or None, "rules": _rules(form, (), zone)}
    return _convert(_with_card(fields, None), NewLink)


def _with_card(fields: Text, card: Card | None) -> Text:
    changed = {own: fields.pop(name) for name, own in _CARD_FIELDS.items() if name in fields}
    return fields | {"card": msgspec.to_builtins(card or Card()) | changed} if changed else fields


def patch(form: LinkForm, link: LinkView, zone: ZoneInfo) -> LinkPatch:
    """`link` is as the form first showed it, so that another's edit meanwhile is kept."""
    shown = show(link, zone)
    fields = _changes(form.text, shown.text, zone)
    for required in fields.keys() & {"long_url", "custom_alias"}:
        fields[required] = fields[required] or ""
    if form.rules != shown.rules:
        fields["rules"] = _rules(form, link.rules, zone)
    if form.text["password"] or form.text["remove_password"]:
        fields["password"] = form.text["password"] or None
    changes = _convert(_with_card(fields, link.card), LinkPatch)
    if "long_url" in fields:
        rules = changes.rules or () if "rules" in fields else link.rules
        if (
            leading_to(changes.long_url, rules)
            == leading_to(link.long_url, link.rules)
            != [link.long_url]
        ):
            raise Invalid(
                "A rule for everyone decides where visitors go, so this would reach nobody. "
                "Change that rule's destinations, or remove it.",
                field="long_url",
            )
    return changes


def _convert(fields: Text, kind: type[Record]) -> Record:
    # Read loosely, the text "null" would clear a field that holds a number.
    for name in fields.keys() & {*_NUMBERS, "redirect_status"}:
        if fields[name] is not None and parse_id(fields[name]) is None:
            raise Invalid("Use a whole number.", field=name)
    return from_text(fields, kind)


def typed_link(text: str) -> tuple[str, str | None]:
    """A code and its domain, from a code or a whole short URL."""
    host, code = split_short_url(text)
    if code and re.search(r"[.:]|^localhost$", host):
        return code, host
    return f"{unquote(host)}/{code}".rstrip("/"), None
