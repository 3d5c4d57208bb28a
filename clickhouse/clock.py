"""Instants as the history keeps them."""

from datetime import UTC, datetime, timedelta

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_MILLISECOND = timedelta(milliseconds=1)


def floor_millis(moment: datetime) -> int:
    return (moment - _EPOCH) // _MILLISECOND


def ceil_millis(moment: datetime) -> int:
    return -((_EPOCH - moment) // _MILLISECOND)


def from_millis(millis: int) -> datetime:
    return _EPOCH + millis * _MILLISECOND


def instant(parameter: str) -> str:
    """SQL for a bound parameter that holds milliseconds since the epoch."""
    return f"fromUnixTimestamp64Milli({{{parameter}:Int64}}, 'UTC')"
