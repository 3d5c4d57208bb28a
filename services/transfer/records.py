"""A file of records, as CSV or JSON Lines, read by column name in flat memory."""

import csv
import re
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from functools import lru_cache, partial
from itertools import islice
from typing import Any, TextIO

import msgspec
from msgspec import Struct

from schemas.problems import Invalid, TooLarge, Unreadable
from services.spreadsheet import unescape

MAX_LINE = 4 * 1024 * 1024  # Characters. A link with every rule at its longest needs half.
HEAD_LINES = 50  # How far down the header may be.

_HEAD_WIDTH = 20_000
_MAX_UNREAD = 20
MAX_DEPTH = 32
_DELIMITERS = ",;\t|"
_NOT_UTF8 = re.compile("[\udc80-\udcff]")
_SAVE_AS_UTF8 = "Save it as CSV UTF-8, or unpack it if it is compressed."
_OBJECT = msgspec.json.Decoder(dict[str, Any])

csv.field_size_limit(MAX_LINE)

Line = tuple[int, str]


class Record(Struct, gc=False):
    """The values of one row under our own names, or why it has none."""

    line: int
    values: dict[str, Any] = {}
    fault: str = ""
    rest: dict[str, Any] = {}  # What no field took. A table gives it only on request.


class Columns:
    """The names under which each of our fields may appear, the best one first.

    `name+other` counts only beside the column `other`, as elsewhere it may mean something else.
    """

    def __init__(
        self, names: Mapping[str, str], required: Collection[str], groups: Sequence[str] = ()
    ) -> None:
        """The members of the JSON objects in `groups` count as columns, named `group.member`."""
        self.groups = groups
        self._names = {
            field: [[*map(_plain, name.split("+"))] for name in (field, *others.split())]
            for field, others in names.items()
        }
        self._given, self.required = names, frozenset(required)
        self.mapped: dict[str, str] = {}
        self.places = lru_cache(maxsize=32)(self._places)

    def with_mapping(self, text: str) -> "Columns":
        """Reads `field=Column,field=`. A field with no column is left unread."""
        other = Columns(self._given, self.required, self.groups)
        for pair in filter(None, map(str.strip, re.split(r",(?=[^,]*=)", text))):
            field, equals, column = map(str.strip, pair.partition("="))
            if not equals or field not in self._names:
                advice = "Write FIELD=COLUMN, such as code=Source. The fields are "
                raise Invalid(advice, ", ".join(self._names), ".", field="columns")
            other.mapped[field] = column
        first = {field: [[_plain(name)]] if name else [] for field, name in other.mapped.items()}
        other._names = first | {f: names for f, names in self._names.items() if f not in first}
        return other

    def suit(self, header: tuple[str, ...]) -> bool:
        """Whether a table of a dump is ours. Many others have a `url`."""
        found = self.places(header).keys()
        return self.required <= found and bool(found & {"code", "short_url"})

    def _places(self, header: tuple[str, ...]) -> dict[str, int]:
        free = {_plain(name): place for place, name in enumerate(header)}
        found, present = {}, set(free)
        for field, names in self._names.items():
            fitting = (name for name, *beside in names if name in free and present >= {*beside})
            if name := next(fitting, None):
                found[field] = free.pop(name)
        return found


def _plain(name: str) -> str:
    return re.sub(r"[\W_]", "", name.casefold())


class Lines:
    """A text file's numbered lines, any number of times. It is opened with surrogateescape."""

    def __init__(self, file: TextIO, *, strict: bool) -> None:
        self._file, self._strict = file, strict
        self.done = 0  # Characters read on this pass.

    def __iter__(self) -> Iterator[Line]:
        self._file.seek(0)
        self.done = 0
        for number, text in enumerate(iter(partial(self._file.readline, MAX_LINE + 1), ""), 1):
            self.done += len(text)
            if not text.isascii():
                text = self._checked(number, text).removeprefix("\ufeff")
            if len(text) > MAX_LINE:
                raise TooLarge(f"Line {number} is longer than {MAX_LINE:,} characters.")
            yield number, text

    def _checked(self, number: int, text: str) -> str:
        if not _NOT_UTF8.search(text):
            return text
        if self._strict:
            raise Unreadable(f"Line {number} of the file is not UTF-8. {_SAVE_AS_UTF8}")
        return text.encode(errors="replace").decode()

    def head(self) -> list[Line]:
        """The start of the first lines that hold anything."""
        filled = ((number, text[:_HEAD_WIDTH].strip(" \r\n")) for number, text in self)
        return list(islice((line for line in filled if line[1].strip()), HEAD_LINES))


class JsonLines:
    def __init__(self, lines: Lines, columns: Columns) -> None:
        self._lines, self._columns = lines, columns
        self.unread: dict[str, None] = {}
        self.read: dict[str, str] = {}  # The column of each field, as far as the file was read.
        self._known: tuple[str, ...] = ()

    def __iter__(self) -> Iterator[Record]:
        return (self._record(number, text) for number, text in self._lines if text.strip())

    def _record(self, number: int, text: str) -> Record:
        try:
            members = _OBJECT.decode(text)
        except (ValueError, RecursionError) as error:
            return Record(number, fault=f"This line is not one JSON object: {error}.")
        if text.count("[") + text.count("{") > MAX_DEPTH and _is_deep(members):
            return Record(number, fault="This line is nested too deeply.")
        for name in self._columns.groups:
            if isinstance(group := members.get(name), dict):
                del members[name]
                members |= {f"{name}.{key}": value for key, value in group.items()}
        names = tuple(members)
        if sum(map(len, names)) > _HEAD_WIDTH:
            return Record(number, fault="This line has too many fields.")
        places = self._columns.places(names)
        if names != self._known:
            self._known = names
            self.read |= {field: names[place] for field, place in places.items()}
        values = {field: members.pop(names[place]) for field, place in places.items()}
        self.unread |= dict.fromkeys(islice(members, max(0, _MAX_UNREAD - len(self.unread))))
        return Record(number, values, rest=members)


