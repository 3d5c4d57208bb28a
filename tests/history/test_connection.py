import asyncio
import os
import socket
import subprocess
import sys
import textwrap

import pytest
from msgspec.structs import replace

from clickhouse.connection import ClickHouse
from clickhouse.migrate import VERSION, check, migrate
from clickhouse.workloads import WORKLOADS
from schemas.problems import Invalid, NewerFormat, Problem, Unavailable
from tests.history.samples import ask, click, on_holders, write_clicks


def python(program, *args, **env):
    command = [sys.executable, "-c", textwrap.dedent(program), *args]
    return subprocess.check_output(command, text=True, timeout=60, env=os.environ | env).strip()


@pytest.fixture
def silent_url():
    """A server that takes connections and never answers."""
    with socket.create_server(("127.0.0.1", 0)) as server:
        yield f"http://user:s3cret@127.0.0.1:{server.getsockname()[1]}/db"


async def test_migrating_twice_and_from_two_machines_at_once(connect):
    async with connect() as ch, connect(ch.database) as twin:
        with pytest.raises(Problem, match="hopcount migrate"):
            await check(ch)
        await asyncio.gather(migrate(ch), migrate(twin))
        await write_clicks(ch, [click()])
        await migrate(ch)
        await on_holders(ch, "TRUNCATE TABLE <history_migrations>")
        await migrate(ch)
        await check(ch)
        assert (await ask(ch)).clicks == 1


async def test_newer_tables_are_refused(ch):
    await ch.execute("write", f"INSERT INTO history_migrations (version) SELECT {VERSION + 1}")
    for step in (check, migrate):
        with pytest.raises(NewerFormat):
            await step(ch)


@pytest.mark.parametrize(
    "url",
    [
        "tcp://u:s3cret@h",
        "http://u:s3cret@h:x",
        "http://u:s3cret@",
        "http://h/a/b",
        "http://h?x=1",
        "http://h?cluster=",
        "http://h?cluster=a'b",
    ],
)
def test_a_bad_url_is_refused_without_its_password(url):
    with pytest.raises(Invalid, match="must look like") as caught:
        ClickHouse.server(url)
    assert "s3cret" not in str(caught.value)


async def test_a_call_times_out(silent_url, monkeypatch):
    monkeypatch.setitem(WORKLOADS, "quick", replace(WORKLOADS["quick"], seconds=0.2))
    ch = ClickHouse.server(silent_url)
    with pytest.raises(Unavailable, match=r"did not answer in 0\.2 s"):
        await ch.ping()
    await ch.close()


async def test_slow_reports_hold_up_neither_writes_nor_quick_reads(ch):
    slow = [asyncio.create_task(ch.rows("report", "SELECT sleep(3)")) for _ in range(3)]
    await write_clicks(ch, [click()])
    await ch.ping()
    assert not any(task.done() for task in slow)
    await asyncio.gather(*slow)


@pytest.mark.parametrize("shape", ["embedded", "server"])
def test_the_process_exits_while_a_call_hangs(shape, silent_url, tmp_path):
    program = """
        import asyncio, sys
        from clickhouse.connection import ClickHouse

        async def main():
            ch = getattr(ClickHouse, sys.argv[1])(sys.argv[2])
            if sys.argv[1] == "embedded":
                await ch.create_database()
            sql = "SELECT sum(sleep(0.1)) FROM system.numbers SETTINGS max_block_size = 1"
            call = asyncio.create_task(ch.rows("bulk", sql))
            await asyncio.sleep(1)
            await ch.close()
            print(*await asyncio.gather(call, return_exceptions=True))

        asyncio.run(main())
    """
    assert python(program, shape, tmp_path if shape == "embedded" else silent_url).endswith(
        "closed."
    )


def test_a_folder_in_use_is_named(engine_folder):
    program = """
        import asyncio, sys
        from clickhouse.connection import ClickHouse
        from schemas.problems import Unavailable
        try:
            asyncio.run(ClickHouse.embedded(sys.argv[1]).ping())
        except Unavailable as error:
            print(error)
    """
    assert "another process" in python(program, engine_folder)


def test_a_restart_in_another_time_zone_changes_nothing_and_little_is_imported(tmp_path):
    program = """
        import asyncio, sys
        from clickhouse import analyst, connection, dump, erasure, feed, live, migrate, writer
        from tests.history.samples import NOW, ask, click, link, write_clicks
        assert "chdb" not in sys.modules

        async def main():
            ch = connection.ClickHouse.embedded(sys.argv[1])
            await migrate.migrate(ch)
            if await dump.is_empty(ch):
                await write_clicks(ch, [click()])
            await writer.write_links(ch, [link()])
            sql = "SELECT toDate(time), toDateTime(0), created_at FROM clicks, links"
            print((await analyst.run_sql(ch, sql)).rows, (await ask(ch)).series)
            await ch.close()

        asyncio.run(main())
        assert not {"pandas", "pyarrow", "numpy"} & sys.modules.keys()
    """
    first = python(program, tmp_path, TZ="Pacific/Kiritimati")
    assert "['2026-10-26', '1970-01-01T00:00:00Z', '2026-10-26T12:00:00.000Z']" in first
    assert python(program, tmp_path, TZ="America/Lima") == first


@pytest.mark.parametrize("connect", ["embedded"], indirect=True)
async def test_closing_survives_queries_that_end_by_themselves(connect):
    """Between the look at what is running and the kill, there may be nothing left to kill."""
    for _ in range(60):
        async with connect("default", "embedded") as ch:
            queries = [
                asyncio.create_task(ch.rows("quick", "SELECT sleep(0.002)")) for _ in range(3)
            ]
            await asyncio.wait(queries, return_when=asyncio.FIRST_COMPLETED)
        outcomes = await asyncio.gather(*queries, return_exceptions=True)
        assert all(each == [[0]] or isinstance(each, Unavailable) for each in outcomes)
