"""Client certificates, and the settings of topics."""

import asyncio
import json
import secrets
import subprocess
import sys
from contextlib import asynccontextmanager
from datetime import timedelta

import pytest
from aiokafka.admin import AIOKafkaAdminClient
from aiokafka.admin.config_resource import ConfigResource, ConfigResourceType

from schemas.problems import Problem, Unavailable
from streams.kafka import HITS, Kafka
from streams.kafka_url import KafkaUrl
from tests.install import ROOT

SERVER = "kafka"
DAY = timedelta(1)


@pytest.fixture
def url(servers):
    return f"{servers.urls()['KAFKA_URL']}?prefix={secrets.token_hex(4)}."


@pytest.fixture
def secure_url(servers):
    port = json.loads((servers.folder / "site.json").read_text())["ports"]["kafka-certificate"]
    return f"kafkas://127.0.0.1:{port}?ca={servers.folder}/ca.pem"


@asynccontextmanager
async def opened(url):
    kafka = Kafka(KafkaUrl.parse(url))
    try:
        yield kafka
    finally:
        await kafka.close()


async def create(url):
    """Returns the settings that a topic then has."""
    async with opened(url) as kafka:
        await kafka.create_topics(1, DAY)
    await asyncio.sleep(0.5)  # A broker learns of a change a moment after its controller.
    admin = AIOKafkaAdminClient(**kafka.url.client_options())
    await admin.start()
    try:
        topic = ConfigResource(ConfigResourceType.TOPIC, kafka.topic(HITS))
        [answer] = await admin.describe_configs([topic])
        return {name: value for name, value, *_ in answer.resources[0][-1]}
    finally:
        await admin.close()


async def test_a_url_sets_new_topics_and_changes_old_ones(url):
    made = await create(f"{url}&topic.replication.factor=1&topic.retention.bytes=9000000")
    assert (made["retention.bytes"], made["retention.ms"]) == ("9000000", "86400000")
    changed = await create(f"{url}&topic.retention.ms=7200000&topic.segment.ms=")
    assert changed == made | {"retention.ms": "7200000", "segment.ms": "604800000"}
    assert await create(url) == changed


@pytest.mark.parametrize(
    ("exists", "option", "reason", "kind"),
    [
        (False, "replication.factor=3", "only 1 broker", Unavailable),
        (False, "colour=blue", "Unknown topic config name: colour", Problem),
        (True, "retention.ms=long", "Invalid value long", Problem),
    ],
)
async def test_the_broker_s_reason_is_shown(url, exists, option, reason, kind):
    if exists:
        await create(url)
    with pytest.raises(Problem, match=f"refuses the topic .*clicks: .*{reason}") as refusal:
        await create(f"{url}&topic.{option}")
    assert refusal.type is kind


async def test_a_broker_that_wants_a_certificate_refuses_a_client_with_none(secure_url):
    async with opened(secure_url) as kafka:
        with pytest.raises(Unavailable, match="certificate"):
            await kafka.brokers()


def test_an_agent_and_a_producer_show_their_certificate(servers, secure_url, tmp_path):
    identity, key = servers.folder / "server.pem", tmp_path / "key.pem"
    encrypt = ["openssl", "pkey", "-aes256", "-passout", "pass:hunter2"]
    subprocess.run([*encrypt, "-in", identity, "-out", key], check=True)
    url = f"{secure_url}&cert={identity}&key={key}"
    with pytest.raises(ValueError, match="key_password"):
        KafkaUrl.parse(url)
    # In a process of its own, as Faust's threads end only with it.
    command = [sys.executable, "-m", "tests.providers.echo", f"{url}&key_password=hunter2", "hello"]
    done = subprocess.run([*command, tmp_path], cwd=ROOT, capture_output=True, timeout=120)
    assert done.stdout == b"hello", done.stderr


def test_a_certificate_without_tls_is_refused():
    with pytest.raises(ValueError, match="kafkas://"):
        KafkaUrl.parse("kafka://127.0.0.1:9092?cert=client.pem")
