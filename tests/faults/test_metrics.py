"""The metrics of a real install, and the example alerts on them."""

import re
import shutil
import subprocess
from pathlib import Path

import pytest

from tests.faults.load import Load
from tests.faults.rig import scrape
from tests.install import ROOT, eventually

ALERTS = ROOT / "deploy" / "alerts.yml"


def test_they_add_up_across_processes(rig):
    def figures():
        return [
            rig.metric("hopcount_answers_total", status="302"),
            rig.metric("hopcount_answers_total", status="404"),
            rig.metric("hopcount_answer_seconds_count"),
            rig.metric("hopcount_lookups_total"),
        ]

    code, before = rig.shorten()["code"], figures()
    memory = rig.metric("hopcount_lookups_total", tier="memory")
    for path in [code] * 30 + ["nowhere"] * 3:
        rig.visit(path)
    assert [now - then for now, then in zip(figures(), before, strict=True)] == [30, 3, 33, 33]
    assert rig.metric("hopcount_lookups_total", tier="memory") - memory >= 28
    assert rig.metric("hopcount_answer_seconds_sum") > 0
    assert rig.metric("hopcount_process_up") == len(rig.children())
    rig.settle()
    for drained in ("spool_bytes", "spool_age_seconds", "consumer_lag", "dropped_clicks_total"):
        eventually(lambda name=drained: rig.metric(f"hopcount_{name}"), 0)


def test_the_alerts_and_the_manual_name_real_metrics(cluster):
    cluster.check(Load(cluster).send(1))
    text = ALERTS.read_text() + (ROOT / "docs" / "guarantees.md").read_text()
    named = set(re.findall(r"\bhopcount_[a-z_]+", text))

    def exposed():
        return scrape(cluster.api_url, cluster.api.headers)

    eventually(lambda: named - {sample.name for sample in exposed()}, set())
    selectors = re.findall(r'(hopcount_[a-z_]+)\{(\w+)="([^"]+)"\}', text)
    labels = {(s.name, *label) for s in exposed() for label in s.labels.items()}
    assert selectors and set(selectors) <= labels


@pytest.mark.servers
@pytest.mark.skipif(not shutil.which("promtool"), reason="promtool, of the prometheus package")
@pytest.mark.parametrize(
    "arguments",
    [("check", "rules", ALERTS), ("test", "rules", Path(__file__).with_name("alerts.yml"))],
)
def test_promtool_accepts_the_alerts(arguments):
    done = subprocess.run(["promtool", *arguments], capture_output=True, text=True, timeout=60)
    assert done.returncode == 0, done.stdout + done.stderr
