"""A link from one row of an export, ours or another shortener's."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from datetime import datetime, timedelta
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

import msgspec
from ada_url import URL

from links.aliases import clean_alias
from links.validation import clean_text
from schemas.caller import Caller
from schemas.decoding import bare_type, convert
from schemas.link import DEFAULT_DOMAIN, LOCAL_FIELDS, MAX_OTHER_CODES, Link
from schemas.problems import Invalid, UsageHint
from schemas.short_url import split_short_url
from services.transfer import cells
from services.transfer.cells import is_empty, quoted
from services.transfer.dates import Dates
from services.transfer.records import Columns

Values = Mapping[str, Any]
HostAndCode = tuple[str, str]  # A host as the file has it ("" for none), and a code.

MAX_TITLE = 500

_READERS: dict[object, Callable[[object, str], object]] = {
    bool: cells.truth,
    int: cells.count,
    str: cells.text,
}
_FREE_TEXT = ("title", "external_id", "blocked", "created_by")
_READ_APART = ("long_url", "domain", "code", "other_codes", "purged", *_FREE_TEXT)
_FIELDS = {
    field.name: field
    for field in msgspec.structs.fields(Link)
    if field.name not in (*_READ_APART, *LOCAL_FIELDS)
}
DATES = tuple(name for name, field in _FIELDS.items() if bare_type(field.type) is datetime)
_TYPED = {
    name: _READERS.get(bare_type(field.type)) or _READERS.get(type(field.default), cells.nested)
    for name, field in _FIELDS.items()
    if name not in DATES
} | {"tags": cells.names}
_REPEATING = {name for name, read in _TYPED.items() if read in (cells.truth, cells.count)}
_TOMBSTONE = ("domain", "code", "other_codes", "custom", "created_at", "created_by", "deleted_at")

COLUMNS = Columns(
    dict.fromkeys(
        [*_TYPED, *_FREE_TEXT, *DATES, "other_codes", "protected", "purged", "status"], ""
    )
    | {
        "long_url": "destination_url destination original_url target_url target long_link url",
        "short_url": "short_link bitlink link url",
        "custom_link": "custom_links custom_bitlinks custom_bitlink",
        "code": "short_code keyword slashtag custom_alias alias slug back_half key "
        "address+banned source+hits",
        "title": "description+banned comment+slug",
        "domain": "",
        "tags": "tag",
        "created_at": "date_created created creation_date timestamp date",
        "starts_at": "valid_since meta.valid_since",
        "expiration_date": "expires_at valid_until meta.valid_until expire_in expiration",
        "max_clicks": "max_visits meta.max_visits",
        "forward_query": "redirect_with_query",
        "fallback_url": "expired_url",
        "imported_clicks": "clicks total_clicks engagements total_engagements visits visit_count "
        "hits visits_count visits_summary.total",
        "clicks": "",  # Beside `imported_clicks`, as our own export has both.
        "password": "has_password",
        "secret_key": "",
        "disabled": "is_disabled banned disabled_at",
        "has_rules": "has_redirect_rules",
        "ios_url": "apple+slug",
        "android_url": "google+slug",
    },
    required=["long_url"],
    groups=["meta", "visitsSummary"],
)

_SCHEME = re.compile(r"^https?://", re.IGNORECASE)
# Costs are bounded, since the redirector pays them at each attempt.
_ARGON2 = re.compile(
    r"\$argon2(?:id|i|d)\$v=19\$m=([1-9][0-9]{1,4}),t=[1-4],p=[1-4]"
    r"\$[A-Za-z0-9+/]{11,86}\$[A-Za-z0-9+/]{22,86}"
)
_ARGON2_KIB = range(32, 65_537)
_SWITCHED_OFF = re.compile(
    r"deleted|disabled|inactive|deactivated|blocked|banned|suspended|expired", re.IGNORECASE
)
_DEBRIS = re.compile(r"\x1b\[[0-9;]*m|[\x00-\x08\x0e-\x1f\x7f]")
_CLOCK_SLACK = timedelta(days=1)
_APPS = {"ios_url": "iOS", "android_url": "Android"}
_NO_FIGURE = re.compile(r"n\.?/?a\.?|#[A-Z/0]+[!?]?|[-\u2013\u2014?]|none|unknown", re.IGNORECASE)
_MAX_NAMED = 10


def _is_set(mark: object) -> bool:
    return not is_empty(mark) and str(mark).strip().lower() not in ("false", "no", "0", "0.0")


def has_code(values: Values) -> bool:
    return bool(values.get("code") or values.get("short_url") or values.get("custom_link"))


def is_ours(values: Values) -> bool:
    return "other_codes" in values


def is_tombstone(values: Values) -> bool:
    """A purged link of our own export: only its codes are left, and they stay taken."""
    return is_ours(values) and str(values.get("purged")).strip().lower() in ("true", "1")


@lru_cache(maxsize=1024)
def _host(written: str) -> str | None:
    try:
        url = URL(f"https://{written}")
    except ValueError:
        return None
    host = url.host.rstrip(".")
    return (
        host
        if url.pathname == "/" and ("." in host or ":" in host or host == "localhost")
        else None
    )


def host_of(written: str) -> str:
    bare = _SCHEME.sub("", written.strip())
    if len(bare) > 260 or not (host := _host(bare)):
        raise Invalid(f"{quoted(written)} is not a domain such as go.example.com.")
    return host


def host_and_code(short_url: str) -> HostAndCode:
    if "/" not in short_url and "." not in short_url:
        return "", short_url
    host, code = split_short_url(short_url)
    return host and host_of(host), code


def may_name_host(values: Values) -> bool:
    """False where `short_links_of` is sure to find none, which is cheaper to tell."""
    if values.get("domain") or values.get("custom_link"):
        return True
    return bool(values.get("short_url")) and not is_ours(values)


def _filled(values: Values, field: str) -> str:
    value = values.get(field, "")
    return "" if value == "" or is_empty(value) else cells.text(value, field)


def short_links_of(values: Values) -> list[HostAndCode]:
    """Where the row's link answered, its main address first. Only that one may lack a code."""
    short_url, domain = _filled(values, "short_url"), _filled(values, "domain")
    code = unquote(cells.text(values.get("code"), "code").strip("/"))
    # Our default domain has no name, so that its links follow the base URL of each install.
    host = host_of(domain) if domain and domain.upper() != "DEFAULT" else ""
    if short_url and not (code and (host or is_ours(values))):
        its_host, its_code = host_and_code(short_url)
        if not (code or its_code):
            raise Invalid(f"The short link {quoted(short_url)} has no code.")
        host, code = host if is_ours(values) else host or its_host, code or its_code
    short_links = [(host, code)]
    if values.get("custom_link"):
        custom = [host_and_code(url) for url in cells.names(values["custom_link"], "custom_link")]
        if not all(code for _, code in custom):
            raise Invalid("The custom link has no code.")
        short_links = [(its or host, code) for its, code in custom] + (
            short_links if code or not custom else []
        )
    if values.get("other_codes"):
        short_links += [
            (host, other) for other in cells.names(values["other_codes"], "other_codes")
        ]
    if len(short_links) > MAX_OTHER_CODES + 1:
        raise Invalid(f"A link keeps at most {MAX_OTHER_CODES} codes.")
    return short_links


