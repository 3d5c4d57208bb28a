"""One stage of the stream, as a Faust agent."""

import asyncio
from contextlib import suppress
from datetime import UTC, datetime
from functools import partial

from hopcount.runtime.backends import Backends
from hopcount.runtime.preparation import create_topics
from hopcount.runtime.roles import Child
from resilience.retry import every
from schemas.problems import Problem
from streams import stages
from streams.agents import Handle, StageAgent

_JOIN_SECONDS = 5


async def run(child: Child) -> None:
    stage = child.name.removeprefix("stream-")
    async with Backends(child.settings) as backends, asyncio.TaskGroup() as tasks:
        kafka = backends.kafka
        assert kafka
        handle: Handle
        if stage == "enrich":
            handle = partial(stages.enrich, backends.enricher, kafka, backends.dead_letters)
            rotate = backends.salts.rotate
            tasks.create_task(every(3600, "salt_rotation", lambda: rotate(datetime.now(UTC))))
        elif stage == "count":
            assert backends.counters
            handle = partial(stages.count, backends.counters)
        else:
            handle = partial(stages.store, backends.history, backends.dead_letters)
        agent = StageAgent(kafka, stage, handle, partial(create_topics, backends))
        tasks.create_task(agent.run(child.run_folder / f"{child.name}.faust"))
        with suppress(Problem):  # With Kafka gone, it is as ready as it can be.
            while not agent.joined.is_set():
                with suppress(TimeoutError):
                    await asyncio.wait_for(agent.joined.wait(), _JOIN_SECONDS)
                    break
                await kafka.check()
        await child.be_ready()
