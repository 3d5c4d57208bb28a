"""Who holds a code, asked under the write lock."""

from collections import defaultdict
from collections.abc import Iterable, Iterator
from typing import Any

from sqlalchemy import bindparam, select

from database.bulk import among
from database.connection import Write
from database.tables import links, routes
from schemas.link import ShortName
from schemas.problems import Taken

_NAMED = (routes.c.domain == bindparam("domain"), among(routes.c.code, "codes"))
_HOLDERS = select(routes.c.code, routes.c.link_id).where(*_NAMED)
_OWNERS = select(routes.c.domain, routes.c.code, links.c.created_by).where(
    routes.c.link_id == links.c.id, links.c.custom
)
# Two queries, so that each has an index to itself.
_OWNERS_BY_CASE = (_OWNERS.where(*_NAMED), _OWNERS.where(among(routes.c.lower_code, "codes")))


def taken(code: str) -> Taken:
    return Taken(f"The alias {code!r} is taken.", field="custom_alias", code="alias_taken")


def rival_taken(code: str) -> Taken:
    return Taken(
        f"The alias {code!r} is taken: another key's alias differs from it only by case.",
        field="custom_alias",
        code="alias_taken",
        details={"case_variant": True},
    )


def by_domain(names: Iterable[ShortName]) -> Iterator[dict[str, Any]]:
    codes = defaultdict(list)
    for domain, code in names:
        codes[domain].append(code)
    return ({"domain": domain, "codes": wanted} for domain, wanted in codes.items())


async def holders(write: Write, names: Iterable[ShortName]) -> dict[ShortName, int]:
    """The link that holds each of these codes that is taken."""
    return {
        (values["domain"], code): link_id
        for values in by_domain(names)
        for code, link_id in await write.execute(_HOLDERS, values)
    }


async def case_rivals(write: Write, names: Iterable[ShortName]) -> dict[ShortName, set[str]]:
    """The owners of the aliases that equal these but for case, by domain and lower-case code.

    An alias also answers when it is typed in another case, so a variant would take its visitors.
    """
    owners = defaultdict(set)
    for values in by_domain((domain, code.lower()) for domain, code in names):
        for query in _OWNERS_BY_CASE:
            for domain, code, owner in await write.execute(query, values):
                owners[domain, code.lower()].add(owner)
    return owners
