"""Commands for keys and domains."""

from typing import Annotated

import typer

from hopcount.cli.terminal import AsJson, print_json, print_table, warn
from hopcount.client import Client, path_part
from schemas.key import Role

commands = typer.Typer()
keys = typer.Typer(help="API keys.", no_args_is_help=True)
domains = typer.Typer(help="Short domains.", no_args_is_help=True)
commands.add_typer(keys, name="keys")
commands.add_typer(domains, name="domains")


def _show(path: str, columns: tuple[str, ...], as_json: bool) -> None:
    answer = Client.from_settings().call("GET", path)
    if as_json:
        print_json(answer)
    else:
        print_table(columns, ([item[name] for name in columns] for item in answer["items"]))


@keys.command("list")
def list_keys(as_json: AsJson = False) -> None:
    """List the keys, without their secrets."""
    _show("/keys", ("name", "role", "create_rate", "created_at", "revoked_at"), as_json)


@keys.command()
def create(
    name: str,
    role: Role = "write",
    create_rate: Annotated[str | None, typer.Option(help="Such as 100/minute.")] = None,
    as_json: AsJson = False,
) -> None:
    """Make a key and print it, once."""
    new = {"name": name, "role": role, "create_rate": create_rate}
    issued = Client.from_settings().call("POST", "/keys", json=new)
    if as_json:
        print_json(issued)
    else:
        print(issued["key"])
        warn("Keep it now. It cannot be shown again.")


@keys.command()
def revoke(name: str, as_json: AsJson = False) -> None:
    """Revoke a key. Its links keep working."""
    Client.from_settings().call("DELETE", f"/keys/{path_part(name)}")
    if as_json:
        print_json({"revoked": name})
    else:
        print(f"Revoked {name}.")


@domains.command("list")
def list_domains(as_json: AsJson = False) -> None:
    """List the short domains, the default one first."""
    _show("/domains", ("name", "root_url", "not_found_url"), as_json)


@domains.command()
def add(name: str, as_json: AsJson = False) -> None:
    """Add a short domain."""
    domain = Client.from_settings().call("POST", "/domains", json={"name": name})
    if as_json:
        print_json(domain)
    else:
        print(f"Added {domain['name']}.")
