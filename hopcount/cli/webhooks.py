"""Commands for webhooks."""

from operator import itemgetter
from typing import Annotated

import typer

from hopcount.cli.calls import send, show_list
from hopcount.cli.links import Domain
from hopcount.cli.team import which_link
from hopcount.cli.terminal import AsJson
from schemas.webhook import Format

commands = typer.Typer()
webhooks = typer.Typer(help="Events, sent to your own server.", no_args_is_help=True)
commands.add_typer(webhooks, name="webhooks")


@webhooks.command("list")
def list_webhooks(as_json: AsJson = False) -> None:
    """List the webhooks, and whether each is failing or paused."""
    show_list("/webhooks", ("id", "url", "events", "failing_since", "paused"), as_json)


@webhooks.command()
def add(
    url: str,
    event: Annotated[list[str], typer.Option(help="Such as link.clicked. May be repeated.")],
    tag: str | None = None,
    code: str | None = None,
    domain: Domain = None,
    format: Format = "json",
    batch_size: int = 1,
    as_json: AsJson = False,
) -> None:
    """Add a webhook, and print its signing secret, once."""
    new = {"url": url, "events": event, "tag": tag, "format": format, "batch_size": batch_size}
    send("POST /webhooks", {**new, **which_link(code, domain)}, as_json, itemgetter("secret"))


@webhooks.command()
def deliveries(webhook_id: int, as_json: AsJson = False) -> None:
    """List its last attempts."""
    columns = ("time", "type", "events", "status", "error")
    show_list(f"/webhooks/{webhook_id}/deliveries", columns, as_json)


@webhooks.command()
def test(webhook_id: int, as_json: AsJson = False) -> None:
    """Send it a test event. Exits with 1 if that fails."""
    route = f"POST /webhooks/{webhook_id}/test"
    delivery = send(route, None, as_json, lambda sent: sent["error"] or "Delivered.")
    raise typer.Exit(int(bool(delivery["error"])))


@webhooks.command()
def resume(webhook_id: int, as_json: AsJson = False) -> None:
    """Let a paused one go on from where it stopped."""
    send(f"PATCH /webhooks/{webhook_id}", {"paused": False}, as_json, lambda _: "Resumed.")


@webhooks.command()
def remove(webhook_id: int, as_json: AsJson = False) -> None:
    """Delete a webhook."""
    send(f"DELETE /webhooks/{webhook_id}", None, as_json, lambda _: "Removed.")
