"""What cannot be processed is kept alone, with its reason, and the rest flows."""

import json

import pytest

from resilience.files import write_whole
from spool.folder import new_path
from tests.faults.load import NETWORK, Load
from tests.faults.rig import Miscount


def letters(rig, *options):
    printed = rig.run("dead-letters", "--json", *options).stdout
    assert NETWORK not in printed
    return sorted((letter["kind"], letter["reason"]) for letter in json.loads(printed))


def test_one_click_that_breaks_enrichment(rig):
    with rig.sabotage("break-enrichment"):
        load = Load(rig).send(20)
        with pytest.raises(Miscount, match=r"lost 1: \[7\]"):
            rig.check(load)
    waiting = [("hits", "enrichment failed: ZeroDivisionError")]
    assert letters(rig) == waiting
    assert rig.metric("hopcount_dead_letters_total") >= 1
    assert letters(rig, "--replay") == waiting
    rig.check(load)
    assert letters(rig) == []


def test_undecodable_records(rig):
    header = b'{"hopcount":"hits","version":1,"id":5}\n'
    with Load(rig) as load:
        write_whole(new_path(rig.spool), b"\xff\x00 no segment\n")
        write_whole(new_path(rig.spool), header + b'["81.2.69.1"]\n')
        if rig.redis:
            rig.kafka(lambda kafka: kafka.send("clicks", [b""]))
            rig.kafka(lambda kafka: kafka.send("clicks.enriched", [b"[1, 2"]))
    rig.check(load)
    expected = [("hits", "not a hit"), ("hits", "not a segment")]
    if rig.redis:
        expected = [("clicks", "not a segment"), *expected, ("hits", "not a segment")]
    waiting = letters(rig, "--replay")
    assert [(kind, reason.partition(":")[0]) for kind, reason in waiting] == expected
    rig.check(load)
    assert letters(rig) == waiting  # They are as broken as before, so they are kept again.
