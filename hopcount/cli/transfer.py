"""Commands that move links and clicks in and out, as files."""

import os
import stat
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, TYPE_CHECKING, Annotated, Any, Literal

import msgspec
import typer

from hopcount.cli.choices import Owner, Search, State
from hopcount.cli.terminal import (
    AsJson,
    counted,
    print_json,
    print_table,
    printable,
    progress_bar,
    warn,
    writing_to,
)
from hopcount.client import Client, Query
from schemas.problems import Invalid, Problem, Unavailable

if TYPE_CHECKING:
    from rich.progress import Progress

commands = typer.Typer()

File = Annotated[typer.FileBinaryRead, typer.Argument(help="A file, or - for standard input.")]
DryRun = Annotated[bool, typer.Option("--dry-run", help="Report, but change nothing.")]
Order = Annotated[
    Literal["dmy", "mdy"] | None, typer.Option(help="Whether 01/03/2024 has the day first.")
]

_CHUNK = 256 * 1024
_SECONDS = 600


def _follow(
    path: str,
    query: Query,
    body: bytes | Iterable[bytes],
    headers: dict[str, str],
    bars: "Progress",
) -> dict[str, Any]:
    """Follows the server through an import, and returns its summary."""
    headers, tasks = headers | {"Hopcount-Progress": "true"}, {}
    client = Client.from_settings()
    with client.open("POST", path, query, body, headers=headers, seconds=_SECONDS) as lines:
        for line in map(msgspec.json.decode, lines):
            if "problem" in line:
                raise Problem(line["problem"]["detail"])
            if "summary" in line:
                return dict(line["summary"])
            if (stage := line["stage"]) not in tasks:
                tasks[stage] = bars.add_task(stage.capitalize(), total=None)
            if line["total"]:
                bars.update(tasks[stage], completed=line["done"], total=line["total"])
            else:
                bars.update(tasks[stage], description=f"Fetching link {line['done']:,}")
    raise Unavailable("The import was cut short. It is safe to run it again.")


def _upload(path: str, query: Query, file: IO[bytes]) -> dict[str, Any]:
    found = os.fstat(file.fileno())
    size = found.st_size - file.tell() if stat.S_ISREG(found.st_mode) else None
    headers = {"Content-Type": "application/octet-stream"}
    if size is not None:
        headers["Content-Length"] = str(size)
    with progress_bar() as progress:
        sending = progress.add_task("Sending", total=size)

        def chunks() -> Iterator[bytes]:
            sent = 0
            # A log may grow while it is sent.
            while chunk := file.read(_CHUNK if size is None else min(_CHUNK, size - sent)):
                sent += len(chunk)
                progress.update(sending, completed=sent)
                yield chunk

        return _follow(path, query, chunks(), headers, progress)


def _finish(summary: dict[str, Any], figures: list[str], as_json: bool) -> None:
    rejected = summary["rejected_count"]
    if as_json:
        print_json(summary)
    else:
        for each in summary["rejected"]:
            print(printable(f"Line {each['line']}: {each['reason']}"))
        if unlisted := rejected - len(summary["rejected"]):
            print(f"... and {unlisted:,} more.")
        for note in summary["notes"]:
            print(printable(f"Note: {note}"))
        start = "Dry run, nothing was changed: " if summary["dry_run"] else ""
        print(f"{start}{', '.join(figures)}, {counted(rejected, 'row')} rejected.")
    if rejected:
        raise typer.Exit(1)


@commands.command("import")
def import_links(
    file: Annotated[
        typer.FileBinaryRead | None, typer.Argument(help="A file, or - for standard input.")
    ] = None,
    service: Annotated[
        Literal["shlink", "yourls", "kutt", "dub", "bitly"] | None,
        typer.Option("--from", help="Read its API, not a file. The key is OLD_API_KEY, or asked."),
    ] = None,
    url: Annotated[str, typer.Option(help="Where that service is.")] = "",
    dry_run: DryRun = False,
    tz: Annotated[str, typer.Option(help="The IANA zone of dates without an offset.")] = "UTC",
    map_domain: Annotated[
        list[str] | None,
        typer.Option(metavar="OLD=NEW", help="NEW is one of our domains, or default. May repeat."),
    ] = None,
    date_order: Order = None,
    column: Annotated[
        list[str] | None,
        typer.Option(metavar="FIELD=COLUMN", help="Which column holds a field. May repeat."),
    ] = None,
    as_json: AsJson = False,
) -> None:
    """Import links from another shortener, its export, or any table. Safe to run again."""
    query = {
        "dry_run": dry_run,
        "tz": tz,
        "map_domain": ",".join(map_domain or ()),
        "date_order": date_order,
        "columns": ",".join(column or ()),
    }
    if file and not service:
        summary = _upload("/import", query | {"name": Path(file.name).name}, file)
    elif service and not file:
        key = os.environ.get("OLD_API_KEY") or typer.prompt(
            "Its API key", hide_input=True, err=True
        )
        source = msgspec.json.encode({"service": service, "url": url, "key": key.strip()})
        with progress_bar() as progress:
            summary = _follow("/import/service", query, source, {}, progress)
    else:
        raise Invalid("Give either a file or --from.")
    if dry_run and summary["preview"] and not as_json:
        fields = ("short_url", "long_url", "created_at", "title")
        print_table(fields, ([link[field] for field in fields] for link in summary["preview"]))
        print()
    imported = f"{counted(summary['imported'], 'link')} {'to import' if dry_run else 'imported'}"
    _finish(summary, [imported, f"{summary['skipped']:,} skipped as already here"], as_json)


