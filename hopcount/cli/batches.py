"""Commands that change many links at once: by a filter, or by a tag."""

from typing import Annotated, Any

import typer

from hopcount.cli.calls import send
from hopcount.cli.choices import Owner, Search, State, Tag, selection
from hopcount.cli.links import Domain
from hopcount.cli.terminal import AsJson, counted, print_json, printable
from hopcount.client import Client, path_part

commands = typer.Typer()
tags = typer.Typer(help="The tags of links.", no_args_is_help=True)
commands.add_typer(tags, name="tags")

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
