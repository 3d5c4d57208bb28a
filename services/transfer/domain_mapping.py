"""Which of our domains takes the links of each host in an imported file."""

from collections.abc import Mapping

from links.domains import Domains
from schemas.link import DEFAULT_DOMAIN
from schemas.problems import Invalid, UsageHint
from services.transfer.link_rows import host_of

MAX_HOSTS = 1000

# Hosts that all of a service's users share, and that nobody can take along.
_SHARED = {
    host: service
    for service, hosts in {
        "Bitly": "bit.ly bitly.com bitly.is j.mp",
        "Dub": "dub.sh dub.link",
        "Rebrandly": "rebrand.ly rb.gy",
        "TinyURL": "tinyurl.com",
        "Kutt": "kutt.it",
        "Cuttly": "cutt.ly",
        "T.LY": "t.ly",
        "is.gd": "is.gd v.gd",
        "Hootsuite": "ow.ly",
        "Buffer": "buff.ly",
        "Google": "goo.gl",
    }.items()
    for host in hosts.split()
}


async def parse_moves(domains: Domains, map_domain: str, workspace: str) -> dict[str, str]:
    """Reads `old=new,old=default`."""
    moves = {}
    for pair in filter(None, map(str.strip, map_domain.split(","))):
        old, equals, new = map(str.strip, pair.partition("="))
        if not equals:
            raise Invalid(
                UsageHint("--map-domain (map_domain): "),
                "Write OLD=NEW, such as go.example.com=default.",
                field="map_domain",
            )
        named = new.lower() not in ("", "default")
        target = await domains.resolve(host_of(new), workspace) if named else DEFAULT_DOMAIN
        moves[host_of(old)] = target
    return moves


async def domains_by_host(
    domains: Domains, first_lines: Mapping[str, int], moves: Mapping[str, str], workspace: str
) -> dict[str, str | None]:
    """None for a shared host. Any other that is not configured stops the import."""
    domain_of: dict[str, str | None] = {}
    unknown = []
    for host in first_lines:
        try:
            domain_of[host] = (
                moves[host] if host in moves else await domains.resolve(host, workspace)
            )
        except Invalid:
            domain_of[host] = None
            if host not in _SHARED:
                unknown.append(host)
    if unknown:
        listed = ", ".join(f"{host} (line {first_lines[host]})" for host in unknown[:10])
        raise Invalid(
            f"Nothing was imported, since the file has links on a domain that is not configured: "
            f"{listed}{', ...' if len(unknown) > 10 else ''}. Add the domain first, or say where "
            "its links go",
            UsageHint(f", as in --map-domain {unknown[0]}=default (map_domain)"),
            ".",
            field="map_domain",
            code="unknown_domain",
            details={"hosts": unknown},
        )
    return domain_of


def shared_notes(domain_of: Mapping[str, str | None]) -> list[str]:
    return [
        f"{host} addresses stay with {_SHARED[host]}, and their visits do not come here. "
        "Their codes also work on your own domain."
        for host in domain_of
        if host in _SHARED
    ]
