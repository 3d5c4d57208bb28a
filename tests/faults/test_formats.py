"""Data from a later release is refused with a clear message, and left as it is."""

import sqlite3
import subprocess
import sys
from contextlib import closing

from resilience.files import write_whole
from spool.folder import new_path
from streams.kafka import STAGES
from tests.faults.load import Load
from tests.faults.rig import Rig, lag
from tests.install import eventually
from tests.servers import postgres

# In a process of its own, as chDB opens only one folder for each.
NEWER_HISTORY = """
import chdb, sys
chdb.connect(sys.argv[1]).query("INSERT INTO hopcount.history_migrations (version) SELECT 99")
"""


def newer(kind):
    return b'{"hopcount":"%s","version":99,"shape":"unknown"}\n{"a":1}\n' % kind


def refuses(rig, command, what):
    done = rig.run(command, check=False)
    [line] = done.stderr.splitlines()
    assert done.returncode == 1
    assert f"{what} has format version 99" in line and "Upgrade Hopcount" in line


def test_a_segment(embedded):
    write_whole(path := new_path(embedded.spool), newer(b"hits"))
    try:
        embedded.logs("A segment has format version 99")
        embedded.counted(Load(embedded).send(5).code, 5)
        assert path.read_bytes() == newer(b"hits")
    finally:
        path.unlink()


def test_the_embedded_stores(tmp_path):
    with Rig(tmp_path) as rig:
        rig.run("migrate")
        write_whole(segment := new_path(rig.spool), newer(b"hits"))
        drained = rig.run("drain", check=False)
        assert drained.returncode == 1 and "newer Hopcount" in drained.stderr
        assert segment.read_bytes() == newer(b"hits")
        segment.unlink()

        subprocess.run([sys.executable, "-c", NEWER_HISTORY, rig.data / "history"], check=True)
        refuses(rig, "serve", "The history in ClickHouse")

        with closing(sqlite3.connect(rig.data / "links.db", isolation_level=None)) as links:
            links.execute("UPDATE alembic_version SET version_num = '99'")
            before = list(links.iterdump())
            refuses(rig, "serve", "The link database")
            assert list(links.iterdump()) == before


def test_the_cluster_stores(servers, tmp_path):
    async def lags(kafka):
        return [await lag(kafka, stage) for stage in STAGES]

    with Rig(tmp_path, **servers.settings(), WORKERS=1, KAFKA_PARTITIONS=1) as rig:
        rig.run("migrate")
        rig.kafka(lambda kafka: kafka.send("clicks", [newer(b"hits")]))
        rig.kafka(lambda kafka: kafka.send("clicks.enriched", [newer(b"clicks")]))
        rig.start()
        for stage in STAGES:
            rig.logs(f"{stage}: Clicks wait in Kafka. A segment has format version 99")
        assert len((load := Load(rig).send(1)).answered) == 1
        eventually(lambda: rig.kafka(lags), [2, 1, 1])
        assert rig.kafka(lambda kafka: kafka.positions("replay", "clicks.dead"))[0].end == 0
        assert rig.stop() == 0

        rig.sql("INSERT INTO history_migrations (version) SELECT 99")
        for command in ("migrate", "stream"):
            refuses(rig, command, "The history in ClickHouse")
        # With no Kafka a redirector writes to ClickHouse itself.
        redirector = rig.spawn("redirect", KAFKA_URL=None)
        rig.logs("Clicks wait in the spool. The history in ClickHouse has format version 99")
        assert len(load.send(1).answered) == 2
        redirector.terminate()
        assert redirector.wait(10) == 0
        assert rig.segments() and not rig.stored(load)

        url = rig.settings["DATABASE_URL"]
        postgres(url, "UPDATE alembic_version SET version_num = '99'")
        for command in ("migrate", "redirect"):
            refuses(rig, command, "The link database")
        assert postgres(url, "SELECT version_num FROM alembic_version")[0][0] == "99"
