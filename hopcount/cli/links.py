"""Commands that make, find and change links."""

import sys
from collections.abc import Iterator
from itertools import islice
from pathlib import Path
from typing import Annotated, Any, Literal

import msgspec
import typer

from hopcount.cli.choices import Owner, State, Tag, selection
from hopcount.cli.terminal import AsJson, counted, print_json, print_table, printable, warn
from hopcount.client import Client, path_part
from schemas.problems import Invalid
from schemas.short_url import split_short_url

commands = typer.Typer()

_ERASE_SECONDS = 3700
_PAGE = 1000

Domain = Annotated[str | None, typer.Option(help="A short domain other than the default.")]
Code = Annotated[str, typer.Argument(help="A code or a short URL.")]
Text = str | None
Alias = Annotated[Text, typer.Option(help="Your own code.")]
Tags = Annotated[list[str] | None, typer.Option("--tag", help="May be repeated.")]
Instant = Annotated[Text, typer.Option(help="Such as 2030-01-01T00:00:00Z.")]
Ttl = Annotated[int | None, typer.Option(help="Seconds until it expires.")]
Password = Annotated[Text, typer.Option(envvar="LINK_PASSWORD", help="Visitors must enter it.")]
Rules = Annotated[Text, typer.Option(help="A JSON array, as in the API.")]
CardImage = Annotated[Text, typer.Option(help="An address, or a file to upload.")]

_RENAMED = {"alias": "custom_alias", "expires": "expiration_date", "starts": "starts_at"}
_RENAMED |= {"fallback": "fallback_url", "url": "long_url"}
_NOT_FIELDS = ("code", "clear", "as_json")


def link_path(code: str, domain: str | None) -> tuple[str, str | None]:
    """Takes a code, or a whole short URL."""
    if "://" in code:
        domain, code = split_short_url(code)
    return f"/urls/{path_part(code)}", domain


def json_in(text: str | bytes, what: str) -> Any:
    try:
        return msgspec.json.decode(text)
    except ValueError as error:
        raise Invalid(f"{what} is not JSON: {error}.") from None


def upload_image(client: Client, path: Path) -> dict[str, str]:
    with client.open("POST", "/images", body=path.read_bytes()) as response:
        return dict(response.json())


def _fields(client: Client, options: dict[str, Any], card: Any = None) -> dict[str, Any]:
    """A command's options that were given, under the API's names."""
    given = {n: v for n, v in options.items() if v not in (None, (), []) and n not in _NOT_FIELDS}
    if "rules" in given:
        given["rules"] = json_in(given["rules"], "--rules")
    if "://" not in (image := given.get("card_image", "://")):
        given["card_image"] = upload_image(client, Path(image))["url"]
    parts = {"card_title": "title", "card_description": "description", "card_image": "image_url"}
    if changed := {field: given.pop(name) for name, field in parts.items() if name in given}:
        given["card"] = (card or {}) | changed
    return {_RENAMED.get(name, name): value for name, value in given.items()}


def _print_link(link: dict[str, Any], as_json: bool) -> None:
    print_json(link) if as_json else print(link["short_url"])


@commands.command()
def shorten(
    context: typer.Context,
    url: Annotated[
        str, typer.Argument(help="Or - to read one from each line of standard input.")
    ] = "-",
    alias: Alias = None,
    title: Text = None,
    tags: Tags = None,
    external_id: Text = None,
    starts: Instant = None,
    expires: Instant = None,
    ttl: Ttl = None,
    max_clicks: int | None = None,
    fallback: Text = None,
    reveal_when_expired: bool | None = None,
    password: Password = None,
    forward_query: bool | None = None,
    redirect_status: int | None = None,
    cache_seconds: int | None = None,
    rules: Rules = None,
    track_conversions: bool | None = None,
    card_title: Text = None,
    card_description: Text = None,
    card_image: CardImage = None,
    code_length: int | None = None,
    reuse: bool | None = None,
    domain: Domain = None,
    as_json: AsJson = False,
) -> None:
    """Make short links and print them. A line that is refused gets an empty line."""
    client = Client.from_settings()
    new = _fields(client, context.params)
    if url != "-":
        return _print_link(client.call("POST", "/urls", json=new), as_json)
    lines = enumerate(line.lstrip("\ufeff").strip() for line in sys.stdin)
    failed = False
    while batch := list(islice(lines, _PAGE)):
        body = [new | {"long_url": line} for _, line in batch if line]
        results = iter(client.call("POST", "/urls/bulk", json=body)["results"])
        for place, line in batch:
            if line and (result := next(results)).get("link"):
                _print_link(result["link"], as_json)
                continue
            print("null" if as_json else "")
            if line:
                warn(f"Line {place + 1}: {result['problem']['detail']}")
                failed = True
    raise typer.Exit(int(failed))


