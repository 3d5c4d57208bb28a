"""The `hopcount` command."""

import os
import sys
from importlib.metadata import version
from typing import Annotated

import typer

from hopcount.cli import (
    backup,
    batches,
    demo,
    doctor,
    domains,
    keys,
    links,
    presets,
    qr,
    servers,
    sql,
    stats,
    team,
    transfer,
    upkeep,
    webhooks,
)
from hopcount.cli.terminal import printable
from schemas.problems import Problem

app = typer.Typer(no_args_is_help=True, pretty_exceptions_enable=False)
for module in (
    servers,
    demo,
    links,
    batches,
    qr,
    presets,
    stats,
    sql,
    transfer,
    keys,
    domains,
    team,
    webhooks,
    backup,
    upkeep,
    doctor,
):
    app.add_typer(module.commands)


def _show_version(asked: bool) -> None:
    if asked:
        print(version("hopcount"))
        raise typer.Exit


@app.callback()
def hopcount(
    _: Annotated[bool, typer.Option("--version", callback=_show_version, is_eager=True)] = False,
    workspace: Annotated[str | None, typer.Option(help="Its slug, for an admin key.")] = None,
) -> None:
    """A link shortener whose click counts can be trusted. Settings are HOPCOUNT_* variables."""
    if workspace:
        os.environ["HOPCOUNT_WORKSPACE"] = workspace


def main() -> None:
    # Titles and codes come in any script, whatever the locale can hold.
    sys.stdout.reconfigure(encoding="utf-8")  # type: ignore[union-attr]
    try:
        app()
    except (Problem, OSError) as problem:
        sys.exit(f"hopcount: {printable(str(problem))}")
