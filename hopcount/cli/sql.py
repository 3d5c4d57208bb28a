"""Commands for SQL."""

import sys
from typing import Annotated

import msgspec
import typer

from hopcount.cli.calls import send, show_list
from hopcount.cli.terminal import AsJson, print_json, print_table, warn, writing_to
from hopcount.client import Client, path_part
from schemas.problems import Invalid, NotFound

commands = typer.Typer()
queries = typer.Typer(help="Saved SQL.", no_args_is_help=True)
commands.add_typer(queries, name="queries")

_QUERY = typer.Argument(help="One SELECT, or - to read it from standard input.")


def _text(query: str) -> str:
    return sys.stdin.read() if query == "-" else query


@commands.command()
def sql(
    query: Annotated[str | None, _QUERY] = None,
    saved: Annotated[str | None, typer.Option(help="Run the saved query of this name.")] = None,
    as_csv: Annotated[bool, typer.Option("--csv", help="Print CSV.")] = False,
    as_json: AsJson = False,
) -> None:
    """Query the views clicks, hits, links, conversions and destinations."""
    if (query is None) == (saved is None):
        raise Invalid("Give either a query or --saved.")
    client = Client.from_settings()
    if query is None:
        known = {each["name"]: each["query"] for each in client.call("GET", "/queries")["items"]}
        if not (query := known.get(saved)):
            raise NotFound("No query is saved under that name. `hopcount queries list` has them.")
    body = {"query": _text(query)}
    if as_csv:
        sent = msgspec.json.encode(body)
        with (
            client.open("POST", "/sql", {"format": "csv"}, sent) as response,
            writing_to(None) as write,
        ):
            write(response.read())
            notes = response.headers.getlist("Hopcount-Warning")
    elif as_json:
        return print_json(client.call("POST", "/sql", json=body))
    else:
        result = client.call("POST", "/sql", json=body)
        print_table(result["columns"], result["rows"])
        notes = result["notes"]
    for note in notes:
        warn(f"Note: {note}")
    return None


@queries.command("list")
def list_queries(as_json: AsJson = False) -> None:
    """List the saved queries."""
    show_list("/queries", ("name", "saved_by", "query"), as_json)


@queries.command()
def save(name: str, query: Annotated[str, _QUERY], as_json: AsJson = False) -> None:
    """Save a query for the whole workspace."""
    send("POST /queries", {"name": name, "query": _text(query)}, as_json, lambda _: "Saved.")


@queries.command()
def remove(name: str, as_json: AsJson = False) -> None:
    """Delete a saved query."""
    send(f"DELETE /queries/{path_part(name)}", None, as_json, lambda _: "Removed.")
