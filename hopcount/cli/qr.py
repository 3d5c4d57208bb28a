"""The command that draws QR codes."""

from pathlib import Path
from typing import Annotated

import msgspec
import typer

from hopcount.cli.choices import Search, Tag, selection
from hopcount.cli.links import Domain, link_path, upload_image
from hopcount.cli.terminal import warn, writing_to
from hopcount.client import Client
from schemas.problems import Invalid

commands = typer.Typer()

_SECONDS = 600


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
