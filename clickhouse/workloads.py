"""The kinds of work that ClickHouse is given, and the limits and settings of each."""

from collections.abc import Mapping
from typing import Any, Literal

from msgspec import Struct

Settings = Mapping[str, str | int]
WorkloadName = Literal["write", "quick", "report", "bulk", "rollup", "analyst"]

MIB = 2**20
MAX_RESULT_ROWS = 100_000
MAX_RESULT_BYTES = 32 * MIB


class Workload(Struct, frozen=True):
    """A kind of work with clients of its own, so that one kind never queues behind another."""

    clients: int
    seconds: float
    settings: Settings

    def session_settings(self) -> dict[str, Any]:
        return {**_SETTINGS, "max_execution_time": self.seconds, **self.settings}

    def server_settings(self, is_cluster: bool) -> dict[str, Any]:
        if is_cluster:
            spread = {**_CLUSTER, "distributed_ddl_task_timeout": int(self.seconds)}
        else:
            # On ClickHouse Cloud, a read then sees what other replicas have just stored.
            spread = {"select_sequential_consistency": 1}
        return {**_SERVER, **spread, **self.session_settings()}


# ClickHouse compiles what it has run three times, which stalls that report for up to 200 ms.
_INTERPRETED: Settings = dict.fromkeys(
    ("compile_expressions", "compile_aggregate_expressions", "compile_sort_description"), 0
)

WORKLOADS: dict[WorkloadName, Workload] = {
    "write": Workload(2, 60, {"max_threads": 1}),
    "quick": Workload(3, 10, _INTERPRETED),
    "report": Workload(3, 60, {**_INTERPRETED, "max_memory_usage": 2048 * MIB}),
    "bulk": Workload(2, 3600, {"mutations_sync": 2}),
    # In the background, so it leaves cores and memory to the rest.
    "rollup": Workload(
        1, 3600, {"max_threads": 1, "max_bytes_before_external_group_by": 512 * MIB}
    ),
    "analyst": Workload(
        2,
        30,
        {
            "max_memory_usage": 1024 * MIB,
            # As in standard SQL. By default the missing side of an outer join is 0 or empty text.
            "join_use_nulls": 1,
            # One row more than is allowed, so that passing the limit shows.
            "limit": MAX_RESULT_ROWS + 1,
            "max_result_bytes": MAX_RESULT_BYTES,
            "result_overflow_mode": "throw",
            "max_bytes_ratio_before_external_sort": 0,
            "output_format_write_statistics": 0,
            # Last, as it locks the others.
            "readonly": 1,
        },
    ),
}

_SETTINGS: Settings = {
    "session_timezone": "UTC",
    # An insert is on disk when it returns, and is visible as a running query until then.
    "async_insert": 0,
    # An import may span any number of months.
    "max_partitions_per_insert_block": 0,
    # Every copy of a click has the same time, and so the same partition.
    "do_not_merge_across_partitions_select_final": 1,
    # Sets of visitors spill to disk slowly, and still have to fit in memory when they are merged.
    "max_bytes_ratio_before_external_group_by": 0,
    "join_use_nulls": 0,
    "local_filesystem_read_method": "pread",
    "date_time_output_format": "iso",
    "output_format_json_quote_64bit_integers": 0,
    "output_format_json_validate_utf8": 1,
    "http_write_exception_in_output_format": 0,
}

_SERVER: Settings = {
    # A profile may ask for the old one, on which neither reports nor the guard were tried.
    "enable_analyzer": 1,
    # With it, 26.7 fails at `IS NULL` on a column of our views.
    "optimize_functions_to_subcolumns": 0,
}
_CLUSTER: Settings = {
    # An insert returns when its shards have it. By default it would wait in a folder.
    "distributed_foreground_insert": 1,
    # A figure without one shard's part would be wrong.
    "skip_unavailable_shards": 0,
    # A hit and its link are on different shards.
    "distributed_product_mode": "global",
    # A rollup is of all shards' hits.
    "parallel_distributed_insert_select": 0,
    "distributed_ddl_output_mode": "throw",
    # Shards get a query with its parameters written out.
    "max_query_size": 4 * MIB,
}
