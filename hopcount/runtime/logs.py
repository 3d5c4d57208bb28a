"""Logging to standard error, with no addresses and no keys."""

import logging

from aiohttp.http import HttpProcessingError

# These repeat on every retry, and we log each outage once ourselves.
_QUIET = ("aiokafka", "clickhouse_connect", "sqlalchemy.pool", "urllib3")
_TERSE = ("faust", "mode", "alembic")


def _without_peer(record: logging.LogRecord) -> bool:
    """aiohttp names the peer, and quotes the headers of a malformed request."""
    error = record.exc_info[1] if record.exc_info else None
    record.msg, record.args = "A request failed", ()
    return not isinstance(error, HttpProcessingError | ConnectionError | None)


def _not_abandoned(record: logging.LogRecord) -> bool:
    """aiokafka finishes a commit that we have stopped waiting for, and nobody takes its failure."""
    error = record.exc_info[1] if record.exc_info else None
    is_abandoned = "exception was never retrieved" in str(record.msg)
    return not (is_abandoned and type(error).__module__.startswith("aiokafka"))


def configure(name: str, level: str) -> None:
    logging.basicConfig(format=f"%(asctime)s %(levelname)s {name}: %(message)s", level=level)
    logging.getLogger("aiohttp.server").addFilter(_without_peer)
    logging.getLogger("aiosqlite").setLevel(logging.WARNING)  # It logs bound values.
    if level != "DEBUG":
        logging.getLogger("asyncio").addFilter(_not_abandoned)
        for library in _QUIET:
            # Not by level, which clickhouse-connect sets again when it is imported.
            logging.getLogger(library).addHandler(logging.NullHandler())
            logging.getLogger(library).propagate = False
        for library in _TERSE:
            logging.getLogger(library).setLevel(logging.ERROR)
