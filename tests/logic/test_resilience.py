import asyncio
import logging

import pytest
from prometheus_client import REGISTRY

from resilience.files import replacing, write_whole
from resilience.outages import Outage
from resilience.rates import parse_rate
from resilience.retry import every
from schemas.problems import Invalid, NewerFormat, Unavailable


def test_an_outage_is_logged_once_for_each_cause_and_at_its_end(caplog):
    caplog.set_level(logging.INFO)
    outage = Outage("It waits.", "It is back")
    outage.recovered()
    for error in (Unavailable("Down."), Unavailable("Still down."), NewerFormat("It", 2, 1)):
        outage.failed(error)
    outage.recovered()
    outage.recovered()
    assert [text[:16] for text in caplog.messages] == [
        "It waits. Down.",
        "It waits. It has",
        "It is back",
    ]


async def test_a_failing_job_shows_in_the_metrics_until_it_works():
    seen = asyncio.Queue()

    async def job():
        sample = [
            REGISTRY.get_sample_value(f"hopcount_job_{name}", {"task": "example"})
            for name in ("up", "failures_total")
        ]
        seen.put_nowait(sample)
        if sample[1] == 0:
            raise Unavailable("Down.")

    running = asyncio.create_task(every(0.01, "example", job))
    assert [await seen.get() for _ in range(3)] == [[None, 0], [0, 1], [1, 1]]
    running.cancel()


def test_a_write_that_fails_leaves_the_old_file_and_nothing_else(tmp_path):
    write_whole(path := tmp_path / "file", b"old")
    with pytest.raises(ZeroDivisionError), replacing(path) as file:
        file.write(b"new")
        raise ZeroDivisionError
    assert {each.name: each.read_bytes() for each in tmp_path.iterdir()} == {"file": b"old"}


@pytest.mark.parametrize(
    ("text", "amount", "seconds"),
    [("100/minute", 100, 60), ("10 per 10 minutes", 10, 600), ("5per2hours", 5, 7200)],
)
def test_rates(text, amount, seconds):
    assert (parse_rate(text).amount, parse_rate(text).get_expiry()) == (amount, seconds)


@pytest.mark.parametrize("text", ["", "fast", "0/minute", "1/second;5/minute", "1/fortnight"])
def test_what_is_not_one_rate_is_refused(text):
    with pytest.raises(Invalid):
        parse_rate(text)
