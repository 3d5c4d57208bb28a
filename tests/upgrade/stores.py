"""Each store as a file, exactly as a release left it, and back. No backup code takes part."""

import json
import re
import subprocess
import tarfile
from base64 import b64decode, b64encode
from contextlib import asynccontextmanager
from datetime import timedelta

import asyncpg

from clickhouse.connection import ClickHouse
from streams.kafka import Kafka
from streams.kafka_url import KafkaUrl

# A topic, and the consumer that is last to finish with its records.
READERS = {"clicks": "enrich", "clicks.enriched": "store", "clicks.dead": "replay"}


def save_folder(data, file):
    def anonymous(member):
        return member.replace(uid=0, gid=0, uname="", gname="", deep=False)

    with tarfile.open(file, "w:xz") as tar:
        tar.add(data, ".", filter=anonymous)


def load_folder(file, data):
    with tarfile.open(file) as tar:
        tar.extractall(data, filter="data")
    for letter in (data / "dead-letters").iterdir():
        letter.touch()  # They expire by their file's time.


async def unread(settings):
    """The records that wait in each topic, in base 64."""
    async with _closing(Kafka(KafkaUrl.parse(settings["KAFKA_URL"]))) as kafka:
        return {
            topic: [
                b64encode(record).decode()
                async for batch in kafka.unread(reader, topic, commit=False)
                for record in batch
            ]
            for topic, reader in READERS.items()
        }


async def save_cluster(settings, folder):
    (folder / "postgres.sql").write_text(_postgres(settings["DATABASE_URL"]), "utf-8")
    async with _closing(ClickHouse.server(settings["CLICKHOUSE_URL"])) as history:
        statements = await _clickhouse(history)
    (folder / "clickhouse.sql").write_text("".join(f"{s};\n" for s in statements), "utf-8")
    records = await unread(settings)
    assert all(records.values()), records
    (folder / "kafka.json").write_text(json.dumps(records, indent=1) + "\n")


async def load_cluster(folder, settings):
    connection = await asyncpg.connect(settings["DATABASE_URL"])
    async with _closing(connection):
        await connection.execute((folder / "postgres.sql").read_text("utf-8"))
    async with _closing(ClickHouse.server(settings["CLICKHOUSE_URL"])) as history:
        await history.create_database()
        for statement in (folder / "clickhouse.sql").read_text("utf-8").split(";\n")[:-1]:
            await history.execute("write", statement)
    async with _closing(Kafka(KafkaUrl.parse(settings["KAFKA_URL"]))) as kafka:
        await kafka.create_topics(1, timedelta(days=1))
        for topic, records in json.loads((folder / "kafka.json").read_text()).items():
            await kafka.send(topic, [b64decode(record) for record in records])


@asynccontextmanager
async def _closing(store):
    try:
        yield store
    finally:
        await store.close()


def _postgres(url):
    options = ["--inserts", "--no-owner", "--no-privileges", "--no-comments"]
    dump = subprocess.check_output(["pg_dump", *options, url], encoding="utf-8")
    # Comments, commands of psql, and time limits that another version of the server may lack.
    return re.sub(r"(?m)^(--.*|\\.*|SET \w+_timeout = .*|)\n", "", dump)


async def _clickhouse(history):
    """Tables with their rows, and then the views that read them."""
    sql = """
        SELECT name, engine, create_table_query FROM system.tables
        WHERE database = currentDatabase() ORDER BY engine LIKE '%View', name
    """
    statements = []
    for name, engine, create in await history.rows("quick", sql):
        # The database and its user are those of whoever loads it.
        create = re.sub(r"DEFINER = \S+", "DEFINER = CURRENT_USER", create)
        statements.append(create.replace(f"{history.database}.", ""))
        if engine.endswith("MergeTree"):
            rows = await history.read("bulk", f"SELECT * FROM {name}", {}, "Values")
            statements.append(f"INSERT INTO {name} VALUES {rows.decode()}")
    return statements
