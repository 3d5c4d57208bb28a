"""Finding links by any part of their codes, title, external id, tags or destination.

A trigram index covers the text of a row's columns, so none is stored twice. The column `search`
adds what SQL cannot make of them: the lists, and text beyond ASCII in folded case.
"""

from typing import Any
from urllib.parse import unquote

from sqlalchemy import ColumnElement, Select, Text, column, literal_column, table

from database.tables import links
from schemas.link import Link

# Spelled as in the index. Both engines then lower only ASCII.
_TEXT = (
    "(lower((code || ' ' || coalesce(title, '') || ' ' || coalesce(external_id, '') || ' ' "
    "|| long_url){}) || ' ' || search)"
)
_SQLITE_TEXT, _POSTGRES_TEXT = (literal_column(_TEXT.format(c), Text) for c in ("", ' COLLATE "C"'))
_INDEX = table("links_search", column("rowid"), column("links_search"))
_MAX_TRIGRAMS = 24  # More would hardly narrow the rows that are read.


def _lone_letters(text: str) -> list[str]:
    """Each letter beyond ASCII, between spaces. Trigrams cannot otherwise find a word as short as
    most Chinese ones."""
    return [f" {letter} " for letter in dict.fromkeys(text) if not letter.isascii()]


def added_text(link: Link) -> str:
    url = unquote(link.long_url).replace("\0", "") if "%" in link.long_url else link.long_url
    columns = (link.code, link.title, link.external_id, url)
    beyond_ascii = [text for text in columns if text and not text.isascii()]
    added = " ".join([*link.other_codes, *link.tags, *beyond_ascii]).casefold()
    return added if added.isascii() else added + "".join(_lone_letters(added))


def narrowed(
    query: Select[*tuple[Any, ...]], typed: str, *, sqlite: bool
) -> tuple[Select[*tuple[Any, ...]], ColumnElement[Any] | None]:
    """To the links that hold every word. Also gives the index's column for the id, if any."""
    words = typed.casefold().split()
    words += [letter for word in words if len(word) < 3 for letter in _lone_letters(word)]
    text = _SQLITE_TEXT if sqlite else _POSTGRES_TEXT
    query = query.where(*(text.contains(word, autoescape=True) for word in words))
    # SQLite's index keeps no positions, which would more than double it.
    trigrams = list(dict.fromkeys(w[n : n + 3] for w in words for n in range(len(w) - 2)))
    if not (sqlite and trigrams):
        return query, None
    some = trigrams[:: -(1 + len(trigrams) // _MAX_TRIGRAMS)]
    wanted = " ".join('"' + trigram.replace('"', '""') + '"' for trigram in some)
    query = query.join(_INDEX, _INDEX.c.rowid == links.c.id)
    return query.where(_INDEX.c.links_search.match(wanted)), _INDEX.c.rowid
