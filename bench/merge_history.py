"""Merges each past month, as a quiet day would: `python -m bench.merge_history FOLDER`."""

import asyncio
import sys

from clickhouse.connection import ClickHouse

_PAST = """
SELECT partition_id FROM system.parts WHERE table = 'stored_hits' AND active
GROUP BY partition_id HAVING count() > 1 AND max(max_time) < toStartOfMonth(now())
"""


async def merge(folder):
    ch = ClickHouse.embedded(folder)
    try:
        for [month] in await ch.rows("bulk", _PAST):
            await ch.execute("bulk", f"OPTIMIZE TABLE stored_hits PARTITION ID '{month}' FINAL")
    finally:
        await ch.close()


if __name__ == "__main__":
    asyncio.run(merge(sys.argv[1]))
