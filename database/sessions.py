"""Opening a connection to one host, which may be PostgreSQL itself or a pooler such as PgBouncer.

A pooler may give each transaction another server process, and lends that process to others in
between. So there, no setting and no prepared statement may outlast a transaction.
"""

import asyncio
import socket
import ssl
from typing import Any

import asyncpg

from database.url import PostgresUrl

_SETTINGS = {
    # A frozen writer must not keep the counter row locked.
    "idle_in_transaction_session_timeout": "30s",
    # Behind a pooler this holds outside transactions too, as each statement is parsed anew.
    "plan_cache_mode": "force_custom_plan",
}
_FOR_SESSION = ", ".join(f"set_config('{k}', '{value}', false)" for k, value in _SETTINGS.items())
_FOR_TRANSACTION = "".join(f"; SET LOCAL {name} = '{value}'" for name, value in _SETTINGS.items())


class _PooledConnection(asyncpg.Connection):  # type: ignore[misc]
    async def execute(self, query: str, *arguments: Any, **options: Any) -> Any:
        if query.startswith("BEGIN"):  # In the same trip.
            query = query.rstrip(";") + _FOR_TRANSACTION
        return await super().execute(query, *arguments, **options)


async def _set_up_session(connection: Any) -> bool:
    """False, with nothing set, behind a pooler: it greets with a process id that it made up."""
    query = f"SELECT {_FOR_SESSION} WHERE pg_backend_pid() = {connection.get_server_pid()}"
    return bool(await connection.execute(query) == "SELECT 1")


class Sessions:
    def __init__(self, url: PostgresUrl) -> None:
        self._url = url
        self._poolers: set[str] = set()

    async def open(self, host: str, role: str | None) -> Any:
        try:
            async with asyncio.timeout(self._url.connect_seconds):
                return await self._open(host, role)
        except asyncpg.SyntaxOrAccessError as error:  # Or it would pass for a bug in a query.
            raise ConnectionError(str(error)) from error
        except ssl.SSLCertVerificationError as error:
            if not self._url.wants_binding:
                raise
            raise ConnectionError(
                "Hopcount meets channel_binding=require by verifying the server's certificate, "
                f"which failed ({error.verify_message}). Name its authority with sslrootcert=PATH."
            ) from error

    async def _open(self, host: str, role: str | None) -> Any:
        pooled = host in self._poolers
        manner = {"connection_class": _PooledConnection, "statement_cache_size": 0}
        # asyncpg reads the URL itself, as only then does it honour sslmode and its kin.
        connection = await asyncpg.connect(
            host, timeout=None, target_session_attrs=role, **(manner if pooled else {})
        )
        try:
            line = connection._transport.get_extra_info("socket")  # noqa: SLF001
            if line.family in (socket.AF_INET, socket.AF_INET6):
                for option in self._url.socket_options:
                    line.setsockopt(*option)
            if pooled or await _set_up_session(connection):
                return connection
        except BaseException:
            connection.terminate()
            raise
        connection.terminate()
        self._poolers.add(host)
        return await self._open(host, role)
