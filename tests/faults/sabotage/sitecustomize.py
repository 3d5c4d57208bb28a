"""Loaded through PYTHONPATH into the processes under test, as the product has no fault switches.

A patch acts while a file of its name lies in the folder that SABOTAGE names.
"""

import asyncio
import os
import secrets
import signal
import sys
from pathlib import Path


def switch(name):
    return Path(os.environ["SABOTAGE"], name)


def take(name):
    """True once for each time that the switch was set."""
    try:
        switch(name).unlink()
    except FileNotFoundError:
        return False
    return True


def die(role):
    if take(f"die.{role}"):
        os.kill(os.getpid(), signal.SIGKILL)


def patch_shipper(role):
    from spool.shipper import Shipper

    init, claim = Shipper.__init__, Shipper._claim

    def init_with_death(self, folder, deliver):
        async def deliver_then_die(segments):
            await deliver(segments)
            if not switch("ack-first").exists():
                die(role)

        init(self, folder, deliver_then_die)

    def claim_and_ack(self, *arguments):
        claimed = claim(self, *arguments)
        if claimed and switch("ack-first").exists():
            for path in claimed:
                path.unlink()
            die(role)
        return claimed

    Shipper.__init__, Shipper._claim = init_with_death, claim_and_ack


def patch_agent(role):
    from streams.agents import StageAgent

    process, commit = StageAgent._process, StageAgent._commit

    async def die_then_commit(self, app, messages):
        if not switch("ack-first").exists():
            die(role)
        while switch(f"hold-commits.{os.getppid()}").exists():
            await asyncio.sleep(0.05)
        await commit(self, app, messages)

    async def process_badly(self, app, messages):
        if take(f"skip.{role}"):
            return
        if switch("ack-first").exists():
            await commit(self, app, messages)
            die(role)
        await process(self, app, messages)

    StageAgent._process, StageAgent._commit = process_badly, die_then_commit


def patch_stages():
    from msgspec.structs import replace

    from streams import enrichment, stages
    from streams.counters import Counters

    write, add, label = stages.write_columns, Counters.add, enrichment.label

    # A store that is given a new id with every write cannot recognise a repeat.
    async def write_anew(history, batches):
        if switch("no-dedup.clickhouse").exists():
            batches = [
                batch | {"segment": [secrets.randbits(64) for _ in batch["segment"]]}
                for batch in batches
            ]
        return await write(history, batches)

    async def add_anew(self, segments, now):
        if switch("no-dedup.redis").exists():
            segments = [replace(segment, id=secrets.randbits(64)) for segment in segments]
        await add(self, segments, now)

    def label_or_break(hits, *rest):
        for hit in hits:
            if hit.campaign.endswith("=7") and switch("break-enrichment").exists():
                raise ZeroDivisionError(hit.address)
        return label(hits, *rest)

    stages.write_columns, Counters.add, enrichment.label = write_anew, add_anew, label_or_break


if "hopcount.runtime.child" in sys.orig_argv:
    ROLE = sys.orig_argv[sys.orig_argv.index("hopcount.runtime.child") + 1]
    if ROLE in ("api", "ship"):
        patch_shipper(ROLE)
    if ROLE.startswith("stream"):
        patch_agent(ROLE)
    if ROLE.startswith(("api", "stream")):
        patch_stages()
