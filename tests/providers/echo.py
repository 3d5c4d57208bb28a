"""Sends a record to Kafka, and prints it once an agent has it: URL RECORD FOLDER"""

import asyncio
import os
import sys
from datetime import timedelta
from functools import partial
from pathlib import Path

from streams.agents import StageAgent
from streams.kafka import HITS, Kafka
from streams.kafka_url import KafkaUrl


async def show(records):
    os.write(1, b"".join(records))
    os._exit(0)


async def echo(url, record, folder):
    kafka = Kafka(KafkaUrl.parse(url))
    create = partial(kafka.create_topics, 1, timedelta(1))
    await create()
    await kafka.send(HITS, [record.encode()])
    await StageAgent(kafka, "enrich", show, create).run(Path(folder))


if __name__ == "__main__":
    asyncio.run(echo(*sys.argv[1:]))
