"""The front answers, records and closes as aiohttp alone does."""

import asyncio
import random

import pytest
import uvloop

from redirect import heads
from tests.front import requests
from tests.front.pair import exchange, pair, read_answer


@pytest.mark.parametrize("seed", range(4))
def test_any_conversation_split_anywhere(tmp_path, seed):
    async def compare():
        chance, answered = random.Random(seed), 0
        async with pair(tmp_path) as both:
            for _ in range(60):
                sent = requests.conversation(chance)
                expected = await exchange(both, both.aiohttp_port, sent)
                pieces = requests.cut(chance, sent)
                assert await exchange(both, both.front_port, sent, pieces) == expected, sent
                answered += sum(answer is not None for answer in expected[0])
            # Both ways were taken often.
            assert 0.2 < both.front.aiohttp.requests_count / answered < 0.8

    uvloop.run(compare())


@pytest.mark.parametrize("seed", range(2))
def test_any_conversation_whose_layouts_are_common(tmp_path, monkeypatch, seed):
    monkeypatch.setattr(heads, "COMMON", 1)

    async def compare():
        chance = random.Random(seed)
        async with pair(tmp_path) as both:
            for _ in range(60):
                sent = requests.conversation(chance)
                expected = await exchange(both, both.aiohttp_port, sent)
                for _ in ("learning", "by patterns"):
                    assert await exchange(both, both.front_port, sent) == expected, sent

    uvloop.run(compare())


def test_a_connection_is_served_by_the_front_again_after_a_form(tmp_path):
    form = b"POST /locked HTTP/1.1\r\nHost: a\r\nContent-Length: 13\r\n\r\npassword=open"
    sent = [requests.SMUGGLED, form, requests.SMUGGLED, requests.SMUGGLED]

    async def run():
        async with pair(tmp_path) as both:
            answers, hits = await exchange(both, both.front_port, sent, [b"".join(sent)])
            assert [answer[0].split()[1] for answer in answers] == ["302", "303", "302", "302"]
            assert (len(hits), both.front.aiohttp.requests_count) == (4, 1)

    uvloop.run(run())


@pytest.mark.parametrize("port", ["front_port", "aiohttp_port"])
def test_a_peer_that_never_reads_is_held_back_and_then_gets_every_answer(tmp_path, port):
    request = b"GET /forward?%s HTTP/1.1\r\nHost: a\r\n\r\n" % (b"x" * 8000)

    async def run():
        async with pair(tmp_path) as both:
            reader, writer = await asyncio.open_connection("127.0.0.1", getattr(both, port))
            writer.write(request * 5000)
            served = -1
            while served < (served := len(both.hits)) or not served:
                await asyncio.sleep(0.3)
            assert served < 2500 and writer.transport.get_write_buffer_size()
            assert all([await read_answer(reader, b"GET") for _ in range(5000)])
            assert len(both.hits) == 5000
            writer.close()

    uvloop.run(run())


def test_a_client_that_closes_its_side_at_once_gets_its_answer(tmp_path):
    async def run():
        async with pair(tmp_path) as both:
            await exchange(both, both.front_port, [requests.SMUGGLED])
            reader, writer = await asyncio.open_connection("127.0.0.1", both.front_port)
            writer.write(requests.SMUGGLED)
            writer.write_eof()
            assert (await reader.read()).startswith(b"HTTP/1.1 302")

    uvloop.run(run())