def _is_deep(value: object, levels: int = MAX_DEPTH) -> bool:
    inner = value.values() if isinstance(value, dict) else value if isinstance(value, list) else ()
    return not levels or any(_is_deep(each, levels - 1) for each in inner)


class Table:
    def __init__(self, lines: Lines, columns: Columns, header: Line, delimiter: str) -> None:
        self._lines, self._delimiter, self._header_line = lines, delimiter, header[0]
        self._names = _cells(header[1], delimiter)
        self._places = columns.places(self._names)
        self._needed = max(self._places.values()) + 1
        self._width = max(place for place, name in enumerate(self._names) if name) + 1
        read = {_plain(self._names[place]) for place in self._places.values()}
        seen = set()
        for name in self._names:
            if _plain(name) in seen:
                raise Unreadable(f"The header on line {header[0]} has the column {name!r} twice.")
            seen |= read & {_plain(name)}
        unread = (name for name in self._names if name and _plain(name) not in read)
        self.unread = dict.fromkeys(islice(unread, _MAX_UNREAD))
        self.read = {field: self._names[place] for field, place in self._places.items()}
        self.keeps_rest = False

    def __iter__(self) -> Iterator[Record]:
        names, places, first = self._names, self._places.items(), self._names[0]
        for number, cells in _rows(islice(self._lines, self._header_line, None), self._delimiter):
            if cells is None:
                yield Record(number, fault="A quotation mark is not closed, or text follows it.")
            elif not (text := "".join(cells).strip()) or (
                cells[0].strip() == first and tuple(map(str.strip, cells)) == names
            ):
                continue
            elif len(cells) != self._width and not self._fits(cells):
                fault = f"The header has {self._width} columns, and this row has {len(cells)}."
                yield Record(number, fault=fault)
            elif self.keeps_rest:
                rest = {x: cell for x, cell in zip(names, cells, strict=False) if x in self.unread}
                yield Record(number, {name: unescape(cells[at]) for name, at in places}, rest=rest)
            elif "'" in text:
                yield Record(number, {name: unescape(cells[at]) for name, at in places})
            else:
                yield Record(number, {name: cells[at] for name, at in places})

    def _fits(self, cells: list[str]) -> bool:
        return len(cells) >= self._needed and not "".join(cells[self._width :]).strip()


def _cells(text: str, delimiter: str) -> tuple[str, ...]:
    cells = next(csv.reader([text], delimiter=delimiter, skipinitialspace=True))
    return tuple(cell.strip() for cell in cells)


def _rows(lines: Iterable[Line], delimiter: str) -> Iterator[tuple[int, list[str] | None]]:
    """Each row with its first line. A stray quotation mark costs only the row that has it."""
    source = iter(lines)
    taken: list[Line] = []
    again: list[Line] = []
    size = 0

    def feed() -> Iterator[str]:
        nonlocal size
        while line := again.pop() if again else next(source, None):
            size = size + len(line[1]) if taken else len(line[1])
            taken.append(line)
            if size > MAX_LINE:
                raise csv.Error
            yield line[1]

    while True:
        try:
            for cells in csv.reader(
                feed(), delimiter=delimiter, skipinitialspace=True, strict=True
            ):
                yield taken[0][0], cells
                taken.clear()
            return
        except csv.Error:
            first, *swallowed = taken
            taken.clear()
        yield first[0], None
        again += swallowed[-1:]
        for line in swallowed[:-1]:
            yield from _rows([line], delimiter)


def records_in(lines: Lines, columns: Columns) -> JsonLines | Table | None:
    """The file's records, or None if it is neither JSON Lines nor a table with these columns."""
    head = lines.head()
    objects = [text.lstrip().startswith("{") for _, text in head]
    if not head:
        raise Unreadable("The file is empty, or has no rows of this kind.", code="empty_file")
    if objects[0]:
        return JsonLines(lines, columns)
    if header := _header(head, columns):
        return Table(lines, columns, *header)
    if "\0" in head[0][1]:
        raise Unreadable(f"The file is not UTF-8 text. {_SAVE_AS_UTF8}")
    return JsonLines(lines, columns) if any(objects) else None


def _header(head: Sequence[Line], columns: Columns) -> tuple[Line, str] | None:
    """The line and delimiter that name most of our columns, so that a title is passed over."""
    best, most = None, 0
    for line in head:
        if "\0" in line[1] or line[1].lstrip().startswith("{"):
            continue
        for delimiter in _DELIMITERS:
            cells = _cells(line[1], delimiter)
            if len(cells) == 1 and any(other in cells[0] for other in _DELIMITERS):
                continue
            places = columns.places(cells)
            if len(places) > most and columns.required <= places.keys():
                best, most = (line, delimiter), len(places)
    return best
