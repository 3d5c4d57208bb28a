"""Keeps a server from purging what a release stored, however long ago that was."""

from datetime import timedelta
from unittest.mock import patch

for name in ("KEEP_DELETED", "KEEP_IDEMPOTENCY_KEYS"):
    patch(f"links.edits.{name}", timedelta(days=100 * 365)).start()
