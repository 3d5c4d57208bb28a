"""Printing. Text from visitors and other users never reaches the terminal as a control code."""

import re
import sys
from codecs import getincrementaldecoder
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import msgspec
import typer
from rich.cells import cell_len

from resilience.files import replacing

if TYPE_CHECKING:
    from rich.progress import Progress

AsJson = Annotated[bool, typer.Option("--json", help="Print JSON, for scripts.")]

_CONTROL = re.compile("[\x00-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def printable(text: str) -> str:
    return _CONTROL.sub(lambda found: ascii(found[0])[1:-1], text)


def counted(number: int, one: str, many: str | None = None) -> str:
    return f"{number:,} {one if number == 1 else many or one + 's'}"


def print_json(value: object) -> None:
    text = msgspec.json.encode(value).decode()
    print(_CONTROL.sub(lambda found: f"\\u{ord(found[0]):04x}", text))


def warn(text: str) -> None:
    print(printable(text), file=sys.stderr)


def print_table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> None:
    """Columns are padded but never cut or wrapped, so that a pipe gets every character."""
    table = [header, *rows]
    numeric = [any(isinstance(row[i], int | float) for row in table) for i in range(len(header))]
    cells = [[printable("" if value is None else str(value)) for value in row] for row in table]
    widths = [min(60, max(map(cell_len, column))) for column in zip(*cells, strict=True)]
    for row in cells:
        padded = []
        for cell, width, right in zip(row, widths, numeric, strict=True):
            gap = " " * (width - cell_len(cell))
            padded.append(gap + cell if right else cell + gap)
        print("  ".join(padded).rstrip())


@contextmanager
def writing_to(path: Path | None) -> Iterator[Callable[[bytes], object]]:
    """Or to standard output. A file appears only once it is whole, and for its owner alone."""
    if path is None:
        yield _text_writer() if sys.stdout.isatty() else sys.stdout.buffer.write
    elif path.exists() and not path.is_file():
        with path.open("wb") as device:
            yield device.write
    else:
        with replacing(path.resolve()) as file:
            yield file.write


def _text_writer() -> Callable[[bytes], object]:
    decode = getincrementaldecoder("utf-8")("replace").decode

    def write(chunk: bytes) -> None:
        lines = decode(chunk).split("\n")
        sys.stdout.write("\n".join(printable(line.removesuffix("\r")) for line in lines))

    return write


def progress_bar(*, shown: bool = True) -> "Progress":
    from rich.console import Console
    from rich.progress import DownloadColumn, Progress

    console = Console(stderr=True)
    return Progress(
        *Progress.get_default_columns(),
        DownloadColumn(),
        console=console,
        transient=True,
        redirect_stdout=False,
        disable=not (shown and console.is_terminal),
    )
