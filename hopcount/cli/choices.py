"""The options that choose links, as the list's filters do."""

from typing import Annotated, Literal

import typer

Search = Annotated[str | None, typer.Option(help="Only the links that hold all these words.")]
Tag = Annotated[str | None, typer.Option(help="Only the links with this tag.")]
Owner = Annotated[str | None, typer.Option(help="Only this key's or person's links.")]
State = Annotated[
    Literal["kept", "blocked", "broken", "deleted"] | None, typer.Option(help="By default kept.")
]


def selection(
    search: str | None, tag: str | None, owner: str | None, domain: str | None, state: str | None
) -> dict[str, str]:
    given = {"q": search, "tag": tag, "created_by": owner, "domain": domain, "state": state}
    return {name: value for name, value in given.items() if value is not None}
