"""The command that prints a report."""

from typing import Annotated, Any

import typer

from hopcount.cli.links import Domain, link_path
from hopcount.cli.terminal import AsJson, counted, print_json, print_table, printable, warn
from hopcount.client import Client
from schemas import money
from schemas.dimensions import crossed
from schemas.problems import Invalid
from schemas.stats import Interval

commands = typer.Typer()


def _value(breakdown: str, row: dict[str, Any]) -> object:
    values = row["value"] if isinstance(row["value"], list) else [row["value"]]
    shown = [
        row.get("short_url", value) if name == "link" else "(none)" if value is None else value
        for name, value in zip(crossed(breakdown), values, strict=True)
    ]
    return shown[0] if len(shown) == 1 else ", ".join(map(str, shown))


def _print_report(report: dict[str, Any], shown: list[str], series: bool) -> None:
    names = [row["value"] for row in report["by"]["bot"][:3]]
    more = ", ..." if len(report["by"]["bot"]) > 3 else ""
    bots = counted(report["bots"], "bot") + (f" ({', '.join(names)}{more})" if names else "")
    print(printable(f"Clicks: {counted(report['clicks'], 'person', 'people')}, {bots}"))
    if report["clicks"]:
        print(f"Visitors, each counted once a day: {report['visitors']:,}")
    gained = ("conversions", "revenue") if report["conversions"] or report["revenue"] else ()

    def gains(figures: dict[str, Any]) -> tuple[object, ...]:
        revenue = ", ".join(
            money.written(n, code) for code, n in sorted(figures["revenue"].items())
        )
        return (figures["conversions"], revenue) if gained else ()

    if gained:
        print("Conversions: {:,}. Revenue: {}".format(*gains(report)).removesuffix(" Revenue: "))
    for experiment in report["experiments"]:
        print(printable(experiment["verdict"]))
    if series:
        print()
        buckets = ((b["start"], b["clicks"], b["visitors"], *gains(b)) for b in report["series"])
        print_table(("start", "clicks", "visitors", *gained), buckets)
    for dimension in shown:
        rows = [
            (
                _value(dimension, row),
                row["clicks"],
                *gains(row),
            )
            for row in report["by"][dimension]
        ]
        if other := report["other"][dimension]:
            rows.append(("(other)", other, *[None] * len(gained)))
        if rows:
            print()
            print_table((dimension, "clicks", *gained), rows)


@commands.command()
def stats(
    code: Annotated[str | None, typer.Argument(help="A code or short URL; else all links.")] = None,
    by: Annotated[str, typer.Option(help="Dimensions, with commas.")] = "country,referrer",
    start: Annotated[str | None, typer.Option("--from", help="A date or an instant.")] = None,
    end: Annotated[str | None, typer.Option("--to", help="A date or an instant.")] = None,
    tz: Annotated[str, typer.Option(help="An IANA time zone.")] = "UTC",
    interval: Annotated[Interval | None, typer.Option(help="Also print a series.")] = None,
    where: Annotated[
        list[str] | None, typer.Option(help="country=DE or os!=iOS. May repeat.")
    ] = None,
    limit: Annotated[int, typer.Option(help="Rows for each dimension.")] = 10,
    tag: str | None = None,
    domain: Domain = None,
    as_json: AsJson = False,
) -> None:
    """Report on a link, a tag or everything."""
    path, domain = link_path(code, domain) if code else ("", domain)
    if any("=" not in condition for condition in where or ()):
        raise Invalid("--where takes a dimension and a value, such as country=DE.")
    filters = [condition.partition("=")[::2] for condition in where or ()]
    query = {
        "from": start,
        "to": end,
        "tz": tz,
        "tag": tag,
        "domain": domain,
        "limit": limit,
        "by": by if as_json else f"{by},bot",
        "interval": interval or (None if as_json else "month"),
    }
    client = Client.from_settings()
    report = client.call("GET", f"{path}/stats", [*query.items(), *filters])
    if as_json:
        print_json(report)
        return
    _print_report(report, [name.strip() for name in by.split(",") if name.strip()], bool(interval))
    if total := report["imported_clicks"]:
        print(f"\nAnd {counted(total, 'click')} before the import, which no figure above has.")
    status = client.call("GET", "/status")
    for note in dict.fromkeys([*report.get("notes", ()), *(w["text"] for w in status["warnings"])]):
        warn(f"Note: {note}")
    if credit := status["geo_credit"]:
        warn(f"{credit['text']} ({credit['url']})")
