"""Who holds a code, asked under the write lock."""

from collections import defaultdict
from collections.abc import Iterable, Iterator

from sqlalchemy import BindParameter, bindparam, select

from database.connection import Write
from database.tables import links, routes
from schemas.link import ShortName
from schemas.problems import Taken

_CODES_PER_QUERY = 10_000
_CODES: BindParameter[list[str]] = bindparam("codes", expanding=True)
_ON_DOMAIN = routes.c.domain == bindparam("domain")
_HOLDERS = select(routes.c.code, routes.c.link_id).where(_ON_DOMAIN, routes.c.code.in_(_CODES))
_OWNERS = select(routes.c.domain, routes.c.code, links.c.created_by).where(
    routes.c.link_id == links.c.id, links.c.custom
)
# Two queries, so that each has an index to itself.
_OWNERS_BY_CASE = (
    _OWNERS.where(_ON_DOMAIN, routes.c.code.in_(_CODES)),
    _OWNERS.where(routes.c.lower_code.in_(_CODES)),
)


def taken(code: str) -> Taken:
    return Taken(f"The alias {code!r} is taken.", field="custom_alias", code="alias_taken")


def rival_taken(code: str) -> Taken:
    return Taken(
        f"The alias {code!r} is taken: another key's alias differs from it only by case.",
        field="custom_alias",
        code="alias_taken",
        details={"case_variant": True},
    )


def _by_domain(names: Iterable[ShortName]) -> Iterator[dict[str, object]]:
    codes = defaultdict(list)
    for domain, code in names:
        codes[domain].append(code)
    for domain, wanted in codes.items():
        for start in range(0, len(wanted), _CODES_PER_QUERY):
            yield {"domain": domain, "codes": wanted[start : start + _CODES_PER_QUERY]}


async def holders(write: Write, names: Iterable[ShortName]) -> dict[ShortName, int | None]:
    """The link that holds each code that was ever used: None for a released code."""
    return {
        (str(values["domain"]), code): link_id
        for values in _by_domain(names)
        for code, link_id in await write.execute(_HOLDERS, values)
    }


async def case_rivals(write: Write, names: Iterable[ShortName]) -> dict[ShortName, set[str]]:
    """The owners of the aliases that equal these but for case, by domain and lower-case code.

    An alias also answers when it is typed in another case, so a variant would take its visitors.
    """
    owners = defaultdict(set)
    for values in _by_domain((domain, code.lower()) for domain, code in names):
        for query in _OWNERS_BY_CASE:
            for domain, code, owner in await write.execute(query, values):
                owners[domain, code.lower()].add(owner)
    return owners
