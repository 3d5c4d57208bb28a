"""Kafka comes back without its topics and offsets, as after the loss of its disk."""

import shutil
from datetime import timedelta

import pytest

from streams.kafka import HITS, Kafka, Position
from streams.kafka_url import KafkaUrl
from tests.faults.load import Load
from tests.faults.outages import down
from tests.faults.rig import Rig
from tests.install import eventually
from tests.servers import Servers


@pytest.fixture
def own_kafka(tmp_path):
    """The shared one holds other tests' topics."""
    with Servers(tmp_path / "servers", only="kafka") as own:
        yield own


def test_the_agents_set_it_up_again_and_skip_nothing(servers, own_kafka, tmp_path):
    settings = servers.settings() | own_kafka.urls()
    with Rig(tmp_path, **settings, WORKERS=1, KAFKA_PARTITIONS=1) as rig:
        with Load(rig.start()) as before:
            pass
        rig.check(before)
        # More segments wait than the old topics held, so that the old offsets exist again at once.
        with down(own_kafka, "kafka"), Load(rig) as during:
            shutil.rmtree(own_kafka.folder / "kafka")
            rig.logs("agent waits")
            during.goes_on(400)
        eventually(rig.segments, [], seconds=120)
        eventually(rig.warnings, set(), seconds=120)
        rig.check(during)
        rig.check_reports(before.code, rig.check_history(before))
        assert "lost its place in Kafka" in rig.log and "Traceback" not in rig.log, rig.log


@pytest.mark.servers
async def test_a_new_broker_gives_positions_at_the_first_asking(own_kafka):
    kafka = Kafka(KafkaUrl.parse(own_kafka.urls()["KAFKA_URL"]))
    try:
        await kafka.create_topics(1, timedelta(days=1))
        assert await kafka.positions("enrich", HITS) == {0: Position(0, 0)}
    finally:
        await kafka.close()