@commands.command()
def import_clicks(
    file: File,
    dry_run: DryRun = False,
    tz: Annotated[
        str | None, typer.Option(help="The IANA zone of times without an offset.")
    ] = None,
    domain: Annotated[str | None, typer.Option(help="For lines that name no domain.")] = None,
    date_order: Order = None,
    undo: Annotated[bool, typer.Option("--undo", help="Take out what this brought in.")] = False,
    as_json: AsJson = False,
) -> None:
    """Import clicks from a table, JSON, or a server's or a CDN's log. Safe to run again."""
    query = {"dry_run": dry_run, "tz": tz, "domain": domain, "date_order": date_order}
    query |= {"undo": undo, "name": Path(file.name).name}
    summary = _upload("/clicks", query, file)
    done = "removed" if undo else "accepted"
    figures = [f"{counted(summary[done], 'hit')} {done}"]
    if passed := summary["passed_over"]:
        figures.append(f"{counted(passed, 'line')} passed over (no redirect of a link)")
    _finish(summary, figures, as_json)


@commands.command()
def export(
    output: Annotated[Path | None, typer.Option("--output", "-o", help="Else it prints.")] = None,
    kind: Annotated[
        Literal["csv", "jsonl"] | None,
        typer.Option("--format", help="By default CSV, unless the file's name says JSON Lines."),
    ] = None,
    clicks: Annotated[bool, typer.Option("--clicks", help="Raw clicks, not links.")] = False,
    conversions: Annotated[bool, typer.Option("--conversions", help="Those, not links.")] = False,
    code: Annotated[str | None, typer.Option(help="Only this link's clicks.")] = None,
    tag: Annotated[str | None, typer.Option(help="Only the links with this tag.")] = None,
    domain: Annotated[str | None, typer.Option(help="Only the links on this domain.")] = None,
    search: Search = None,
    owner: Owner = None,
    state: State = None,
    start: Annotated[str | None, typer.Option("--from", help="A date or an instant.")] = None,
    end: Annotated[str | None, typer.Option("--to", help="A date or an instant.")] = None,
    tz: Annotated[str | None, typer.Option(help="The IANA zone of those dates.")] = None,
    bots: Annotated[bool, typer.Option("--bots", help="Add bots to the clicks.")] = False,
    as_json: Annotated[bool, typer.Option("--json", help="The same as --format jsonl.")] = False,
) -> None:
    """Write links, raw clicks or conversions, as CSV or JSON Lines."""
    filters = {"code": code, "from": start, "to": end, "tz": tz, "bots": "true" if bots else None}
    if clicks and conversions:
        raise Invalid("Give --clicks or --conversions, not both.")
    if not (clicks or conversions) and (
        given := [name for name, value in filters.items() if value is not None]
    ):
        raise Invalid(f"--{given[0]} chooses clicks, so it needs --clicks.")
    filters |= {"tag": tag, "domain": domain, "q": search, "created_by": owner, "state": state}
    lines = as_json or (output and output.suffix.lower() in (".jsonl", ".ndjson", ".json"))
    query = {"format": kind or ("jsonl" if lines else "csv"), **filters}
    path = "/clicks" if clicks else "/conversions" if conversions else "/export"
    with (
        writing_to(output) as write,
        Client.from_settings().open("GET", path, query, seconds=_SECONDS) as response,
        progress_bar(shown=output is not None) as progress,
    ):
        task = progress.add_task("Exporting", total=None)
        for chunk in response.stream(_CHUNK):
            write(chunk)
            progress.advance(task, len(chunk))
    if note := response.headers.get("Hopcount-Warning"):
        warn(f"Note: {note}")
    if output:
        warn(f"Saved {output}")
