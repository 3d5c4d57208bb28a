"""Commands for many links at once, tags, UTM presets and QR codes."""

from pathlib import Path
from typing import Annotated, Any

import msgspec
import typer

from hopcount.cli.calls import send, show_list
from hopcount.cli.choices import Owner, Search, State, Tag, selection
from hopcount.cli.links import Domain, link_path, upload_image
from hopcount.cli.terminal import AsJson, counted, print_json, printable, warn, writing_to
from hopcount.client import Client, path_part
from schemas.problems import Invalid

commands = typer.Typer()
tags = typer.Typer(help="The tags of links.", no_args_is_help=True)
presets = typer.Typer(help="Saved UTM values.", no_args_is_help=True)
commands.add_typer(tags, name="tags")
commands.add_typer(presets, name="presets")

_SECONDS = 600

Many = Annotated[list[str] | None, typer.Option(help="May be repeated.")]


def _changed(answer: Any) -> str:
    return f"Changed {counted(answer['links'], 'link')}."


@commands.command()
def batch(
    search: Search = None,
    tag: Tag = None,
    owner: Owner = None,
    domain: Domain = None,
    state: State = None,
    every: Annotated[bool, typer.Option("--all", help="With no filter, every link.")] = False,
    add_tag: Many = None,
    remove_tag: Many = None,
    expires: Annotated[str | None, typer.Option(help="An instant, or never.")] = None,
    deleted: Annotated[bool | None, typer.Option("--delete/--restore")] = None,
    to_owner: str | None = None,
    to_workspace: str | None = None,
    as_json: AsJson = False,
) -> None:
    """Tag, expire, move, delete or restore all the links that match."""
    body: dict[str, object] = {"links": selection(search, tag, owner, domain, state), "all": every}
    body |= {"add_tags": add_tag or [], "remove_tags": remove_tag or []}
    body |= {"to_owner": to_owner, "to_workspace": to_workspace}
    body |= {"expiration_date": None if expires == "never" else expires} if expires else {}
    body |= {} if deleted is None else {"deleted": deleted}
    answer = Client.from_settings().call("POST", "/urls/batch", json=body, seconds=_SECONDS)
    print_json(answer) if as_json else print(_changed(answer))


@commands.command()
def qr(
    code: Annotated[str | None, typer.Argument(help="Else a ZIP of all that match.")] = None,
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Else it prints.")] = None,
    kind: Annotated[str | None, typer.Option("--format", help="svg, png or pdf.")] = None,
    color: str = "000000",
    background: str = "ffffff",
    logo: Annotated[Path | None, typer.Option(help="An image for its middle.")] = None,
    scale: int = 10,
    search: Search = None,
    tag: Tag = None,
    domain: Domain = None,
) -> None:
    """Draw a link's QR code, in the terminal or as a file."""
    client, (path, domain) = Client.from_settings(), link_path(code or "", domain)
    if code and not (output or kind):
        import segno

        return segno.make_qr(
            client.call("GET", path, {"domain": domain})["short_url"] + "?qr"
        ).terminal(compact=True)
    if not (code or output):
        raise Invalid("Give a code, or --output for a ZIP.")
    kind = kind or (output.suffix[1:].lower() if output and code else "png")
    style = {"format": kind, "color": color, "background": background, "scale": scale}
    style["logo"] = upload_image(client, logo)["id"] if logo else ""
    body = {"links": selection(search, tag, None, domain, None), "style": style}
    if code:
        request = client.open("GET", f"{path}/qr", {**style, "domain": domain})
    else:
        request = client.open("POST", "/qr", body=msgspec.json.encode(body), seconds=_SECONDS)
    with request as response:
        drawn = response.read()
    if note := response.headers.get("Hopcount-Warning"):
        warn(f"Note: {note}")
    with writing_to(output) as write:
        write(drawn)
    return None


@tags.command("list")
def list_tags() -> None:
    """List the tags that are in use."""
    client, cursor = Client.from_settings(), ""
    while cursor is not None:
        page = client.call("GET", "/tags", {"cursor": cursor})
        cursor = page["next"]
        for tag in page["items"]:
            print(printable(tag))


@tags.command()
def rename(tag: str, name: str, as_json: AsJson = False) -> None:
    """Rename a tag, or merge it into another."""
    send(f"PATCH /tags/{path_part(tag)}", {"name": name}, as_json, _changed)


@tags.command("remove")
def remove_tag(tag: str, as_json: AsJson = False) -> None:
    """Take a tag off every link."""
    send(f"DELETE /tags/{path_part(tag)}", None, as_json, _changed)


@presets.command("list")
def list_presets(as_json: AsJson = False) -> None:
    """List the presets."""
    names = ("source", "medium", "campaign", "term", "content")
    show_list("/presets", ("name", *(f"utm_{name}" for name in names)), as_json)


@presets.command()
def save(
    context: typer.Context,
    name: str,
    utm_source: str = "",
    utm_medium: str = "",
    utm_campaign: str = "",
    utm_term: str = "",
    utm_content: str = "",
) -> None:
    """Save UTM values, for the dashboard's form."""
    send("POST /presets", context.params, False, lambda _: "Saved.")


@presets.command("remove")
def remove_preset(name: str, as_json: AsJson = False) -> None:
    """Delete a preset."""
    send(f"DELETE /presets/{path_part(name)}", None, as_json, lambda _: "Removed.")