class LinkReader:
    """`domain_of` has the stored domain of each host, or None for a host that stays behind."""

    def __init__(
        self, caller: Caller, dates: Dates, domain_of: Mapping[str, str | None], now: datetime
    ) -> None:
        self._caller, self._dates, self._domain_of, self._now = caller, dates, domain_of, now
        self._is_admin, self._latest = caller.may("admin"), now + _CLOCK_SLACK
        self._cut_titles = self._lost_rules = self._no_totals = 0
        self._no_total_cells: list[str] = []

    def notes(self) -> list[str]:
        more = self._no_totals - len(self._no_total_cells)
        named = ", ".join(self._no_total_cells) + (f" and {more:,} more" if more else "")
        notes = {
            f"Titles cut to {MAX_TITLE} characters: {self._cut_titles:,}.": self._cut_titles,
            f"Totals that are no number, and count as 0: {named}.": self._no_totals,
            f"Links whose redirect rules are not in the file: {self._lost_rules:,}. They send "
            "everyone to their main destination.": self._lost_rules,
        }
        return [note for note, count in notes.items() if count]

    def read(self, values: Values, line: int) -> Link:
        ours = is_ours(values)
        fields: dict[str, Any] = {"long_url": cells.text(values.get("long_url"), "long_url")}
        if ours and is_tombstone(values):
            values = {field: value for field, value in values.items() if field in _TOMBSTONE}
            fields = {"long_url": "", "purged": True, "deleted_at": self._now}
        elif not fields["long_url"]:
            raise Invalid("The row has no destination", UsageHint(" (long_url)"), ".")
        fields["created_at"], fields["workspace"] = self._now, self._caller.workspace
        fields |= self._address(values)
        fields |= self._texts(values, ours)
        for field, value in values.items():
            if value == "" or field not in _FIELDS:
                continue
            if field == "imported_clicks" and not str(value).isdecimal():
                fields[field] = self._total(value, line)
            elif field in _REPEATING and type(value) is str and len(value) < 16:
                if (known := _repeated_cell(field, value)) is not None:
                    fields[field] = known
            elif is_empty(value):
                continue
            elif field in _TYPED:
                fields[field] = _TYPED[field](value, field)
            elif not str(value).startswith("0000-00"):
                fields[field] = self._dates.read(value, field)
        if not ours and "tags" in fields:
            fields["tags"] = [tidy for tag in fields["tags"] if (tidy := _tidy(tag))]
        if not fields.get("purged"):
            fields |= self._carried_over(fields, values, line, ours)
        link = convert(fields, Link)
        if not link.purged:
            _check_password(link, values)
        self._check_state(link, values)
        return link

    def _total(self, value: object, line: int) -> int:
        if not _NO_FIGURE.fullmatch(str(value).strip()):
            return 0 if is_empty(value) else cells.count(value, "imported_clicks")
        self._no_totals += 1
        if self._no_totals <= _MAX_NAMED:
            self._no_total_cells.append(f"{quoted(value)} on line {line}")
        return 0

    def _carried_over(self, fields: Values, values: Values, line: int, ours: bool) -> Values:
        """The fields that follow from columns which a link does not have."""
        total, more = fields.get("imported_clicks", 0), dict[str, Any]()
        if ours:
            if clicks := values.get("clicks"):
                more["imported_clicks"] = total + self._total(clicks, line)
            return more
        if (cap := fields.get("max_clicks")) and "clicks_spent" not in fields:
            more["clicks_spent"] = min(cap, total)
        apps = [
            {"os": [system], "url": url}
            for field, system in _APPS.items()
            if field in values and ":" in (url := _filled(values, field))
        ]
        if apps and "rules" not in fields:
            more["rules"] = apps
        self._lost_rules += _is_set(values.get("has_rules")) and "rules" not in fields
        return more

    def _address(self, values: Values) -> dict[str, Any]:
        short_links = short_links_of(values)
        domain = None
        for host, _ in short_links:
            if (its := self._domain_of[host]) is not None:
                if domain not in (None, its):
                    raise Invalid(
                        "Its short links are on two domains. Move one to the other",
                        UsageHint(" with --map-domain"),
                        ".",
                    )
                domain = its
        (_, code), *others = short_links
        if others and not code:
            raise Invalid("The row has other codes, but no code.")
        code = code and _clean_code(code)
        made_by_bitly = "custom_link" in values and not values["custom_link"]
        address: dict[str, Any] = {
            "domain": domain or DEFAULT_DOMAIN,
            "code": code,
            "custom": bool(code) and not made_by_bitly,
        }
        if others:
            codes = dict.fromkeys([code, *(_clean_code(other) for _, other in others if other)])
            address["other_codes"] = list(codes)[1:]
        return address

    def _texts(self, values: Values, ours: bool) -> dict[str, str]:
        texts = {}
        for field in _FREE_TEXT:
            if (value := values.get(field, "")) == "":
                continue
            if field == "created_by" or not (ours and isinstance(value, str)):
                value = cells.text(value, field)
            if not ours:
                value = _tidy(value)
            if value:
                texts[field] = clean_text(value, field)
        if len(texts.get("title", "")) > MAX_TITLE:
            texts["title"] = texts["title"][:MAX_TITLE]
            self._cut_titles += 1
        # Another shortener's user may share a name with one of our keys.
        if not (self._is_admin and ours and "created_by" in texts):
            texts["created_by"] = self._caller.name
        if len(texts["created_by"]) > 254 or len(texts.get("blocked", "")) > 500:
            raise Invalid("created_by holds up to 254 characters, and blocked up to 500.")
        if not ours and texts.get("blocked", "").lower() in ("false", "no", "0"):
            del texts["blocked"]
        return texts

    def _check_state(self, link: Link, values: Values) -> None:
        if link.blocked and not self._is_admin:
            raise Invalid("The link is blocked, and only an admin key can import a block.")
        for field, moment in (("created_at", link.created_at), ("deleted_at", link.deleted_at)):
            if moment and (moment.year < 1971 or moment > self._latest):
                raise Invalid(f"{field} {moment:%Y-%m-%d} is in the future, or before 1971.")
        if _is_set(values.get("disabled")):
            raise Invalid("The link is disabled or banned, and an import would switch it on.")
        if values.get("secret_key") and not is_empty(values["secret_key"]):
            raise Invalid("The link needs a secret key, and an import would open it to anyone.")
        status = str(values.get("status") or "").strip()
        if status and _SWITCHED_OFF.match(status) and link.status(self._now) == "active":
            raise Invalid(f"Its status is {quoted(status)}, and an import would switch it on.")


