"""Commands that run until they are stopped, and restarting them."""

from collections.abc import Awaitable, Callable
from typing import Annotated, Literal

import typer

from hopcount import settings
from hopcount.cli.terminal import warn

commands = typer.Typer()


def run(work: Callable[[settings.Settings], Awaitable[int | None]]) -> None:
    """Runs a command's work with the settings loaded, and exits with its status."""
    import asyncio

    from hopcount.runtime import logs

    async def main() -> int | None:
        return await work(given)

    given = settings.load()
    logs.configure("hopcount", given.log_level)
    raise typer.Exit(asyncio.run(main()) or 0)


@commands.command()
def serve() -> None:
    """Migrate, then run every role on this machine."""
    from hopcount.runtime import launch

    run(launch.serve)


@commands.command()
def redirect() -> None:
    """Run only the short-link port, and ship its clicks."""
    from hopcount.runtime import launch

    run(launch.redirect)


@commands.command()
def edge() -> None:
    """Run the short-link port far from the stores, with only the API to call."""
    from hopcount.runtime import launch

    run(launch.edge)


@commands.command()
def api() -> None:
    """Run only the API and the dashboard."""
    from hopcount.runtime import launch

    run(launch.api)


@commands.command()
def stream(
    stage: Annotated[Literal["enrich", "count", "store"] | None, typer.Argument()] = None,
) -> None:
    """Run one agent of the stream, or all of them."""
    from hopcount.runtime import launch

    run(lambda given: launch.stream(given, stage))


@commands.command()
def restart() -> None:
    """Bring up the installed code in this data folder's servers, with no connection refused."""
    from hopcount.runtime.data_folder import DataFolder
    from hopcount.runtime.server_files import restart_all

    outcomes = restart_all(DataFolder(settings.load().data_dir).servers)
    for pid, failure in outcomes.items():
        if failure:
            warn(f"hopcount: The restart of server {pid} failed. {failure}")
        else:
            print(f"Restarted server {pid}.")
    raise typer.Exit(int(any(outcomes.values())))
