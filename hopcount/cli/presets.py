"""Commands for saved UTM values."""

import typer

from hopcount.cli.calls import send, show_list
from hopcount.cli.terminal import AsJson
from hopcount.client import path_part

commands = typer.Typer()
presets = typer.Typer(help="Saved UTM values.", no_args_is_help=True)
commands.add_typer(presets, name="presets")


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
