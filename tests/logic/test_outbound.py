"""The guard on calls out. Every listener is the test's own, and names go to a stub resolver."""

import socket
from ipaddress import ip_network

import pytest
from aiohttp.abc import AbstractResolver

from resilience.outbound import Outbound
from tests.receiver import Receiver


class Names(AbstractResolver):
    """Gives each of its answers once, and the last one for good."""

    def __init__(self, *answers):
        self.answers = list(answers)

    async def resolve(self, host, port=0, family=socket.AF_INET):
        addresses = self.answers.pop(0) if len(self.answers) > 1 else self.answers[0]
        found = {"hostname": host, "port": port, "family": socket.AF_INET, "proto": 0, "flags": 0}
        return [found | {"host": address} for address in addresses.split()]

    async def close(self):
        pass


@pytest.fixture
async def client():
    opened = []

    def client(allowed, *answers):
        opened.append(Outbound([ip_network(each) for each in allowed], Names(*answers)))
        return opened[-1]

    yield client
    for each in opened:
        await each.close()


@pytest.fixture
def private():
    with Receiver(host="127.0.0.2") as listener:
        yield listener


async def test_which_addresses_count_as_public(client):
    """Only judged: nothing connects."""
    allows = client([]).allows
    inside = """127.0.0.1 0.0.0.0 10.1.2.3 172.16.0.1 192.168.0.1 169.254.0.1 100.64.0.1 224.0.0.1
        192.0.0.9 :: ::1 fe80::1%eth0 fd00::1 fec0::1 ff0e::1 ::ffff:10.0.0.1 ::10.0.0.1
        64:ff9b::a00:1 2002:a00:1::1"""
    assert not [address for address in inside.split() if allows(address)]
    assert all(map(allows, ["81.2.69.142", "2a02:c7f::1", "64:ff9b::81.2.69.142"]))


async def test_loopback_is_refused_by_default_under_any_name(client, private):
    port = private.server_port
    for host in ("127.0.0.2", "[::ffff:127.0.0.2]", "named.test"):
        assert (await client([], "127.0.0.2").call("GET", f"http://{host}:{port}/")).is_refused
    assert not private.requests
    assert (await client(["127.0.0.2"]).call("GET", private.url)).status == 204


async def test_a_name_is_judged_when_it_is_used(client, private):
    outbound = client(["127.0.0.1"], "127.0.0.1", "127.0.0.2")
    url = f"http://changing.test:{private.server_port}/"
    assert await outbound.objection(url) is None
    assert (await outbound.call("POST", url, b"{}")).is_refused
    assert (await client(["127.0.0.1"], "127.0.0.2 127.0.0.1").call("GET", url)).status is None
    assert not private.requests


async def test_a_redirect_is_judged_too_and_a_post_follows_none(client, private):
    with Receiver(lambda _: (307, {"Location": private.url}, b"")) as first:
        assert (await client(["127.0.0.1"]).call("GET", first.url)).is_refused
        assert (await client(["127.0.0.0/8"]).call("POST", first.url, b"{}")).status == 307
    assert not private.requests


async def test_an_endless_answer_is_cut_off(client):
    sent = []

    def flood(handler):
        handler.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        for _ in range(10_000):
            sent.append(handler.wfile.write(bytes(65_536)))

    with Receiver(flood) as target:
        assert (await client(["127.0.0.1"]).call("GET", target.url)).status == 200
    assert len(sent) < 1000
