"""Commands that save a whole install to a file, and bring it back."""

from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from hopcount import settings
from hopcount.cli.servers import run
from hopcount.cli.terminal import counted

if TYPE_CHECKING:
    from services.backup.archive import Manifest

commands = typer.Typer()


def _contents(manifest: "Manifest") -> str:
    holds = manifest.holds
    return (
        f"{counted(holds.links, 'link')}, {counted(holds.keys, 'key')} "
        f"and the clicks up to {manifest.created_at:%Y-%m-%d %H:%M:%S} UTC"
    )


@commands.command()
def backup(
    file: Path,
    salt: Annotated[
        bool | None,
        typer.Option(
            help="Add today's visitor salt, so that a restore today counts no visitor twice. "
            "By default only for a stopped embedded install."
        ),
    ] = None,
) -> None:
    """Save links, keys and history to one file. The install may be running."""
    from hopcount.runtime import logs
    from hopcount.runtime.backup import back_up

    given = settings.load()
    logs.configure("hopcount", given.log_level)
    manifest = back_up(given, file, salt)
    print(f"Saved {_contents(manifest)} to {file}.")
    if manifest.holds.salted:
        print("It holds today's visitor salt, for a move. Use --no-salt for one that you keep.")


@commands.command()
def restore(file: Path) -> None:
    """Load a backup into an empty install, embedded or cluster. Run it again if it was cut off."""
    from hopcount.runtime import backup

    async def work(given: settings.Settings) -> None:
        manifest, renamed = await backup.restore(given, file)
        print(f"Restored {_contents(manifest)}. Start Hopcount, or restart what is running.")
        if renamed:
            print(f"HOPCOUNT_API_KEY is a new key. The old admin key is kept as {renamed}.")

    run(work)
