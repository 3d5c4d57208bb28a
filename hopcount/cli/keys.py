"""Commands for keys."""

from operator import itemgetter
from typing import Annotated

import typer

from hopcount.cli.calls import send, show_list
from hopcount.cli.terminal import AsJson, print_json, warn
from hopcount.client import Client, path_part
from schemas.caller import Role

commands = typer.Typer()
keys = typer.Typer(help="API keys.", no_args_is_help=True)
commands.add_typer(keys, name="keys")

Expiry = Annotated[str | None, typer.Option(help="Such as 2030-01-01T00:00:00Z.")]


def _issue(path: str, body: object, as_json: bool) -> None:
    send(f"POST {path}", body, as_json, itemgetter("key"))
    if not as_json:
        warn("Keep it now. It cannot be shown again.")


@keys.command("list")
def list_keys(as_json: AsJson = False) -> None:
    """List the keys, without their secrets."""
    show_list(
        "/keys", ("name", "role", "create_rate", "created_at", "revoked_at", "expires_at"), as_json
    )


@keys.command()
def create(
    name: str,
    role: Role = "write",
    create_rate: Annotated[str | None, typer.Option(help="Such as 100/minute.")] = None,
    expires: Expiry = None,
    as_json: AsJson = False,
) -> None:
    """Make a key and print it, once."""
    new = {"name": name, "role": role, "create_rate": create_rate, "expires_at": expires}
    _issue("/keys", new, as_json)


@keys.command()
def rotate(name: str, expires: Expiry = None, as_json: AsJson = False) -> None:
    """Give a key a new secret and print it, once. The key keeps its links."""
    _issue(f"/keys/{path_part(name)}/rotate", {"expires_at": expires} if expires else {}, as_json)


@keys.command()
def revoke(name: str, as_json: AsJson = False) -> None:
    """Revoke a key. Its links keep working."""
    Client.from_settings().call("DELETE", f"/keys/{path_part(name)}")
    if as_json:
        print_json({"revoked": name})
    else:
        print(f"Revoked {name}.")
