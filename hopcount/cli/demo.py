"""`hopcount demo`."""

import typer

commands = typer.Typer()


@commands.command()
def demo() -> None:
    """Run a throwaway install, full of sample links and traffic."""
    from hopcount.demo.install import run

    raise typer.Exit(run())