@commands.command()
def edit(
    context: typer.Context,
    code: Code,
    url: Annotated[Text, typer.Option(help="The new destination.")] = None,
    alias: Alias = None,
    title: Text = None,
    tags: Tags = None,
    external_id: Text = None,
    starts: Instant = None,
    expires: Instant = None,
    ttl: Ttl = None,
    max_clicks: int | None = None,
    fallback: Text = None,
    reveal_when_expired: bool | None = None,
    password: Password = None,
    forward_query: bool | None = None,
    redirect_status: int | None = None,
    cache_seconds: int | None = None,
    rules: Rules = None,
    track_conversions: bool | None = None,
    card_title: Text = None,
    card_description: Text = None,
    card_image: CardImage = None,
    clear: Annotated[list[str] | None, typer.Option(help="Such as expires. May repeat.")] = None,
    domain: Domain = None,
    as_json: AsJson = False,
) -> None:
    """Change a link."""
    client, (path, domain) = Client.from_settings(), link_path(code, domain)
    card = client.call("GET", path, {"domain": domain})["card"]
    cleared = (_RENAMED.get(name, name.replace("-", "_")) for name in clear or ())
    patch = dict.fromkeys(cleared) | _fields(client, context.params | {"domain": None}, card)
    _print_link(client.call("PATCH", path, {"domain": domain}, patch), as_json)


def _listed(query: dict[str, Any], limit: int) -> Iterator[dict[str, Any]]:
    client = Client.from_settings()
    page: dict[str, Any] = {"next": ""}
    while page["next"] is not None:
        asked = query | {"limit": min(limit or _PAGE, _PAGE), "cursor": page["next"]}
        page = client.call("GET", "/urls", asked)
        yield from page["items"]


@commands.command("list")
def list_links(
    search: Annotated[Text, typer.Argument(help="Words that a link must hold.")] = None,
    tag: Tag = None,
    owner: Owner = None,
    domain: Domain = None,
    state: State = None,
    sort: Literal["newest", "clicks"] = "newest",
    limit: Annotated[int, typer.Option(min=0, help="0 lists all.")] = 50,
    as_json: AsJson = False,
) -> None:
    """List and search links. With --json, each is a line."""
    query = {**selection(search, tag, owner, domain, state), "sort": sort}
    links = islice(_listed(query, limit), limit or None)
    if as_json:
        for link in links:
            print_json(link)
    else:
        columns = (
            "short_url",
            *(["clicks"] if sort == "clicks" else []),
            "status",
            "title",
            "long_url",
        )
        print_table(columns, ([link[name] for name in columns] for link in links))


@commands.command()
def show(code: Code, domain: Domain = None, as_json: AsJson = False) -> None:
    """Print what is set on a link."""
    path, domain = link_path(code, domain)
    link = Client.from_settings().call("GET", path, {"domain": domain})
    if as_json:
        return print_json(link)
    for name, value in link.items():
        if value:
            text = value if isinstance(value, str) else msgspec.json.encode(value).decode()
            print(printable(f"{name:<20}{text}"))
    return None


@commands.command()
def delete(
    codes: list[str],
    domain: Domain = None,
    restore: Annotated[bool, typer.Option("--restore")] = False,
) -> None:
    """Delete links, or within 30 days restore them."""
    client = Client.from_settings()
    for code in codes:
        path, its_domain = link_path(code, domain)
        route = ("POST", f"{path}/restore") if restore else ("DELETE", path)
        client.call(*route, {"domain": its_domain})
        print(printable(f"{'Restored' if restore else 'Deleted'} {code}."))


@commands.command()
def erase(
    code: Annotated[str | None, typer.Argument(help="Erase its clicks. The link stays.")] = None,
    external_id: Annotated[
        str | None, typer.Option(help="Erase the links with this id too. Their codes stay taken.")
    ] = None,
    link_id: Annotated[int | None, typer.Option(help="The same, for one link by its id.")] = None,
    customer_id: Annotated[str | None, typer.Option(help="Erase their conversions.")] = None,
    domain: Domain = None,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
) -> None:
    """Erase a link's clicks for good, or links together with their clicks."""
    if sum(each is not None for each in (code, external_id, link_id, customer_id)) != 1:
        raise Invalid("Give one of: a code, --external-id, --link-id and --customer-id.")
    if not yes:
        what = code or f"the links with the id {external_id or link_id}, and those links"
        what = f"conversion of {customer_id}" if customer_id else f"click of {what}"
        typer.confirm(f"Erase every {what}?", abort=True)
    client = Client.from_settings()
    if code is not None:
        path, domain = link_path(code, domain)
        client.call("DELETE", f"{path}/clicks", {"domain": domain}, seconds=_ERASE_SECONDS)
        print("Erased.")
        return
    which = {"external_id": external_id, "link_id": link_id, "customer_id": customer_id}
    erased = client.call("POST", "/erasures", json=which, seconds=_ERASE_SECONDS)
    for what in erased["short_urls"] or [counted(erased["conversions"], "conversion")]:
        print(f"Erased {what}")