@lru_cache(maxsize=4096)
def _repeated_cell(field: str, cell: str) -> object:
    """Truth values and counts take few forms in a file. None for an empty cell."""
    return None if is_empty(cell) else _TYPED[field](cell, field)


def _tidy(text: str) -> str:
    """Others take titles from web pages as they come. Debris in one should not cost the link."""
    text = unicodedata.normalize("NFC", text)
    return " ".join((text if text.isprintable() else _DEBRIS.sub("", text)).split())


def _clean_code(code: str) -> str:
    try:
        return clean_alias(code)
    except Invalid as problem:
        raise Invalid(f"The code {quoted(code)} cannot be kept. {problem.detail}") from None


def _check_password(link: Link, values: Values) -> None:
    if link.password_hash:
        found = _ARGON2.fullmatch(link.password_hash)
        if not found or int(found[1]) not in _ARGON2_KIB:
            raise Invalid("password_hash is not an argon2 hash of at most 64 MiB and 4 passes.")
        return
    for mark in (values.get("protected"), values.get("password")):
        if _is_set(mark):
            raise Invalid(
                "The link has a password but the row has no password_hash, so it would be open. "
                "An export made with an admin key has the hashes."
            )
    if is_ours(values) and not values.keys() & {"protected", "password_hash"}:
        raise Invalid("This export has lost its column `protected`, so the link might be open.")
