"""deploy/replicated, as far as it can be checked with no Docker engine."""

import json
import re

import yaml

from hopcount.sentinel_url import SentinelUrl
from tests.install import ROOT
from tests.running.test_compose import OURS
from tests.running.test_compose import SERVICES as SINGLE

FOLDER = ROOT / "deploy" / "replicated"
TEXT = re.sub(r"\$\{[^}]*\}", "secret", (FOLDER / "docker-compose.yml").read_text())
SERVICES = yaml.safe_load(TEXT.replace("!override", ""))["services"]


def members(kind):
    return {name: service for name, service in SERVICES.items() if name.startswith(f"{kind}-")}


def test_every_role_is_there_and_is_given_every_member():
    assert SINGLE.keys() - SERVICES.keys() == {"postgres", "redis", "kafka"}
    sentinels = {
        each["networks"]["default"]["ipv4_address"] for each in members("sentinel").values()
    }
    for name in OURS:
        given = SERVICES[name]["environment"]
        for setting, kind in (("DATABASE", "postgres"), ("KAFKA", "kafka")):
            hosts = re.findall(r"([\w-]+):\d+", given[f"HOPCOUNT_{setting}_URL"])
            assert hosts == list(members(kind))
        assert dict(SentinelUrl.parse(given["HOPCOUNT_REDIS_URL"]).sentinels).keys() == sentinels


def test_failovers_are_timed_as_on_the_servers_that_were_measured(servers):
    def tested(file):
        return (servers.folder / file).read_text()

    shipped = yaml.safe_load((FOLDER / "patroni.yml").read_text())["bootstrap"]["dcs"]
    measured = json.loads(tested("postgres-1/patroni.yml"))["bootstrap"]["dcs"]
    assert shipped | {"postgresql": None} == measured | {"postgresql": None}

    first = SERVICES["sentinel-1"]["environment"]["FIRST_SETTINGS"]
    for name in ("down-after-milliseconds", "failover-timeout"):
        assert re.search(f"{name} .*\n", first)[0] in tested("sentinel-1/redis.conf")

    for name in (
        "broker.session.timeout.ms",
        "broker.heartbeat.interval.ms",
        "min.insync.replicas",
    ):
        value = SERVICES["kafka-1"]["environment"][f"KAFKA_{name.upper().replace('.', '_')}"]
        assert f"\n{name}={value}\n" in tested("kafka-1/server.properties")
