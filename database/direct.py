"""SQLite without SQLAlchemy's and aiosqlite's work for each call, which is most of a look-up's."""

import asyncio
import sqlite3
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import cache, cached_property
from pathlib import Path
from typing import Any

from sqlalchemy import ClauseElement
from sqlalchemy.dialects import sqlite
from sqlalchemy.sql.compiler import SQLCompiler

_DIALECT = sqlite.dialect(paramstyle="named")


@cache
def _compiled(statement: ClauseElement) -> tuple[str, dict[str, Callable[[Any], Any]]]:
    """Its text, and what converts each parameter that the driver cannot take as it is."""
    compiled = statement.compile(dialect=_DIALECT)
    assert isinstance(compiled, SQLCompiler)
    converters = {name: each.type.bind_processor(_DIALECT) for name, each in compiled.binds.items()}
    return str(compiled), {name: convert for name, convert in converters.items() if convert}


class DirectReader:
    """It has a thread, so that a slow disk holds up no other work."""

    def __init__(self, path: Path) -> None:
        self._path, self._thread = path, ThreadPoolExecutor(1)

    @cached_property
    def _connection(self) -> sqlite3.Connection:
        return sqlite3.connect(f"{self._path.absolute().as_uri()}?mode=rw", uri=True)

    def _read(self, text: str, values: dict[str, Any]) -> list[Any]:
        return self._connection.execute(text, values).fetchall()

    def _close(self) -> None:
        with suppress(KeyError):
            vars(self).pop("_connection").close()

    async def rows(self, statement: ClauseElement, values: dict[str, Any]) -> list[Any]:
        text, converters = _compiled(statement)
        values = values | {name: convert(values[name]) for name, convert in converters.items()}
        loop = asyncio.get_running_loop()
        return await loop.run_in_executor(self._thread, self._read, text, values)

    async def close(self) -> None:
        await asyncio.get_running_loop().run_in_executor(self._thread, self._close)
