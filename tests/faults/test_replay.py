"""Both topics are read again from the start."""

import asyncio
import time
from contextlib import suppress

from aiokafka import AIOKafkaConsumer, TopicPartition
from aiokafka.errors import KafkaError

from resilience.files import write_whole
from schemas.click import Hit
from schemas.segment import VERSION, Header, line
from spool.folder import new_path
from streams.kafka import STAGES
from tests.faults.load import Load
from tests.faults.rig import WAIT_SECONDS, Rig, lag
from tests.install import CHROME, breakdown, eventually, totals
from tests.visitors import geo_files


async def rewind(kafka):
    """False while a group still has a member, as Kafka then refuses."""
    for stage, topic in STAGES.items():
        parts = [TopicPartition(kafka.topic(topic), n) for n in await kafka.positions(stage, topic)]
        options = {"group_id": kafka.group(stage), "enable_auto_commit": False}
        async with AIOKafkaConsumer(**kafka.url.client_options(), **options) as consumer:
            consumer.assign(parts)
            with suppress(KafkaError, TimeoutError):
                await asyncio.wait_for(consumer.commit(dict.fromkeys(parts, 0)), 10)
        if any(position.next for position in (await kafka.positions(stage, topic)).values()):
            return False
    return await lag(kafka, "enrich") > 0


def test_no_figure_changes_and_erased_clicks_stay_erased(servers, tmp_path):
    london = geo_files.one_city(tmp_path / "london.mmdb", "London")
    paris = geo_files.write(
        tmp_path / "paris.mmdb", {"81.2.0.0/16": geo_files.record("FR", "Paris", "Paris")}
    )

    def figures():
        reports = [
            (report["clicks"], report["visitors"], report["bots"], report["by"])
            for report in (rig.stats(each.code, by="country,city") for each in (kept, erased))
        ]
        live = [totals(rig.live(each.code)) for each in (kept, erased)]
        rows = rig.sql("SELECT * FROM hits ORDER BY id")
        return reports, live, rows, rig.in_redis(rig.link_id(kept.code))

    with Rig(tmp_path, **servers.settings(), WORKERS=1) as rig:
        rig.start(GEOIP_DB=london)
        with Load(rig) as kept, Load(rig) as erased:
            pass
        rig.check(kept)
        rig.check(erased)
        rig.api.ok("DELETE", f"/urls/{erased.code}/clicks")
        rig.visit(erased.code, ip="81.2.69.1")
        rig.counted(erased.code, 1)
        rig.settle()
        eventually(lambda: totals(rig.live(erased.code)), (1, 0))
        before = figures()

        assert rig.stop() == 0
        eventually(lambda: rig.kafka(rewind), seconds=WAIT_SECONDS)
        rig.start(GEOIP_DB=paris)
        rig.settle()
        hits = len(kept.answered) + len(erased.answered) + 1
        assert rig.metric("hopcount_stream_clicks_total", stage="store") >= 2 * hits
        assert figures() == before
        rig.sql("OPTIMIZE TABLE stored_hits FINAL")
        assert figures() == before
        assert not rig.sql(f"SELECT 1 FROM stored_hits WHERE utm_campaign = '{erased.name}'")

        fresh = Load(rig).send(1)
        assert breakdown(rig.counted(fresh.code, 1, by="city"), "city") == {"Paris": 1}


def test_clicks_past_the_retention_go_and_stay_gone(embedded):
    code = Load(embedded).send(1).code
    old = Hit(embedded.link_id(code), int(time.time() - 40 * 86_400) * 1000, "", CHROME)
    segment = line(Header("hits", VERSION, 40)) + line(old)
    write_whole(new_path(embedded.spool), segment)
    embedded.counted(code, 2)  # By default everything is kept.
    embedded.stop()
    embedded.start(HISTORY_DAYS=30).counted(code, 1)
    write_whole(new_path(embedded.spool), segment)
    embedded.settle()
    embedded.check_reports(code, (1, 0))
