"""An agent that does nothing: python -m bench.baselines SERVER TOPIC COUNT."""

import asyncio
import os
import sys
import tempfile
import time

import uvloop


def idle_agent(server, topic, count):
    """Prints the records that it takes per CPU second, from the first to the last."""
    import faust

    async def main():
        app = faust.App(
            f"idle-{time.time_ns()}",
            broker=f"kafka://{server}",
            value_serializer="raw",
            web_enabled=False,
            topic_allow_declare=False,
            topic_disable_leader=True,
            datadir=tempfile.gettempdir(),
            loop=asyncio.get_running_loop(),
        )

        @app.agent(app.topic(topic, acks=False))  # As ours, and it spares Faust some work.
        async def nothing(stream):
            seen = 0
            async for _ in stream:
                seen += 1
                if seen == 1:
                    began = time.process_time()
                elif seen == int(count):
                    print(seen / (time.process_time() - began), flush=True)
                    os._exit(0)

        await app.start()
        await asyncio.sleep(600)

    uvloop.run(main())


if __name__ == "__main__":
    idle_agent(*sys.argv[1:])
