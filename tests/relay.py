"""A long and unreliable way to a server on loopback, which may also end TLS."""

import asyncio
import ssl
import subprocess
import threading
from contextlib import closing, suppress

from tests.install import free_port


def certificate(folder):
    """For 127.0.0.1, with its key. It is its own authority."""
    path = folder / "relay.pem"
    request = ("openssl", "req", "-x509", "-nodes", "-newkey", "ec", "-subj", "/CN=relay")
    options = ("-pkeyopt", "ec_paramgen_curve:P-256", "-addext", "subjectAltName=IP:127.0.0.1")
    made = subprocess.run([*request, *options, "-keyout", "-"], check=True, capture_output=True)
    path.write_bytes(made.stdout)
    return path


class Relay:
    """While `cut`, nothing passes and nobody is told. What was sent meanwhile arrives late.

    The answer to the next request that holds the bytes `lose_answer_to` is lost.
    """

    def __init__(self, target, round_trip=0.0, tls=None):
        self.cut, self.lose_answer_to, self.sent_bytes = False, None, 0
        self.port = free_port()
        self.url = f"{'https' if tls else 'http'}://127.0.0.1:{self.port}"
        self._target, self._delay, self._tls = int(target.rpartition(":")[2]), round_trip / 2, None
        if tls:
            self._tls = ssl.create_default_context(ssl.Purpose.CLIENT_AUTH)
            self._tls.load_cert_chain(tls)
        self._listening, self._ended = threading.Event(), threading.Event()
        self._thread = threading.Thread(target=lambda: asyncio.run(self._run()))

    def __enter__(self):
        self._thread.start()
        assert self._listening.wait(10)
        return self

    def __exit__(self, *_):
        self._ended.set()
        self._thread.join()

    async def _run(self):
        server = await asyncio.start_server(self._connect, "127.0.0.1", self.port, ssl=self._tls)
        with closing(server):
            self._listening.set()
            await asyncio.to_thread(self._ended.wait)

    async def _connect(self, near_reader, near):
        deaf = False

        def upward(data):
            nonlocal deaf
            self.sent_bytes += len(data)
            if self.lose_answer_to and self.lose_answer_to in data:
                deaf, self.lose_answer_to = True, None
            return data

        with closing(near), suppress(OSError, asyncio.CancelledError):
            far_reader, far = await asyncio.open_connection("127.0.0.1", self._target)
            with closing(far):
                await asyncio.gather(
                    self._pass_on(near_reader, far, upward),
                    self._pass_on(far_reader, near, lambda data: b"" if deaf else data),
                )

    async def _pass_on(self, reader, writer, see):
        loop, under_way = asyncio.get_running_loop(), asyncio.Queue()

        async def take():
            with suppress(OSError):
                while data := see(await reader.read(1 << 16)):
                    under_way.put_nowait((loop.time() + self._delay, data))
            under_way.put_nowait((loop.time() + self._delay, b""))

        taking = asyncio.create_task(take())
        with closing(writer):
            while True:
                due, data = await under_way.get()
                await asyncio.sleep(max(0, due - loop.time()))
                while self.cut:
                    await asyncio.sleep(0.02)
                if not data:
                    return await taking
                writer.write(data)
