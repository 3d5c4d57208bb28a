"""Rows of our own export of clicks. They keep their ids, so each meets its twin if that is here."""

import re

from schemas.click import Click
from schemas.dimensions import BOT_KINDS, LABELS
from schemas.problems import Invalid
from services.transfer import cells
from services.transfer.records import Columns, Record

COLUMNS = Columns(
    dict.fromkeys(
        [*("id", "time", "link_id", "code", "domain", "external_id", "visitor", "agent")]
        + [each.name for each in LABELS],
        "",
    ),
    required=["id", "time", "link_id", "code", "visitor"],
)

_ID = re.compile(r"([0-9a-f]{16})-([0-9]{1,10})")
_LONGEST = 2000


def click_of(record: Record, time: int) -> Click:
    """It has no link yet."""
    values = record.values
    if lacking := [each.name for each in LABELS if each.name not in values]:
        raise Invalid(f"This export has lost its column `{lacking[0]}`.")
    found = _ID.fullmatch(cells.text(values.get("id"), "id"))
    visitor = cells.text(values.get("visitor"), "visitor") or "0"
    if not found or int(found[2]) >= 2**32:
        raise Invalid("id is not that of an exported click.")
    if not re.fullmatch("[0-9]{1,20}", visitor) or int(visitor) >= 2**64:
        raise Invalid("visitor is not as it was exported. A spreadsheet rounds such numbers.")
    labels: dict[str, object] = {"agent": _text(values.get("agent"), "agent")}
    for each in LABELS:
        read = cells.truth if each.kind is bool else _text
        labels[each.column] = read(values[each.name], each.name)
    if labels["bot_kind"] not in ("", *BOT_KINDS):
        raise Invalid(f"bot_kind must be empty, or one of {', '.join(BOT_KINDS)}.")
    return Click(0, time, int(found[1], 16), int(found[2]), int(visitor), **labels)


def _text(value: object, field: str) -> str:
    if len(text := value if isinstance(value, str) else cells.text(value, field)) > _LONGEST:
        raise Invalid(f"{field} has more than {_LONGEST:,} characters.")
    return text
