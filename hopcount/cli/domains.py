"""Commands for domains."""

from pathlib import Path
from typing import Annotated

import typer

from hopcount.cli.calls import send, show_list
from hopcount.cli.links import json_in
from hopcount.cli.terminal import AsJson
from hopcount.client import path_part

commands = typer.Typer()
domains = typer.Typer(help="Short domains.", no_args_is_help=True)
commands.add_typer(domains, name="domains")


@domains.command("list")
def list_domains(as_json: AsJson = False) -> None:
    """List the short domains, the default one first."""
    show_list("/domains", ("name", "root_url", "not_found_url", "shared"), as_json)


@domains.command()
def app_links(
    name: str,
    apple: Annotated[Path | None, typer.Option(help="Its apple-app-site-association.")] = None,
    android: Annotated[Path | None, typer.Option(help="Its assetlinks.json.")] = None,
    as_json: AsJson = False,
) -> None:
    """Have a domain serve these files. One that holds `null` is taken away."""
    files = {"apple_app_site_association": apple, "asset_links": android}
    patch = {n: json_in(p.read_text("utf-8-sig"), str(p)) for n, p in files.items() if p}
    send(f"PATCH /domains/{path_part(name)}", patch, as_json, lambda _: "Saved.")


@domains.command()
def add(
    name: str,
    shared: Annotated[bool, typer.Option("--shared", help="For all workspaces.")] = False,
    as_json: AsJson = False,
) -> None:
    """Add a short domain."""
    send(
        "POST /domains", {"name": name, "shared": shared}, as_json, lambda d: f"Added {d['name']}."
    )
