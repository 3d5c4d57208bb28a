"""Commands that look after the stores directly."""

from datetime import UTC, datetime
from typing import TYPE_CHECKING, Annotated, Literal

import typer

from hopcount import settings
from hopcount.cli.servers import run
from hopcount.cli.terminal import AsJson, counted, print_json, print_table, progress_bar
from schemas.problems import Problem

if TYPE_CHECKING:
    from hopcount.runtime.backends import Backends
    from spool.shipper import Shipper

commands = typer.Typer()
geo = typer.Typer(help="The file that gives visitors' places.", no_args_is_help=True)
commands.add_typer(geo, name="geo")


@commands.command()
def migrate(
    shard: Annotated[bool, typer.Option("--shard", help="Spread the links over Citus.")] = False,
) -> None:
    """Create or update the tables and topics. Safe to run again."""
    from database import sharding
    from hopcount.runtime import preparation
    from hopcount.runtime.backends import Backends

    async def work(given: settings.Settings) -> None:
        async with Backends(given) as backends:
            if not given.clickhouse_url:
                backends.folder.lock()
                await preparation.migrate_history(backends)
            elif not given.database_url:
                backends.folder.prepare()
            await preparation.migrate_shared(backends)
            if shard:
                workers = await sharding.distribute(backends.database)
                print(f"The links are spread over {counted(workers, 'worker')}.")
        print("Everything is up to date.")

    run(work)


async def _drain_to_stores(backends: "Backends") -> tuple[int, "Shipper"]:
    from hopcount.runtime import preparation
    from services.losses import save_losses

    if not backends.settings.clickhouse_url:
        backends.folder.lock()
    if not backends.settings.kafka_url:
        await preparation.check_geo(backends)
        await preparation.check_links(backends)
        await preparation.migrate_history(backends)
    await save_losses(backends.database, backends.folder.losses)
    return await backends.shipper.drain(), backends.shipper


async def _drain_to_origin(backends: "Backends") -> tuple[int, "Shipper"]:
    from hopcount.runtime.roles.uplink import Uplink

    backends.folder.lock()
    uplink = Uplink(backends)
    return await uplink.drain(leaving=True), uplink.shipper


@commands.command()
def drain() -> None:
    """Ship what a stopped server or edge left in its spool."""
    from hopcount.runtime.backends import Backends

    async def work(given: settings.Settings) -> None:
        async with Backends(given) as backends:
            backends.folder.prepare()
            at_edge = backends.folder.edge_file.exists()
            shipped, shipper = await (_drain_to_origin if at_edge else _drain_to_stores)(backends)
            print(f"Shipped {counted(shipped, 'segment')}.")
            if refused := len(shipper.refused):
                raise Problem(f"Left {counted(refused, 'segment')} of a newer Hopcount alone.")

    run(work)


@commands.command()
def dead_letters(
    replay: Annotated[bool, typer.Option("--replay", help="Send them through again.")] = False,
    as_json: AsJson = False,
) -> None:
    """List what the stream could not process, and why."""
    from hopcount.runtime.backends import Backends

    async def work(given: settings.Settings) -> None:
        async with Backends(given) as backends:
            backends.folder.prepare()
            rows = [
                (datetime.fromtimestamp(int(letter.time), UTC), letter.kind, letter.reason)
                async for letter in backends.dead_letters.read(replay=replay)
            ]
        header = ("time", "kind", "reason")
        if as_json:
            print_json([dict(zip(header, row, strict=True)) for row in rows])
            return
        if rows:
            print_table(header, rows)
        print(f"{counted(len(rows), 'dead letter')}{' replayed' if replay else ''}.")

    run(work)


@geo.command()
def update(
    source: Annotated[
        Literal["dbip", "geolite2"] | None,
        typer.Option(help="By default GeoLite2 if HOPCOUNT_MAXMIND_KEY is set, else DB-IP."),
    ] = None,
) -> None:
    """Download a city database. A running server picks it up by itself."""
    from visitors import geo_update

    given = settings.load()
    with progress_bar() as progress:
        task = progress.add_task("Downloading", total=None)
        credit = geo_update.update(
            given.geo_file,
            source or ("geolite2" if given.maxmind_key else "dbip"),
            account=given.maxmind_account,
            licence_key=given.maxmind_key,
            mirror=given.geo_mirror,
            progress=lambda done, total: progress.update(task, completed=done, total=total),
        )
    print(f"Saved {given.geo_file}\n{credit.text} ({credit.url})")
