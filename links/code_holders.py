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
from schemas.workspace import owner_id

_NAMED = (routes.c.domain == bindparam("domain"), among(routes.c.code, "codes"))
HOLDERS = select(routes.c.code, routes.c.link_id).where(*_NAMED)
# Two queries, so that each has an index to itself.
_ALIKE = (
    HOLDERS.add_columns(routes.c.domain),
    select(routes.c.code, routes.c.link_id, routes.c.domain).where(
        among(routes.c.lower_code, "codes")
    ),
)
_OWNERS = select(links.c.id, links.c.workspace, links.c.created_by).where(
    among(links.c.id, "ids"), links.c.custom
)


def taken(code: str) -> Taken:
    return Taken(f"The alias {code!r} is taken.", field="custom_alias", code="alias_taken")


def rival_taken(code: str) -> Taken:
    return Taken(
        f"The alias {code!r} is taken: another owner's alias differs from it only by case.",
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
        for code, link_id in await write.execute(HOLDERS, values)
    }


async def case_rivals(write: Write, names: Iterable[ShortName]) -> dict[ShortName, set[str]]:
    """The owners of the aliases that equal these but for case, by domain and lower-case code.

    An alias also answers when it is typed in another case, so a variant would take its visitors.
    """
    owners: dict[ShortName, set[str]] = defaultdict(set)
    alike = [
        row
        for values in by_domain((domain, code.lower()) for domain, code in names)
        for query in _ALIKE
        for row in await write.execute(query, values)
    ]
    if alike:
        found = await write.execute(_OWNERS, {"ids": [row.link_id for row in alike]})
        makers = {row.id: owner_id(row.workspace, row.created_by) for row in found}
        for code, link_id, domain in alike:
            if link_id in makers:
                owners[domain, code.lower()].add(makers[link_id])
    return owners
