"""The geometry of charts, in percent of their box, so that they fit any width."""

import math
from collections.abc import Sequence

from msgspec import Struct

from dashboard import wording
from schemas.stats import Bucket, Interval, Report

_GRID_LINES = 4
_MOST_LABELS = 7


class Chart(Struct, frozen=True):
    line: str
    running: str  # The last stretch, if its bucket is not over yet.
    area: str
    previous: str
    grid: list[tuple[float, int]]
    labels: list[tuple[float, str]]
    points: list[dict[str, object]]  # For the tooltip.


def grid_step(peak: int) -> int:
    """A round whole number, a few of which reach the peak."""
    least = max(1, math.ceil(peak / _GRID_LINES))
    unit: int = 10 ** (len(str(least)) - 1)
    steps = (unit * tenths // 10 for tenths in (10, 15, 20, 25, 30, 40, 50, 60, 80, 100))
    return next(step for step in steps if step >= least)


def _path(points: Sequence[tuple[float, float]]) -> str:
    return "M" + "L".join(f"{x:g} {y:g}" for x, y in points) if points else ""


def _label(bucket: Bucket, interval: Interval, days: int) -> str:
    start = bucket.start
    if interval == "month" or days > 366:
        return f"{start:%b %Y}"
    if interval in ("minute", "hour") and days < 3:
        return f"{start:%H:%M}"
    return f"{start.day} {start:%b}"


def over_time(
    report: Report, grey: Sequence[tuple[str, int]], running: bool, of_bots: bool = False
) -> Chart:
    """`grey` has a label and a figure for each bucket, as far as it goes."""
    series, interval = report.series, report.interval
    counts, before = [b.bots if of_bots else b.clicks for b in series], [n for _, n in grey]
    step = grid_step(max(counts + before))
    last = len(series) - 1

    def spots(figures: Sequence[int]) -> list[tuple[float, float]]:
        return [
            (
                round(100 * place / last, 3) if last else 50,
                round(100 - 100 * figure / (step * _GRID_LINES), 2),
            )
            for place, figure in enumerate(figures)
        ]

    def flat_if_alone(line: list[tuple[float, float]]) -> list[tuple[float, float]]:
        return line if last else [(x, y) for _, y in line for x in (0, 100)]

    now = spots(counts)
    line = flat_if_alone(now)
    points: list[dict[str, object]] = [
        {"x": x, "y": y, "when": wording.bucket(b.start, interval)}
        | ({"bots": b.bots} if of_bots else {"clicks": b.clicks, "visitors": b.visitors})
        | (
            {"conversions": b.conversions, "revenue": wording.amounts(b.revenue)}
            if b.conversions or b.revenue
            else {}
        )
        for (x, y), b in zip(now, series, strict=True)
    ]
    for point, (then, figure) in zip(points, grey, strict=False):
        point |= {"then": then, "before": figure}
    days = (series[-1].start - series[0].start).days
    every = math.ceil(len(series) / _MOST_LABELS)
    return Chart(
        line=_path(line[:-1] if running else line),
        running=_path(line[-2:] if running else []),
        area=_path([(0, 100), *line, (100, 100)]) + "Z",
        previous=_path(flat_if_alone(spots(before))),
        grid=[(100 - 100 * n / _GRID_LINES, n * step) for n in range(_GRID_LINES + 1)],
        labels=[
            (now[place][0], _label(series[place], interval, days))
            for place in range(every // 2, len(series), every)
        ],
        points=points,
    )


def columns(counts: Sequence[int]) -> str:
    """A path of columns in a box as wide as their number, and 100 high. One click still shows."""
    peak = max(counts, default=0)
    return "".join(
        f"M{place + 0.15:g} 100v-{max(12, round(100 * count / peak))}h.7V100z"
        for place, count in enumerate(counts)
        if count
    )
