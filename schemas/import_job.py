"""An import as it is on record, so that one can leave it and come back."""

from datetime import datetime
from typing import Any, Literal

from msgspec import Struct


class ImportJob(Struct, frozen=True, kw_only=True):
    id: int
    kind: Literal["links", "clicks"]
    name: str
    created_by: str
    created_at: datetime
    state: Literal["running", "done", "failed", "interrupted"]
    progress: float  # From 0 to 1.
    summary: dict[str, Any] | None
    error: str | None
